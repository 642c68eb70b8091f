//! The instances that `count`, `for_each` and `enabled` give a block.

use std::cell::Cell;

use trueup_config::Repetition;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::Scope;
use trueup_model::InstanceKey;
use trueup_value::{Data, Number, Type, Value};

/// The limit on the total number of resource and module instances in one plan.
const MAX_INSTANCES: usize = 200_000;

/// The evaluated `count`, `for_each` or `enabled` of a resource, module call or provider block.
#[derive(Clone)]
pub(crate) enum Expansion {
    Single,
    /// The block has `enabled = false`.
    Disabled,
    Count(usize),
    /// A map, an object or a set of strings, whose keys are known.
    Each(Value),
    Unknown,
}

/// The values of `count` and `each` in one instance of a block.
#[derive(Clone, Default)]
pub(crate) enum Iteration {
    #[default]
    None,
    Count(Value),
    /// `each.key` and `each.value`. A destroy-time provisioner has only the key.
    Each(Value, Option<Value>),
}

/// Enforces [`MAX_INSTANCES`], so that a mistaken `count` is an error and does not exhaust memory.
#[derive(Default)]
pub(crate) struct InstanceCounter(Cell<usize>);

impl InstanceCounter {
    pub(crate) fn add(&self, expansion: &Expansion) -> Result<(), Diagnostic> {
        let total = self.0.get().saturating_add(expansion.len());
        if total > MAX_INSTANCES {
            let detail = format!("One configuration can have at most {MAX_INSTANCES} instances.");
            let hint = "Check the value, or split the configuration.";
            return Err(Diagnostic::error("Too many instances", detail).hint(hint));
        }
        self.0.set(total);
        Ok(())
    }
}

impl Iteration {
    /// The iteration of an instance of which only the key is known.
    pub(crate) fn of_key(key: &InstanceKey) -> Self {
        match key {
            InstanceKey::None => Self::None,
            InstanceKey::Index(index) => Self::Count(Number::from_count(*index as i64).into()),
            InstanceKey::Name(name) => Self::Each(Value::string(name.clone()), None),
        }
    }

    /// The iteration of an arbitrary instance of a block.
    pub(super) fn unknown(repetition: &Repetition) -> Self {
        match repetition {
            Repetition::Count(_) => Self::Count(Value::unknown(Type::Number)),
            Repetition::ForEach(_) => Self::unknown_each(),
            Repetition::Single | Repetition::Enabled(_) => Self::None,
        }
    }

    pub(crate) fn unknown_each() -> Self {
        Self::Each(Value::unknown(Type::String), Some(Value::unknown(Type::Dynamic)))
    }
}

impl Expansion {
    pub(super) fn evaluate(
        repetition: &Repetition,
        scope: &dyn Scope,
    ) -> Result<Self, Diagnostics> {
        let Some(expr) = repetition.expr() else { return Ok(Self::Single) };
        Ok(Self::of(repetition, expr.evaluate(scope)?)
            .map_err(|problem| problem.at(expr.span()))?)
    }

    /// Interprets the value of a block's `count`, `for_each` or `enabled` argument.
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

    /// The expansion of the block if only the given instances exist. A `count` runs up to the
    /// highest index, so that every instance keeps its position.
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

    /// The expansion of a block that has exactly these instances, as far as they fit `repetition`.
    pub(crate) fn of_existing<'a>(
        repetition: &Repetition,
        mut keys: impl Iterator<Item = &'a InstanceKey>,
    ) -> Self {
        match repetition {
            Repetition::Count(_) => Self::Count(0).reduced_to(keys),
            Repetition::ForEach(_) => Self::Each(Value::null(Type::Dynamic)).reduced_to(keys),
            Repetition::Enabled(_) if !keys.any(|key| *key == InstanceKey::None) => Self::Disabled,
            Repetition::Enabled(_) | Repetition::Single => Self::Single,
        }
    }

    /// Builds the value that expressions see for the whole block. `value_of` is called for each
    /// instance, in the order of [`Self::keys`].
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

pub(super) fn argument_name(repetition: &Repetition) -> &'static str {
    match repetition {
        Repetition::ForEach(_) => "for_each",
        Repetition::Count(_) => "count",
        Repetition::Enabled(_) | Repetition::Single => "enabled",
    }
}

/// The error for instances that are unknown for a reason that no apply would remove.
pub(super) fn never_known(repetition: &Repetition) -> Diagnostic {
    let argument = argument_name(repetition);
    let detail = format!(
        "The {argument:?} value is never known in a plan, so the instances cannot be planned."
    );
    invalid(
        argument,
        detail,
        "Do not derive it from timestamp(), uuid() or bcrypt(), or from an instance that -target or -exclude leaves uncreated.",
    )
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

/// Checks that a value is valid for `for_each`, and returns whether its keys are known.
pub(crate) fn check_for_each(value: &Value) -> Result<bool, Diagnostic> {
    const HINT: &str = "Give a map, or a set of strings. toset() makes one from a list.";
    if value.marks().is_secret() {
        let detail = "The keys become addresses, so the value cannot be sensitive or ephemeral.";
        return Err(invalid("for_each", detail, "Use a map with the secrets in its values."));
    }
    let refuse = |detail: &str| Err(invalid("for_each", detail, HINT));
    match value.data() {
        Data::Null(_) => refuse("The value is null."),
        Data::Map(_) | Data::Object(_) => Ok(true),
        Data::Set(items) if items.is_empty() => Ok(true),
        Data::Set(_) if !value.is_wholly_known() => Ok(false),
        Data::Set(items) if items.iter().any(Value::is_null) => refuse("The set contains null."),
        Data::Set(items) if items.iter().all(|it| it.as_str().is_some()) => Ok(true),
        Data::Set(_) => refuse(&format!("The value has the type {}.", value.ty())),
        _ => match value.ty() {
            Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_) => Ok(false),
            Type::Tuple(_) => refuse("The value is a tuple."),
            other => refuse(&format!("The value has the type {other}.")),
        },
    }
}
