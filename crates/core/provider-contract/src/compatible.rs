//! Holds a later answer against an earlier plan: what was known must not change.

use trueup_model::{Block, Nesting};
use trueup_value::{Data, Step, Str, Type, Value};

use crate::Breach;
use crate::breach::Findings;
use crate::member::{count, inside};
use crate::pairing::{fingerprint, fingerprint_of, grouped};

/// Where `actual` is not something that `planned` could become. Marks only hide map keys.
pub fn check_compatible(block: &Block, planned: &Value, actual: &Value) -> Vec<Breach> {
    let mut findings = Findings::default();
    check_object(block, planned, actual, &mut findings);
    findings.breaches
}

type Check<'a> = &'a dyn Fn(&Value, &Value, &mut Findings);

fn enter(step: Step, sensitive: bool, pair: [&Value; 2], findings: &mut Findings, check: Check) {
    let [planned, actual] = pair.map(|value| inside(value, &step));
    let secret = sensitive || planned.marks().is_secret() || actual.marks().is_secret();
    findings.within(step, secret, |findings| check(&planned, &actual, findings));
}

/// Whether both are there to be compared. If only one is, that is a breach.
fn both_present(planned: &Value, actual: &Value, findings: &mut Findings) -> bool {
    match (planned.is_null(), actual.is_null()) {
        (true, false) => findings.report("was planned as null, but now has a value"),
        (false, true) => findings.report("was planned with a value, but is now null"),
        (both_null, _) => return !both_null,
    }
    false
}

fn check_object(block: &Block, planned: &Value, actual: &Value, findings: &mut Findings) {
    if !both_present(planned, actual, findings) {
        return;
    }
    for (name, attribute) in &block.attributes {
        let step = Step::Attribute(name.clone());
        enter(step, attribute.sensitive, [planned, actual], findings, &check_value);
    }
    for (name, nested) in &block.blocks {
        enter(Step::Attribute(name.clone()), false, [planned, actual], findings, &|a, b, found| {
            check_blocks(nested.nesting, &nested.block, a, b, found);
        });
    }
}

fn check_blocks(
    nesting: Nesting,
    block: &Block,
    planned: &Value,
    actual: &Value,
    findings: &mut Findings,
) {
    let each: Check = &|planned, actual, findings| check_object(block, planned, actual, findings);
    match nesting {
        // A dynamic block over an unknown may come to any number of blocks.
        _ if !planned.is_known() => {}
        Nesting::Single | Nesting::Group => each(planned, actual, findings),
        _ if planned.is_null() || actual.is_null() || !actual.is_known() => {}
        Nesting::Set => check_set(Some(block), planned, actual, findings, each),
        Nesting::List | Nesting::Map => check_elements(planned, actual, findings, each),
    }
}

fn check_value(planned: &Value, actual: &Value, findings: &mut Findings) {
    let ty = planned.ty();
    if ty == Type::Dynamic || planned.is_null() && actual.is_null() {
        return;
    }
    if !actual.conforms(&ty) {
        return findings.report(format!("was planned as {ty}, but now has another type"));
    }
    if let Some(unknown) = planned.as_unknown() {
        if actual.is_known() && !unknown.may_be(actual) {
            findings.report("is outside the limits that the plan gave for it");
        }
        return;
    }
    if !both_present(planned, actual, findings) {
        return;
    }
    match planned.data() {
        _ if !actual.is_known() => findings.report("was known, but is now unknown"),
        Data::Set(_) => check_set(None, planned, actual, findings, &check_value),
        _ if !ty.is_primitive() => check_elements(planned, actual, findings, &check_value),
        _ if planned != actual => findings.report("now has a value other than the planned one"),
        _ => {}
    }
}

fn check_elements(planned: &Value, actual: &Value, findings: &mut Findings, each: Check) {
    for (step, _) in planned.steps() {
        if actual.step(&step).is_some() {
            enter(step, false, [planned, actual], findings, each);
        } else {
            findings.within(step, false, |findings| findings.report("was planned, but is gone"));
        }
    }
    for (step, _) in actual.steps().filter(|(step, _)| planned.step(step).is_none()) {
        findings.within(step, false, |findings| findings.report("was not planned, but is there"));
    }
}

/// Every element on each side needs a counterpart. Several planned ones may share it, since
/// elements merge when their unknowns turn out equal.
fn check_set(
    block: Option<&Block>,
    planned: &Value,
    actual: &Value,
    findings: &mut Findings,
    each: Check,
) {
    let [before, after] = [planned, actual].map(|set| set.as_items().unwrap_or_default());
    let fits = |planned: &Value, actual: &Value| Findings::passes(|f| each(planned, actual, f));
    let settled = settled_attributes(block, before);
    let lost = unmatched(before, after, &settled, &fits);
    let gained = unmatched(after, before, &settled, &|actual, planned| fits(planned, actual));
    if lost > 0 {
        findings.report(format!("no longer has {lost} of its planned elements"));
    }
    if gained > 0 {
        findings.report(format!("has elements that were not planned ({gained} in all)"));
    } else if count(actual) > count(planned) {
        findings.report(format!("grew from {} to {} elements", count(planned), count(actual)));
    }
}

/// The attributes that are known in every element, and so must match exactly. Blocks need not.
pub(crate) fn settled_attributes<'a>(block: Option<&Block>, elements: &'a [Value]) -> Vec<&'a Str> {
    let is_settled = |value: Value| value.is_wholly_known() && !value.ty().has_dynamic();
    let names = elements.first().and_then(Value::as_entries).into_iter().flat_map(|it| it.keys());
    let names = names.filter(|name| block.is_none_or(|it| !it.blocks.contains_key(*name)));
    names.filter(|name| elements.iter().all(|it| it.get(name).is_some_and(is_settled))).collect()
}

/// How many of `these` fit none of `those`.
pub(crate) fn unmatched(
    these: &[Value],
    those: &[Value],
    settled: &[&Str],
    fits: &dyn Fn(&Value, &Value) -> bool,
) -> usize {
    let equal = grouped(those, fingerprint);
    let similar = grouped(those, |that| fingerprint_of(settled, that));
    let is_matched = |this: &Value| {
        let groups = [equal.get(&fingerprint(this)), similar.get(&fingerprint_of(settled, this))];
        groups.into_iter().flatten().flatten().any(|&at| fits(this, &those[at]))
    };
    these.iter().filter(|this| !is_matched(this)).count()
}
