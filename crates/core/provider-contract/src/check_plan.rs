//! Holds a provider's plan against the configuration.

use trueup_model::{Attribute, Block, Nesting};
use trueup_value::{Step, Value};

use crate::Breach;
use crate::breach::Findings;
use crate::member::{count, inside, is_single};

/// Where `planned` departs from `config` further than a provider may. Marks only hide map keys.
pub fn check_plan(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Vec<Breach> {
    let mut findings = Findings::default();
    let place = Place { prior: prior.clone(), config: config.clone(), planned: planned.clone() };
    check_object(block, &place, &mut findings);
    findings.breaches
}

/// The same place in the three values.
struct Place {
    prior: Value,
    config: Value,
    planned: Value,
}

impl Place {
    fn enter(
        &self,
        step: Step,
        sensitive: bool,
        findings: &mut Findings,
        check: impl FnOnce(&Place, &mut Findings),
    ) {
        let [prior, config, planned] =
            [&self.prior, &self.config, &self.planned].map(|value| inside(value, &step));
        let secret = sensitive || config.marks().is_secret() || planned.marks().is_secret();
        findings
            .within(step, secret, |findings| check(&Place { prior, config, planned }, findings));
    }
}

const DROPPED: &str = "is configured, but was planned as null";
const UNKNOWN_BLOCK: &str =
    "was planned as an unknown block, though only attributes may be unknown";

fn check_object(block: &Block, place: &Place, findings: &mut Findings) {
    match (place.config.is_null(), place.planned.is_null()) {
        (true, true) => return,
        (false, true) => return findings.report(DROPPED),
        (true, false) => return findings.report("is not configured, but was planned"),
        (false, false) => {}
    }
    for (name, attribute) in &block.attributes {
        place.enter(
            Step::Attribute(name.clone()),
            attribute.sensitive,
            findings,
            |place, found| {
                check_attribute(attribute, place, found);
            },
        );
    }
    for (name, nested) in &block.blocks {
        place.enter(Step::Attribute(name.clone()), false, findings, |place, found| {
            check_blocks(nested.nesting, &nested.block, place, found);
        });
    }
}

fn check_attribute(attribute: &Attribute, place: &Place, findings: &mut Findings) {
    let Place { prior, config, planned } = place;
    if attribute.write_only {
        if !planned.is_null() {
            findings.report("is write-only, but was planned with a value");
        }
        return;
    }
    // Keeping the prior value is how a provider says that the new one means the same.
    let kept = planned == prior && !prior.is_null() && !config.is_null();
    let left_to_provider = attribute.computed && (!attribute.optional || config.is_null());
    match &attribute.nested {
        _ if planned == config || kept || left_to_provider => {}
        _ if config.is_null() => findings.report("is not computed, but was planned with a value"),
        _ if planned.is_null() => findings.report(DROPPED),
        _ if !planned.is_known() => findings.report("is configured, but was planned as unknown"),
        None => findings.report("was planned with a value other than the configured one"),
        Some(inner) if is_single(inner.nesting) => check_object(&inner.block, place, findings),
        Some(inner) if inner.nesting == Nesting::Set => check_set_size(place, findings),
        Some(_) if !config.is_known() => findings.report("is unknown, but was planned as known"),
        Some(inner) => check_elements(&inner.block, place, findings, |_| true),
    }
}

/// Elements with unknowns may merge, so only a size that is sure to be wrong counts.
fn check_set_size(place: &Place, findings: &mut Findings) {
    let Some(configured) = place.config.known_length() else { return };
    let most = count(&place.planned);
    if !(place.planned.known_length().unwrap_or(1)..=most).contains(&configured) {
        findings.report(miscount(configured, most));
    }
}

fn check_blocks(nesting: Nesting, block: &Block, place: &Place, findings: &mut Findings) {
    let Place { config, planned, .. } = place;
    match nesting {
        _ if planned == config => {}
        _ if !config.is_known() => {
            findings.report("comes from an unknown dynamic block, but was planned as known");
        }
        _ if !planned.is_known() => findings.report(UNKNOWN_BLOCK),
        Nesting::Single | Nesting::Group => check_object(block, place, findings),
        _ if planned.is_null() => findings.report("was planned as null, not as a collection"),
        // The elements of a set have no names by which to find them in the configuration.
        Nesting::Set if planned.children().all(Value::is_known) => {}
        Nesting::Set => findings.report(UNKNOWN_BLOCK),
        Nesting::List | Nesting::Map => check_elements(block, place, findings, Value::is_known),
    }
}

fn check_elements(
    block: &Block,
    place: &Place,
    findings: &mut Findings,
    is_allowed: fn(&Value) -> bool,
) {
    let (configured, planned) = (count(&place.config), count(&place.planned));
    if configured != planned {
        return findings.report(miscount(configured, planned));
    }
    for (step, _) in place.planned.steps() {
        place.enter(step, false, findings, |element, findings| {
            if is_allowed(&element.planned) {
                check_object(block, element, findings);
            } else {
                findings.report(UNKNOWN_BLOCK);
            }
        });
    }
}

fn miscount(configured: usize, planned: usize) -> String {
    format!("has {configured} in the configuration, but {planned} in the plan")
}
