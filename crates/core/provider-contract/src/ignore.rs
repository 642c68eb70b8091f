//! Implements `ignore_changes`, by putting prior values back into a configuration.

use trueup_model::{Block, Ignored};
use trueup_value::{Data, Path, Step, Str, Type, Value};

use crate::flagged::rewrite_attributes;

/// Returns `config` with the ignored parts taken from `prior`.
///
/// With a schema, the result must be a valid configuration, so `all` leaves out the attributes that
/// only a provider can set. Without one, `config` is a legacy provider's plan, and `all` returns
/// the whole of `prior`.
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

/// Puts back the prior value at one path. Returns `None` if the values are equal and equally
/// sensitive, or if the path exists on only one side, as when a block was added or removed.
///
/// As in OpenTofu, a final `["key"]` on anything but a map stands for that whole value, and an
/// unknown map is never ignored.
fn restore(path: &Path, prior: &Value, config: &Value) -> Option<Value> {
    let (steps, key) = match &path.0[..] {
        [outer @ .., Step::Key(key)] => (outer, Some(key)),
        whole => (whole, None),
    };
    let (before, configured) = (follow(prior, steps)?, follow(config, steps)?);
    let restored = match (configured.ty(), key) {
        _ if before == configured && before.sensitive_paths() == configured.sensitive_paths() => {
            return None;
        }
        (Type::Map(_), _) if !configured.is_known() => return None,
        (Type::Map(element), Some(key)) => restore_key(key, &element, &before, &configured)?,
        // Inside a dynamic attribute the prior value may have another type, and a collection cannot
        // mix types.
        (ty, _) if is_in_collection(config, steps) => before.convert(&ty).ok()?,
        _ => before,
    };
    Some(config.update_at(steps, &|_| restored.clone()))
}

/// Follows a path more strictly than an expression would, as OpenTofu does here: `.name` finds
/// nothing in a map, and `["name"]` finds nothing in an object.
fn follow(value: &Value, steps: &[Step]) -> Option<Value> {
    steps.iter().try_fold(value.clone(), |value, step| match (step, value.data()) {
        (Step::Attribute(_), Data::Map(_)) | (Step::Key(_), Data::Object(_)) => None,
        _ => value.step(step),
    })
}

fn is_in_collection(value: &Value, steps: &[Step]) -> bool {
    let mut containers = (0..steps.len()).filter_map(|depth| follow(value, &steps[..depth]));
    containers.any(|it| matches!(it.data(), Data::List(_) | Data::Map(_)))
}

/// Ignoring a map key also ignores its being added or removed.
fn restore_key(key: &Str, element: &Type, prior: &Value, config: &Value) -> Option<Value> {
    let mut entries = config.as_entries().cloned().unwrap_or_default();
    match prior.step(&Step::Key(key.clone())) {
        Some(before) => entries.insert(key.clone(), before.convert(element).ok()?),
        None => Some(entries.remove(key)?),
    };
    Some(Value::map(element.clone(), entries).with_marks(config.marks()))
}
