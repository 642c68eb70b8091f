//! Table-driven tests over one schema. Values are written as JSON in which `"?"` is unknown, and
//! anything that is left out is unset.

mod checks;
mod flagged;
mod ignore;
mod propose;
mod sets;

use trueup_model::{Attribute, Block, NestedBlock, NestedType, Nesting};
use trueup_value::{Path, Step, Type, Value, json};

use crate::member::{is_single, nested};

fn attribute(ty: Type, flags: &str) -> Attribute {
    Attribute {
        optional: flags.contains("optional"),
        computed: flags.contains("computed"),
        sensitive: flags.contains("sensitive"),
        write_only: flags.contains("write-only"),
        ..Attribute::of(ty)
    }
}

/// The attributes that the root and every nested object have.
fn leaf() -> Block {
    let attributes = [
        ("name", attribute(Type::String, "optional")),
        ("zone", attribute(Type::String, "optional computed")),
        ("id", attribute(Type::String, "computed")),
        ("token", attribute(Type::String, "optional write-only")),
        ("tags", attribute(Type::map(Type::String), "optional")),
        ("secrets", attribute(Type::map(Type::String), "optional sensitive")),
        ("ports", attribute(Type::set(Type::Number), "optional")),
    ];
    Block::new(attributes.map(|(name, it)| (name.into(), it)).into(), [].into())
}

/// Has blocks `one`, `list`, `set` and `map`, and the same as nested attributes, such as `one_attr`.
fn schema() -> Block {
    let Block { mut attributes, mut blocks, .. } = leaf();
    attributes.insert("any".into(), attribute(Type::Dynamic, "optional"));
    for (name, nesting) in [
        ("one", Nesting::Single),
        ("list", Nesting::List),
        ("set", Nesting::Set),
        ("map", Nesting::Map),
    ] {
        blocks.insert(
            name.into(),
            NestedBlock { nesting, block: leaf(), min_items: 0, max_items: 0 },
        );
        let outer = attribute(nesting.wrap(leaf().ty().clone()), "optional computed");
        let nested = Some(NestedType { nesting, block: leaf() });
        attributes.insert(format!("{name}_attr").into(), Attribute { nested, ..outer });
    }
    Block::new(attributes, blocks)
}

/// `members` is an object without its braces, and with `'` for `"`.
fn value(members: &str) -> Value {
    let given = json::implied(&format!("{{{}}}", members.replace('\'', "\""))).unwrap();
    filled(&schema(), &with_unknowns(&given))
}

fn with_unknowns(given: &Value) -> Value {
    match given.as_str() {
        Some("?") => Value::unknown(Type::Dynamic),
        _ => given.map_children(|_, child| with_unknowns(child)),
    }
}

fn filled(block: &Block, given: &Value) -> Value {
    if given.is_null() || !given.is_known() {
        return given.convert(block.ty()).unwrap();
    }
    block.empty_value().map_children(|step, empty| {
        let Some(member) = given.step(&step) else { return empty.clone() };
        let member = match nested(block, step.name().unwrap()) {
            Some((nesting, inner)) if is_single(nesting) => filled(inner, &member),
            Some((_, inner)) => member.map_children(|_, element| filled(inner, element)),
            None => member,
        };
        member.convert(&empty.ty()).unwrap()
    })
}

/// Parses a path whose steps are separated by dots. A number is an index, and `[k]` is a key.
fn path(text: &str) -> Path {
    let steps = text.split('.').map(|step| match (step.parse(), step.strip_prefix('[')) {
        (Ok(position), _) => Step::Index(position),
        (_, Some(key)) => Step::Key(key.trim_end_matches(']').into()),
        _ => Step::Attribute(step.into()),
    });
    Path(steps.collect())
}
