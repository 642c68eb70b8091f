//! The instances that `count`, `for_each` and `enabled` give a block.

use trueup_config::Repetition;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{Expr, Scope};
use trueup_model::{Halted, InstanceKey, Mode};
use trueup_value::{Data, Number, Origins, Type, Value};

use super::{Certainty, Evaluation, Spot, Stage};
use crate::outline::Kind;

/// The most instances of resources and modules in one plan.
pub const MAX_INSTANCES: usize = 200_000;

#[derive(Clone)]
pub(crate) enum Expansion {
    Single,
    Disabled,
    Count(usize),
    /// A map, an object or a set of strings, whose keys are known.
    Each(Value),
    Unknown,
}

/// What `count` and `each` mean in one instance.
#[derive(Clone, Default)]
pub(crate) enum Iteration {
    #[default]
    None,
    Count(Value),
    /// A provisioner that runs on destroy has only the key.
    Each(Value, Option<Value>),
}

impl Evaluation {
    /// Of a resource, a module call or a provider block, once all that it needs is held.
    pub(crate) fn expansion(&self, spot: &Spot) -> Result<Expansion, Halted> {
        let held = spot.slot().expansion.clone();
        let held = held.unwrap_or_else(|| {
            let certainty = self.subscribe(spot)?;
            let repetition = self.repetition(spot);
            let scope = self.scope(&spot.place).with_certainty(certainty);
            let expansion = Expansion::evaluate(&repetition, &scope)
                .and_then(|expansion| Ok(self.admit(spot, expansion, &repetition, certainty)?));
            self.accept(expansion, certainty, || Expansion::Unknown)
        });
        spot.slot().expansion = Some(held.clone());
        Ok(held?.0)
    }

    pub(crate) fn repetition(&self, spot: &Spot) -> Repetition {
        let config = &self.outline.config;
        let written = match &self.outline.nodes[spot.node].kind {
            Kind::Expand(module) => config.call(*module).map(|call| call.repetition.clone()),
            Kind::Provider(provider) => (config.provider_block(&provider.address))
                .and_then(|(_, block)| block.for_each.clone().map(Repetition::ForEach)),
            _ => self.outline.resource(spot.node).map(|(_, block)| block.repetition.clone()),
        };
        written.unwrap_or_default()
    }

    /// The argument that gives a block its instances, and the instances that its value waits for.
    pub(crate) fn awaited_by_expansion(&self, spot: &Spot) -> Option<(&'static str, Origins)> {
        let repetition = self.repetition(spot);
        let awaited = repetition.expr()?.evaluate(&self.scope(&spot.place)).ok()?.awaited_origins();
        (!awaited.is_empty()).then(|| (argument_of(&repetition), awaited))
    }

    /// Unknown instances wait for a later round, unless no apply could make them known.
    fn admit(
        &self,
        spot: &Spot,
        expansion: Expansion,
        repetition: &Repetition,
        certainty: Certainty,
    ) -> Result<Expansion, Diagnostic> {
        let span = repetition.expr().map(Expr::span);
        match (&self.stage, &expansion) {
            (Stage::Validate, _) if span.is_some() => return Ok(Expansion::Unknown),
            (Stage::Plan(Mode::Normal), Expansion::Unknown)
                if certainty == Certainty::Final && self.awaited_by_expansion(spot).is_none() =>
            {
                return Err(not_known(repetition).at(span));
            }
            // These were counted when they were planned, and may be evaluated more than once.
            (Stage::Apply(..), _) => return Ok(expansion),
            _ => {}
        }
        let total = self.instance_count.get().saturating_add(expansion.len());
        if total > MAX_INSTANCES {
            let detail = format!("One configuration can have at most {MAX_INSTANCES} instances.");
            let hint = "Check the value, or split the configuration.";
            return Err(Diagnostic::error("Too many instances", detail).at(span).hint(hint));
        }
        self.instance_count.set(total);
        Ok(expansion)
    }

    /// `count` and `each` in one instance of a block.
    pub(crate) fn iteration(&self, spot: &Spot, key: &InstanceKey) -> Iteration {
        match (self.expansion(spot), key) {
            (Ok(Expansion::Each(all)), InstanceKey::Name(name)) => {
                let key = Value::string(name.clone()).with_marks(all.marks());
                let value = all.get(name).unwrap_or_else(|| key.clone());
                Iteration::Each(key, Some(value))
            }
            (_, InstanceKey::Index(_)) => Iteration::of_key(key),
            _ => match self.repetition(spot) {
                Repetition::Count(_) => Iteration::Count(Value::unknown(Type::Number)),
                Repetition::ForEach(_) => Iteration::unknown_each(),
                Repetition::Single | Repetition::Enabled(_) => Iteration::None,
            },
        }
    }
}

impl Iteration {
    pub(crate) fn of_key(key: &InstanceKey) -> Self {
        match key {
            InstanceKey::None => Self::None,
            InstanceKey::Index(index) => Self::Count(Number::from_count(*index as i64).into()),
            InstanceKey::Name(name) => Self::Each(Value::string(name.clone()), None),
        }
    }

    pub(crate) fn unknown_each() -> Self {
        Self::Each(Value::unknown(Type::String), Some(Value::unknown(Type::Dynamic)))
    }
}

impl Expansion {
    fn evaluate(repetition: &Repetition, scope: &dyn Scope) -> Result<Self, Diagnostics> {
        let Some(expr) = repetition.expr() else { return Ok(Self::Single) };
        Ok(Self::of(repetition, expr.evaluate(scope)?)
            .map_err(|problem| problem.at(expr.span()))?)
    }

    pub(crate) fn of(repetition: &Repetition, value: Value) -> Result<Self, Diagnostic> {
        match repetition {
            Repetition::Count(_) => count(&value),
            Repetition::ForEach(_) => for_each(value),
            Repetition::Enabled(_) | Repetition::Single => enabled(&value),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Single => 1,
            Self::Disabled | Self::Unknown => 0,
            Self::Count(count) => *count,
            Self::Each(all) => all.children().count(),
        }
    }

    pub(crate) fn keys(&self) -> Vec<InstanceKey> {
        match self {
            Self::Single => vec![InstanceKey::None],
            Self::Disabled | Self::Unknown => Vec::new(),
            Self::Count(count) => (0..*count).map(InstanceKey::Index).collect(),
            Self::Each(all) => match all.as_entries() {
                Some(entries) => entries.keys().cloned().map(InstanceKey::Name).collect(),
                None => (all.children().filter_map(Value::as_str))
                    .map(|name| InstanceKey::Name(name.into()))
                    .collect(),
            },
        }
    }

    pub(crate) fn contains(&self, key: &InstanceKey) -> bool {
        match (self, key) {
            (Self::Single, InstanceKey::None) => true,
            (Self::Count(count), InstanceKey::Index(index)) => index < count,
            (Self::Each(all), InstanceKey::Name(name)) => match all.as_items() {
                Some(sorted) => sorted.binary_search_by(|it| it.as_str().cmp(&Some(name))).is_ok(),
                None => all.as_entries().is_some_and(|entries| entries.contains_key(name)),
            },
            _ => false,
        }
    }

    /// What is left of the block if it has only these instances. A list keeps its gaps.
    pub(crate) fn reduced_to<'a>(&self, keys: impl Iterator<Item = &'a InstanceKey>) -> Self {
        let (mut count, mut names) = (0, Vec::new());
        for key in keys {
            match key {
                InstanceKey::Index(index) => count = count.max(index + 1),
                InstanceKey::Name(name) => names.push((name.clone(), Value::string(name.clone()))),
                InstanceKey::None => {}
            }
        }
        match self {
            Self::Count(_) => Self::Count(count),
            Self::Each(_) => Self::Each(Value::object(names)),
            other => other.clone(),
        }
    }

    /// The value of the whole block, from that of each instance in the order of the keys.
    pub(crate) fn assemble(&self, mut value_of: impl FnMut(&InstanceKey) -> Value) -> Value {
        match self {
            Self::Single => value_of(&InstanceKey::None),
            Self::Disabled => Value::null(Type::Dynamic),
            Self::Unknown => Value::unknown(Type::Dynamic),
            Self::Count(_) => Value::tuple(self.keys().iter().map(value_of)),
            Self::Each(_) => Value::object(self.keys().iter().filter_map(|key| match key {
                InstanceKey::Name(name) => Some((name.clone(), value_of(key))),
                _ => None,
            })),
        }
    }
}

fn invalid(argument: &str, detail: impl Into<String>, hint: &str) -> Diagnostic {
    Diagnostic::error(format!("Invalid {argument} argument"), detail).hint(hint)
}

fn argument_of(repetition: &Repetition) -> &'static str {
    match repetition {
        Repetition::ForEach(_) => "for_each",
        Repetition::Count(_) => "count",
        Repetition::Enabled(_) | Repetition::Single => "enabled",
    }
}

fn not_known(repetition: &Repetition) -> Diagnostic {
    let argument = argument_of(repetition);
    let detail = format!(
        "The {argument:?} value is never known in a plan, so the instances cannot be planned."
    );
    invalid(argument, detail, "Do not derive it from timestamp(), uuid() or bcrypt().")
}

fn count(value: &Value) -> Result<Expansion, Diagnostic> {
    let refuse =
        |detail: &str| invalid("count", detail, "Give a whole number that is not negative.");

    let number = value.convert(&Type::Number).map_err(|_| refuse("The value is not a number."))?;
    match number.as_number() {
        _ if number.is_null() => Err(refuse("The value is null.")),
        None => Ok(Expansion::Unknown),
        Some(it) if it.is_negative() => Err(refuse("The value is negative.")),
        Some(it) if !it.is_integer() => Err(refuse("The value is not a whole number.")),
        Some(it) => Ok(Expansion::Count(it.to_usize().unwrap_or(usize::MAX))),
    }
}

fn enabled(value: &Value) -> Result<Expansion, Diagnostic> {
    let refuse = |detail: &str| invalid("enabled", detail, "Give true or false.");
    if value.marks().is_secret() {
        return Err(refuse(
            "A plan shows whether there is an instance, so this cannot be sensitive or ephemeral.",
        ));
    }
    let flag = value.convert(&Type::Bool).map_err(|_| refuse("The value is not a bool."))?;
    match flag.as_bool() {
        _ if flag.is_null() => Err(refuse("The value is null.")),
        None => Ok(Expansion::Unknown),
        Some(true) => Ok(Expansion::Single),
        Some(false) => Ok(Expansion::Disabled),
    }
}

fn for_each(value: Value) -> Result<Expansion, Diagnostic> {
    Ok(if check_for_each(&value)? { Expansion::Each(value) } else { Expansion::Unknown })
}

/// Whether the keys of a value that suits `for_each` are known.
pub(crate) fn check_for_each(value: &Value) -> Result<bool, Diagnostic> {
    const HINT: &str = "Give a map, or a set of strings. toset() makes one from a list.";
    if value.marks().is_secret() {
        let detail = "The keys become addresses, so the value cannot be sensitive or ephemeral.";
        return Err(invalid("for_each", detail, "Use a map with the secrets in its values."));
    }
    let refuse_set = |detail: String| Err(invalid("for_each", detail, HINT));
    match value.data() {
        Data::Null(_) => Err(invalid("for_each", "The value is null.", HINT)),
        Data::Map(_) | Data::Object(_) => Ok(true),
        Data::Set(items) if items.is_empty() => Ok(true),
        Data::Set(_) if !value.is_wholly_known() => Ok(false),
        Data::Set(items) if items.iter().any(Value::is_null) => {
            refuse_set("The set holds null.".into())
        }
        Data::Set(items) if items.iter().all(|it| it.as_str().is_some()) => Ok(true),
        Data::Set(_) => refuse_set(format!("The value has the type {}.", value.ty())),
        _ => match value.ty() {
            Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_) => Ok(false),
            Type::Tuple(_) => Err(invalid("for_each", "The value is a tuple.", HINT)),
            other => Err(invalid("for_each", format!("The value has the type {other}."), HINT)),
        },
    }
}
