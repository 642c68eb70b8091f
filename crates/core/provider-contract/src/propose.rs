//! Builds the proposed new value that a provider starts its plan from: the configuration, with
//! computed values carried over from the prior state.

use trueup_model::{Attribute, Block, Nesting};
use trueup_value::{Step, Str, Type, Value};

use crate::member::{inside, is_single, member, nested, objects};
use crate::pairing::Candidates;

/// Returns `config`, with the value from `prior` for each computed attribute that it leaves unset.
pub fn proposed_new(block: &Block, prior: &Value, config: &Value) -> Value {
    if config.is_null() || !config.is_known() {
        return prior.clone();
    }
    propose_object(block, prior, config)
}

/// The planned value of a data source whose read is deferred: its configuration, with computed
/// attributes unknown.
pub fn planned_data(block: &Block, config: &Value) -> Value {
    proposed_new(block, &Value::unknown(block.ty().clone()), config)
}

fn propose_object(block: &Block, prior: &Value, config: &Value) -> Value {
    config.map_children(|step, configured| {
        let Some(name) = step.name() else { return configured.clone() };
        match (block.attributes.get(name), nested(block, name)) {
            (Some(attribute), _) if attribute.computed && configured.is_null() => {
                let before = member(prior, name);
                if prior.is_null() || was_configured(attribute, &before) {
                    configured.clone()
                } else {
                    before
                }
            }
            (_, Some((nesting, inner))) => {
                propose_nested(nesting, inner, &member(prior, name), configured)
            }
            _ => configured.clone(),
        }
    })
}

fn propose_nested(nesting: Nesting, block: &Block, prior: &Value, config: &Value) -> Value {
    match nesting {
        _ if prior.is_null() => config.clone(),
        Nesting::Single | Nesting::Group => propose_object(block, prior, config),
        Nesting::List | Nesting::Map => config.map_children(|step, element| {
            let before =
                if prior.is_known() { inside(prior, &step) } else { unknown_like(element) };
            propose_object(block, &before, element)
        }),
        Nesting::Set => propose_set(block, prior.as_items().unwrap_or_default(), config),
    }
}

fn unknown_like(value: &Value) -> Value {
    Value::unknown(value.ty())
}

/// Pairs each configured element with the first unused prior element that it could have produced.
fn propose_set(block: &Block, priors: &[Value], config: &Value) -> Value {
    let mut unused = Candidates::new(priors);
    config.map_children(|_, element| {
        let fits = |prior: &Value| could_produce(block, element, prior);
        let paired = unused.take(exact_members(block, element), element, fits);
        paired.map_or_else(|| element.clone(), |prior| propose_object(block, prior, element))
    })
}

/// The attributes and blocks in which a prior element must equal `config`, if `config` is to have
/// produced it.
pub(crate) fn exact_members<'a>(block: &'a Block, config: &Value) -> Vec<&'a Str> {
    let is_exact = |name: &&Str| match nested(block, name) {
        Some((nesting, _)) => nesting == Nesting::Set,
        None => !block.attributes[*name].computed || !member(config, name).is_null(),
    };
    block.attributes.keys().chain(block.blocks.keys()).filter(is_exact).collect()
}

/// Whether an optional attribute's prior value holds something that only a configuration can have
/// put there. If so, leaving the attribute unset removes it, rather than asking the provider to
/// compute it.
fn was_configured(attribute: &Attribute, prior: &Value) -> bool {
    attribute.optional && holds_uncomputed(attribute, prior)
}

fn holds_uncomputed(attribute: &Attribute, value: &Value) -> bool {
    let Some(inner) = &attribute.nested else { return false };
    objects(inner.nesting, value).into_iter().filter_map(Value::as_entries).any(|object| {
        inner.block.attributes.iter().any(|(name, attribute)| {
            let value = object.get(name).filter(|value| !value.is_null());
            value.is_some_and(|value| !attribute.computed || holds_uncomputed(attribute, value))
        })
    })
}

/// Whether `prior` differs from `config` only where a provider may have filled it in.
fn could_produce(block: &Block, config: &Value, prior: &Value) -> bool {
    prior.as_entries().into_iter().flatten().all(|(name, before)| {
        let Some(configured) = reach(config, &Step::Attribute(name.clone())) else { return false };
        match nested(block, name) {
            _ if configured == *before => true,
            // The elements of a nested set cannot be paired, so OpenTofu requires it to be equal,
            // even in computed parts.
            _ if matches!(configured.ty(), Type::Set(_)) => false,
            Some((nesting, inner)) if is_single(nesting) => {
                could_produce(inner, &configured, before)
            }
            Some((_, inner)) => before.steps().all(|(step, before)| {
                reach(&configured, &step).is_some_and(|it| could_produce(inner, &it, before))
            }),
            None => {
                configured.is_null() && block.attributes.get(name).is_some_and(|it| it.computed)
            }
        }
    })
}

fn reach(value: &Value, step: &Step) -> Option<Value> {
    if value.is_known() { value.step(step) } else { Some(inside(value, step)) }
}
