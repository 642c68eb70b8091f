//! The default values of `optional` object attributes, and how they are applied to a value.

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_value::{Data, Marks, Step, Str, Type, Value};

/// A tree of default values that mirrors a type. Parts of the type that have no defaults are left
/// out.
#[derive(Clone, Debug, Default)]
pub struct Defaults(Option<Arc<Level>>);

#[derive(Debug)]
enum Level {
    Elements(Defaults),
    Tuple(Vec<Defaults>),
    Object(Attributes),
}

/// For each attribute, its own default and the defaults nested in it.
type Attributes = BTreeMap<Str, (Option<Value>, Defaults)>;

impl Defaults {
    pub(crate) fn of_elements(inner: Defaults) -> Self {
        Self(inner.0.is_some().then(|| Arc::new(Level::Elements(inner))))
    }

    pub(crate) fn of_tuple(elements: Vec<Defaults>) -> Self {
        let has_defaults = elements.iter().any(|inner| inner.0.is_some());
        Self(has_defaults.then(|| Arc::new(Level::Tuple(elements))))
    }

    pub(crate) fn of_object(mut attributes: Attributes) -> Self {
        attributes.retain(|_, (default, inner)| default.is_some() || inner.0.is_some());
        Self((!attributes.is_empty()).then(|| Arc::new(Level::Object(attributes))))
    }

    /// Fills the defaults into `value`. A value of the wrong type is returned unchanged, so that
    /// the conversion that follows reports the error.
    pub(crate) fn apply(&self, value: &Value) -> Value {
        let Some(level) = self.0.as_deref() else { return value.clone() };
        let children = value.steps().map(|(step, child)| match level.inner(&step) {
            Some(inner) => inner.apply(child),
            None => child.clone(),
        });
        let filled = match value.data() {
            Data::Tuple(_) => Value::tuple(children),
            Data::List(_) | Data::Set(_) => same_sequence(value, children.collect()),
            Data::Map(entries) | Data::Object(entries) => {
                let mut entries = entries.keys().cloned().zip(children).collect();
                if let Level::Object(attributes) = level {
                    fill(&mut entries, attributes);
                }
                same_mapping(value, entries)
            }
            _ => return value.clone(),
        };
        filled.with_marks(value.marks())
    }
}

impl Level {
    fn inner(&self, step: &Step) -> Option<&Defaults> {
        match (self, step) {
            (Self::Elements(inner), _) => Some(inner),
            (Self::Tuple(elements), Step::Index(position)) => elements.get(*position),
            (Self::Object(attributes), _) => attributes.get(step.name()?).map(|(_, inner)| inner),
            _ => None,
        }
    }
}

fn fill(entries: &mut BTreeMap<Str, Value>, attributes: &Attributes) {
    for (name, (default, inner)) in attributes {
        let Some(default) = default else { continue };
        let given = entries.entry(name.clone()).or_insert_with(|| Value::null(Type::Dynamic));
        if given.is_null() {
            *given = inner
                .apply(default)
                .with_marks(&Marks::from_origins(given.marks().origins.clone()));
        } else if let Some(unknown) = given.as_unknown()
            && unknown.ty != Type::Dynamic
            && !default.is_null()
        {
            // The result cannot be null, because a null would be replaced by the default.
            let mut unknown = unknown.clone();
            unknown.refinements.not_null = true;
            *given = Value::from(unknown).with_marks(given.marks());
        }
    }
}

/// Rebuilds a list or set from `items`, or builds a tuple if they have no common type.
fn same_sequence(original: &Value, items: Vec<Value>) -> Value {
    match (unified(original, items.iter()), original.data()) {
        (Some((element, items)), Data::Set(_)) => Value::set(element, items),
        (Some((element, items)), _) => Value::list(element, items),
        (None, _) => Value::tuple(items),
    }
}

fn same_mapping(original: &Value, entries: BTreeMap<Str, Value>) -> Value {
    let is_map = matches!(original.data(), Data::Map(_));
    match is_map.then(|| unified(original, entries.values())).flatten() {
        Some((element, values)) => Value::map(element, entries.into_keys().zip(values)),
        None => Value::object(entries),
    }
}

fn unified<'a>(
    original: &Value,
    values: impl Iterator<Item = &'a Value> + Clone,
) -> Option<(Type, Vec<Value>)> {
    let types: Vec<Type> = values.clone().map(Value::ty).collect();
    let element =
        if types.is_empty() { original.ty().element()?.clone() } else { Type::unify(&types)? };
    let values: Vec<_> = values.map(|value| value.convert(&element).ok()).collect::<Option<_>>()?;
    values.iter().all(|value| value.ty() == element).then_some((element, values))
}
