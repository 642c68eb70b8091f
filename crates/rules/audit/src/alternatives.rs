//! Recognises blocks that never exist together, as with `count = var.x ? 1 : 0` on one and `count =
//! var.x ? 0 : 1` on the other. A finding about such a pair would be false.

use trueup_config::{Config, ModuleId, Repetition};
use trueup_diagnostic::Sources;
use trueup_hcl::{Claim, Expr};
use trueup_model::BlockAddress;
use trueup_value::Value;

/// Identifies a condition by the module that it is in and the source text of its operands.
type ConditionKey = (ModuleId, Vec<String>);

pub(crate) fn are_alternatives(
    config: &Config,
    sources: &Sources,
    blocks: [&BlockAddress; 2],
) -> bool {
    let [ours, theirs] = blocks.map(|block| preconditions(config, sources, block));
    ours.into_iter().any(|(key, holds)| theirs.contains(&(key, !holds)))
}

/// The conditions that must be true, or false, for the block to have an instance. They include
/// those of the module calls around it.
fn preconditions(
    config: &Config,
    sources: &Sources,
    block: &BlockAddress,
) -> Vec<(ConditionKey, bool)> {
    let node = config.node(&block.module);
    let own = node.zip(config.resource(block)).map(|(node, it)| (node.id, &it.repetition));
    let around = std::iter::successors(node, |it| Some(&config[it.parent?]));
    let calls = around.filter_map(|it| Some((it.parent?, &config.call(it.id)?.repetition)));
    let text = |expr: &&Expr| {
        let file = sources.get(expr.span().file)?;
        // The span of an expression inside a JSON string is not exact, so its text cannot be used.
        (!file.name.ends_with(".json")).then(|| file.slice(expr.span()).to_owned())
    };
    let all = own.into_iter().chain(calls).flat_map(|(module, repetition)| {
        claims(repetition).into_iter().filter_map(move |claim| {
            Some(((module, claim.operands.iter().map(text).collect::<Option<_>>()?), claim.holds))
        })
    });
    all.collect()
}

fn claims(repetition: &Repetition) -> Vec<Claim<'_>> {
    let is_empty = |it: Value| it == Value::from(0) || it.known_length() == Some(0);
    let gives_none = |branch: &Expr| branch.constant().is_ok_and(is_empty);
    match (repetition, repetition.expr().and_then(Expr::as_conditional)) {
        (Repetition::Enabled(condition), _) => condition.claims(true),
        (_, Some([condition, _, otherwise])) if gives_none(otherwise) => condition.claims(true),
        (_, Some([condition, then, _])) if gives_none(then) => condition.claims(false),
        _ => Vec::new(),
    }
}
