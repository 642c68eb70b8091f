//! The `store` block of `terraform_data`, which keeps a write-only value in the state.
//!
//! The block's `input` is copied to `output`, or to `sensitive_output` if `sensitive` is true. With
//! a `version`, it is copied only when that changes. With `replace`, a new value replaces the
//! resource.

use std::collections::BTreeMap;

use trueup_diagnostic::Diagnostic;
use trueup_model::provider::Stored;
use trueup_model::{Attribute, Block, NestedBlock, Nesting};
use trueup_value::{Type, Value, json};

use crate::field;

pub(crate) const NAME: &str = "store";
const OUTPUTS: [&str; 2] = ["output", "sensitive_output"];

pub(crate) fn schema() -> NestedBlock {
    let optional = |ty| Attribute { optional: true, ..Attribute::of(ty) };
    let computed = || Attribute { computed: true, ..Attribute::of(Type::Dynamic) };
    let attributes = [
        ("input", Attribute { write_only: true, ..optional(Type::Dynamic) }),
        ("output", computed()),
        ("replace", optional(Type::Bool)),
        ("sensitive", optional(Type::Bool)),
        ("sensitive_output", Attribute { sensitive: true, ..computed() }),
        ("version", optional(Type::Dynamic)),
    ];
    let block = Block::new(attributes.map(|(name, it)| (name.into(), it)).into(), BTreeMap::new());
    NestedBlock { nesting: Nesting::Single, block, min_items: 0, max_items: 0 }
}

/// Whether an object of the built-in provider has a `store` block in the state.
pub fn holds_store(stored: &Stored) -> bool {
    // Searching the text first saves parsing nearly every object.
    let text = stored.json().filter(|text| text.contains("\"store\":{"));
    text.and_then(|it| json::implied(it).ok()).is_some_and(|it| !field(&it, NAME).is_null())
}

/// Plans the block. `prior` is null for a new object. Also returns whether the change replaces the
/// resource.
pub(crate) fn plan(prior: &Value, proposed: &Value) -> Result<(Value, bool), Diagnostic> {
    if proposed.as_entries().is_none() {
        return Ok((proposed.clone(), false));
    }
    if let Some(name) = ["replace", "sensitive"].iter().find(|it| !field(proposed, it).is_known()) {
        let detail = format!("The store block's {name} must be known while planning.");
        return Err(Diagnostic::error("Unknown value not allowed", detail)
            .hint("Derive it from variables or local values."));
    }
    let (input, version, held) =
        (field(proposed, "input"), field(proposed, "version"), held(prior));
    let (value, is_renewed) = match version.is_null() {
        _ if input.is_null() && held.is_null() => (input, false),
        true if input == held => (held, false),
        false if version == field(prior, "version") => (held, false),
        _ => (Value::unknown(input.ty()), true),
    };
    Ok((holding(proposed, &value), is_renewed && is_on(proposed, "replace")))
}

/// Fills in the value that the plan left unknown, from the configured block.
pub(crate) fn apply(planned: &Value, config: &Value) -> Value {
    match OUTPUTS.iter().all(|name| field(planned, name).is_known()) {
        true => planned.clone(),
        false => holding(planned, &field(config, "input")),
    }
}

fn is_on(block: &Value, name: &str) -> bool {
    field(block, name).as_bool() == Some(true)
}

fn output_name(block: &Value) -> &'static str {
    OUTPUTS[usize::from(is_on(block, "sensitive"))]
}

fn held(block: &Value) -> Value {
    field(block, output_name(block))
}

/// Returns `block` with `value` in the output that it selects. The other output and the input are
/// null.
fn holding(block: &Value, value: &Value) -> Value {
    block.map_children(|step, old| match step.name().map(|name| &**name) {
        Some(name) if name == output_name(block) => value.clone(),
        Some("input" | "output" | "sensitive_output") => Value::null(Type::Dynamic),
        _ => old.clone(),
    })
}
