//! Checks a provider's plan against the configuration.

use trueup_model::{Attribute, Block, Nesting};
use trueup_value::{Step, Value};

use crate::Breach;
use crate::breach::Breaches;
use crate::member::{count, inside, is_single};

/// Lists where `planned` differs from `config` in ways that a provider is not allowed to. Marks do
/// not affect the result, except that the paths hide sensitive map keys.
pub fn check_plan(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Vec<Breach> {
    let mut found = Breaches::default();
    let values =
        PlanValues { prior: prior.clone(), config: config.clone(), planned: planned.clone() };
    check_object(block, &values, &mut found);
    found.list
}

/// The prior, configured and planned values at one path.
struct PlanValues {
    prior: Value,
    config: Value,
    planned: Value,
}

impl PlanValues {
    fn enter(
        &self,
        step: Step,
        sensitive: bool,
        found: &mut Breaches,
        check: impl FnOnce(&PlanValues, &mut Breaches),
    ) {
        let [prior, config, planned] =
            [&self.prior, &self.config, &self.planned].map(|value| inside(value, &step));
        let secret = sensitive || config.marks().is_secret() || planned.marks().is_secret();
        found.within(step, secret, |found| check(&PlanValues { prior, config, planned }, found));
    }
}

const DROPPED: &str = "is configured, but was planned as null";
const UNKNOWN_BLOCK: &str =
    "was planned as an unknown block, though only attributes may be unknown";

fn check_object(block: &Block, values: &PlanValues, found: &mut Breaches) {
    match (values.config.is_null(), values.planned.is_null()) {
        (true, true) => return,
        (false, true) => return found.report(DROPPED),
        (true, false) => return found.report("is not configured, but was planned"),
        (false, false) => {}
    }
    for (name, attribute) in &block.attributes {
        values.enter(Step::Attribute(name.clone()), attribute.sensitive, found, |values, found| {
            check_attribute(attribute, values, found);
        });
    }
    for (name, nested) in &block.blocks {
        values.enter(Step::Attribute(name.clone()), false, found, |values, found| {
            check_blocks(nested.nesting, &nested.block, values, found);
        });
    }
}

fn check_attribute(attribute: &Attribute, values: &PlanValues, found: &mut Breaches) {
    let PlanValues { prior, config, planned } = values;
    if attribute.write_only {
        if !planned.is_null() {
            found.report("is write-only, but was planned with a value");
        }
        return;
    }
    // A provider keeps the prior value to say that the configured one means the same.
    let kept = planned == prior && !prior.is_null() && !config.is_null();
    let left_to_provider = attribute.computed && (!attribute.optional || config.is_null());
    match &attribute.nested {
        _ if planned == config || kept || left_to_provider => {}
        _ if config.is_null() => found.report("is not computed, but was planned with a value"),
        _ if planned.is_null() => found.report(DROPPED),
        _ if !planned.is_known() => found.report("is configured, but was planned as unknown"),
        None => found.report("was planned with a value other than the configured one"),
        Some(inner) if is_single(inner.nesting) => check_object(&inner.block, values, found),
        Some(inner) if inner.nesting == Nesting::Set => check_set_size(values, found),
        Some(_) if !config.is_known() => found.report("is unknown, but was planned as known"),
        Some(inner) => check_elements(&inner.block, values, found, |_| true),
    }
}

/// Elements with unknown parts may turn out equal and merge, so only a size that is certainly wrong
/// is a breach.
fn check_set_size(values: &PlanValues, found: &mut Breaches) {
    let Some(configured) = values.config.known_length() else { return };
    let most = count(&values.planned);
    if !(values.planned.known_length().unwrap_or(1)..=most).contains(&configured) {
        found.report(miscount(configured, most));
    }
}

fn check_blocks(nesting: Nesting, block: &Block, values: &PlanValues, found: &mut Breaches) {
    let PlanValues { config, planned, .. } = values;
    match nesting {
        _ if planned == config => {}
        _ if !config.is_known() => {
            found.report("comes from an unknown dynamic block, but was planned as known");
        }
        _ if !planned.is_known() => found.report(UNKNOWN_BLOCK),
        Nesting::Single | Nesting::Group => check_object(block, values, found),
        _ if planned.is_null() => found.report("was planned as null, not as a collection"),
        // The elements of a set have no keys, so they cannot be matched with those in the
        // configuration.
        Nesting::Set if planned.children().all(Value::is_known) => {}
        Nesting::Set => found.report(UNKNOWN_BLOCK),
        Nesting::List | Nesting::Map => check_elements(block, values, found, Value::is_known),
    }
}

fn check_elements(
    block: &Block,
    values: &PlanValues,
    found: &mut Breaches,
    is_allowed: fn(&Value) -> bool,
) {
    let (configured, planned) = (count(&values.config), count(&values.planned));
    if configured != planned {
        return found.report(miscount(configured, planned));
    }
    for (step, _) in values.planned.steps() {
        values.enter(step, false, found, |element, found| {
            if is_allowed(&element.planned) {
                check_object(block, element, found);
            } else {
                found.report(UNKNOWN_BLOCK);
            }
        });
    }
}

fn miscount(configured: usize, planned: usize) -> String {
    format!("has {configured} in the configuration, but {planned} in the plan")
}
