//! `ignore_changes`: putting prior values back into a configuration.

use trueup_model::{Block, Ignored};
use trueup_value::{Path, Step, Str, Type, Value};

use crate::flagged::rewrite_attributes;

/// `config` with the ignored parts taken from `prior`.
///
/// With a schema the result is a valid configuration, so `all` leaves out what only a provider
/// sets. Without one, `config` is a legacy provider's plan, and `all` gives `prior` whole.
pub fn ignore_changes(
    block: Option<&Block>,
    ignored: &Ignored,
    prior: &Value,
    config: &Value,
) -> Value {
    match (ignored, block) {
        _ if prior.is_null() => config.clone(),
        (Ignored::Nothing, _) => config.clone(),
        (Ignored::All, None) => prior.clone(),
        (Ignored::All, Some(block)) => rewrite_attributes(block, prior, &|attribute, value| {
            (attribute.computed && !attribute.optional).then(|| Value::null(value.ty()))
        }),
        (Ignored::Paths(paths), _) => paths
            .iter()
            .fold(config.clone(), |config, path| restore(path, prior, &config).unwrap_or(config)),
    }
}

/// `None` if the path leads nowhere on one side, as when a block was added or removed.
fn restore(path: &Path, prior: &Value, config: &Value) -> Option<Value> {
    let (last, outer) = path.0.split_last()?;
    let outer = Path(outer.to_vec());
    let (before, container) = (prior.at(&outer)?, config.at(&outer)?);
    if let (Some(key), Type::Map(element)) = (last.name(), container.ty()) {
        let map = restore_key(key, &element, &before, &container)?;
        return Some(config.update_at(&outer.0, &|_| map.clone()));
    }
    let (before, configured) = (before.step(last)?, container.step(last)?);
    (before != configured).then(|| config.update_at(&path.0, &|_| before.clone()))
}

/// A key is ignored also in that it is added or removed.
fn restore_key(key: &Str, element: &Type, prior: &Value, config: &Value) -> Option<Value> {
    if !config.is_known() {
        return None;
    }
    let mut entries = config.as_entries().cloned().unwrap_or_default();
    match prior.step(&Step::Key(key.clone())) {
        Some(before) => entries.insert(key.clone(), before.convert(element).ok()?),
        None => Some(entries.remove(key)?),
    };
    Some(Value::map(element.clone(), entries).with_marks(config.marks()))
}
