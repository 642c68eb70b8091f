//! Finds and rewrites the attributes that a schema flags as sensitive or write-only.

use std::collections::HashMap;

use trueup_model::{Attribute, Block, Nesting};
use trueup_value::{Marks, Path, Step, Value};

use crate::member::{is_single, nested};

/// Marks the attributes that the schema flags as sensitive, even null ones. A set gets the marks of
/// its elements.
pub fn mark_sensitive(block: &Block, value: &Value) -> Value {
    rewrite_attributes(block, value, &|attribute, value| {
        attribute.sensitive.then(|| value.clone().with_marks(&Marks::sensitive()))
    })
}

/// Sets every write-only attribute to null. The null loses its ephemeral mark, so that it can be
/// stored.
pub fn without_write_only(block: &Block, value: &Value) -> Value {
    rewrite_attributes(block, value, &|attribute, value| {
        let marks = || Marks { ephemeral: false, ..value.marks().clone() };
        attribute.write_only.then(|| Value::null(value.ty()).with_marks(&marks()))
    })
}

/// The paths of the write-only attributes that are not null. If one is inside a set, the path ends
/// at the set.
pub fn set_write_only_paths(block: &Block, value: &Value) -> Vec<Path> {
    let mut found = Vec::new();
    collect_write_only(block, value, &Path::root(), &mut found);
    found
}

fn collect_write_only(block: &Block, object: &Value, at: &Path, found: &mut Vec<Path>) {
    for (name, value) in object.as_entries().into_iter().flatten().filter(|(_, it)| !it.is_null()) {
        let here = || at.join(Step::Attribute(name.clone()));
        match nested(block, name) {
            _ if block.attributes.get(name).is_some_and(|it| it.write_only) => found.push(here()),
            None => {}
            Some((Nesting::Single | Nesting::Group, inner)) => {
                collect_write_only(inner, value, &here(), found);
            }
            Some((Nesting::Set, inner)) => {
                let holds_one = |element| !set_write_only_paths(inner, element).is_empty();
                found.extend(value.children().any(holds_one).then(here));
            }
            Some((Nesting::List | Nesting::Map, inner)) => {
                for (step, element) in value.steps() {
                    collect_write_only(inner, element, &here().join(step), found);
                }
            }
        }
    }
}

/// Whether `path` leads to a write-only attribute, or into one.
pub fn is_write_only(block: &Block, path: &Path) -> bool {
    let (mut block, mut steps) = (block, path.0.iter());
    while let Some(name) = steps.next().and_then(Step::name) {
        if block.attributes.get(name).is_some_and(|attribute| attribute.write_only) {
            return true;
        }
        let Some((nesting, inner)) = nested(block, name) else { break };
        if !is_single(nesting) {
            steps.next();
        }
        block = inner;
    }
    false
}

/// Returns an attribute's new value, or `None` to leave it unchanged.
type Rewrite<'a> = &'a dyn Fn(&Attribute, &Value) -> Option<Value>;

/// Rewrites attributes at any depth, innermost first. Unchanged parts are not copied, and only the
/// part of the schema that the value uses is visited.
pub(crate) fn rewrite_attributes(block: &Block, value: &Value, rewrite: Rewrite) -> Value {
    rewritten(block, value, rewrite).unwrap_or_else(|| value.clone())
}

fn rewritten(block: &Block, object: &Value, rewrite: Rewrite) -> Option<Value> {
    with_changes(object, |step, value| {
        let name = step.name()?;
        let deeper = nested(block, name).and_then(|(nesting, inner)| {
            if is_single(nesting) {
                rewritten(inner, value, rewrite)
            } else {
                with_changes(value, |_, element| rewritten(inner, element, rewrite))
            }
        });
        let attribute = block.attributes.get(name);
        attribute.and_then(|it| rewrite(it, deeper.as_ref().unwrap_or(value))).or(deeper)
    })
}

fn with_changes(value: &Value, change: impl Fn(&Step, &Value) -> Option<Value>) -> Option<Value> {
    let changes =
        value.steps().filter_map(|(step, child)| change(&step, child).map(|new| (step, new)));
    let mut changes: HashMap<Step, Value> = changes.collect();
    (!changes.is_empty()).then(|| {
        value.map_children(|step, old| changes.remove(&step).unwrap_or_else(|| old.clone()))
    })
}
