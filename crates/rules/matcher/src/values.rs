//! Small questions about a resource's value, for rules that only look at what is known.

use trueup_model::Ignored;
use trueup_value::{Data, Path, Step, Value};

/// The values at a path of attribute names. A list or set, whether on the way or at the end, gives
/// each of its elements.
pub fn elements_at(object: &Value, names: &[String]) -> Vec<(Path, Value)> {
    let elements = |(path, value): (Path, Value)| match value.as_items() {
        Some(items) => {
            let step = |at: usize| path.join(Step::Index(at as _));
            let marked = |item: &Value| item.clone().with_marks(value.marks());
            items.iter().enumerate().map(|(at, item)| (step(at), marked(item))).collect()
        }
        None => vec![(path, value)],
    };
    names.iter().fold(vec![(Path::root(), object.clone())], |outer, name| {
        let inner = outer.into_iter().filter_map(|(path, value)| {
            Some((path.join(Step::Attribute(name.as_str().into())), value.get(name)?))
        });
        inner.flat_map(elements).collect()
    })
}

/// A known string, number or boolean as text.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value.data() {
        Data::String(text) => Some(text.to_string()),
        Data::Number(number) => Some(number.to_string()),
        Data::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

/// A top-level string attribute, if it is known and not empty.
pub fn string_at<'v>(object: &'v Value, name: &str) -> Option<&'v str> {
    object.as_entries()?.get(name)?.as_str().filter(|text| !text.is_empty())
}

/// A top-level attribute, unless it is null.
pub fn non_null(object: &Value, name: &str) -> Option<Value> {
    object.get(name).filter(|value| !value.is_null())
}

/// Whether a value is null, an empty string or an empty collection. Ordering uses this test, since
/// writing `false` or an empty block is still a setting that other resources may depend on.
pub(crate) fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_str() == Some("")
        || value.as_items().is_some_and(<[_]>::is_empty)
        || value.as_entries().is_some_and(|entries| entries.is_empty())
}

/// Whether a value is empty, `false`, or a list or block that holds only such values. Drift rules
/// use this test, since providers built on the legacy SDK cannot tell any of these from null.
pub(crate) fn is_zero_value(value: &Value) -> bool {
    match value.data() {
        Data::Bool(flag) => !flag,
        Data::List(_) | Data::Tuple(_) | Data::Object(_) => value.children().all(is_zero_value),
        _ => is_empty(value),
    }
}

/// Whether a top-level attribute is anything other than a zero value. An unknown counts as set.
pub(crate) fn is_set(object: &Value, name: &str) -> bool {
    object.get(name).is_some_and(|value| !is_zero_value(&value))
}

/// Whether `ignore_changes` covers a top-level attribute, or any part of it.
pub(crate) fn is_ignored(ignored: &Ignored, name: &str) -> bool {
    let is_named =
        |path: &Path| path.0.first().and_then(Step::name).is_some_and(|it| **it == *name);
    match ignored {
        Ignored::Nothing => false,
        Ignored::Paths(paths) => paths.iter().any(is_named),
        Ignored::All => true,
    }
}
