//! Checks a provider's final plan or result against its earlier plan. What was known must not
//! change.

use trueup_model::{Block, Nesting};
use trueup_value::{Data, Step, Str, Type, Value};

use crate::Breach;
use crate::breach::Breaches;
use crate::member::{count, inside};
use crate::pairing::{fingerprint, fingerprint_of, grouped};

/// Lists where `actual` is not something that `planned` could have become. Marks do not affect the
/// result, except that the paths hide sensitive map keys.
pub fn check_compatible(block: &Block, planned: &Value, actual: &Value) -> Vec<Breach> {
    let mut found = Breaches::default();
    check_object(block, planned, actual, &mut found);
    found.list
}

type Check<'a> = &'a dyn Fn(&Value, &Value, &mut Breaches);

fn enter(step: Step, sensitive: bool, pair: [&Value; 2], found: &mut Breaches, check: Check) {
    let [planned, actual] = pair.map(|value| inside(value, &step));
    let secret = sensitive || planned.marks().is_secret() || actual.marks().is_secret();
    found.within(step, secret, |found| check(&planned, &actual, found));
}

/// Whether neither value is null. If exactly one is, that is reported as a breach.
fn both_present(planned: &Value, actual: &Value, found: &mut Breaches) -> bool {
    match (planned.is_null(), actual.is_null()) {
        (true, false) => found.report("was planned as null, but now has a value"),
        (false, true) => found.report("was planned with a value, but is now null"),
        (both_null, _) => return !both_null,
    }
    false
}

fn check_object(block: &Block, planned: &Value, actual: &Value, found: &mut Breaches) {
    if !both_present(planned, actual, found) {
        return;
    }
    for (name, attribute) in &block.attributes {
        let step = Step::Attribute(name.clone());
        enter(step, attribute.sensitive, [planned, actual], found, &check_value);
    }
    for (name, nested) in &block.blocks {
        enter(Step::Attribute(name.clone()), false, [planned, actual], found, &|a, b, found| {
            check_blocks(nested.nesting, &nested.block, a, b, found);
        });
    }
}

fn check_blocks(
    nesting: Nesting,
    block: &Block,
    planned: &Value,
    actual: &Value,
    found: &mut Breaches,
) {
    let each: Check = &|planned, actual, found| check_object(block, planned, actual, found);
    match nesting {
        // A dynamic block over an unknown collection may produce any number of blocks.
        _ if !planned.is_known() => {}
        Nesting::Single | Nesting::Group => each(planned, actual, found),
        _ if planned.is_null() || actual.is_null() || !actual.is_known() => {}
        Nesting::Set => check_set(Some(block), planned, actual, found, each),
        Nesting::List | Nesting::Map => check_elements(planned, actual, found, each),
    }
}

fn check_value(planned: &Value, actual: &Value, found: &mut Breaches) {
    let ty = planned.ty();
    if ty == Type::Dynamic || planned.is_null() && actual.is_null() {
        return;
    }
    if !actual.conforms(&ty) {
        return found.report(format!("was planned as {ty}, but now has another type"));
    }
    if let Some(unknown) = planned.as_unknown() {
        if actual.is_known() && !unknown.may_be(actual) {
            found.report("is outside the limits that the plan gave for it");
        }
        return;
    }
    if !both_present(planned, actual, found) {
        return;
    }
    match planned.data() {
        _ if !actual.is_known() => found.report("was known, but is now unknown"),
        Data::Set(_) => check_set(None, planned, actual, found, &check_value),
        _ if !ty.is_primitive() => check_elements(planned, actual, found, &check_value),
        _ if planned != actual => found.report("now has a value other than the planned one"),
        _ => {}
    }
}

fn check_elements(planned: &Value, actual: &Value, found: &mut Breaches, each: Check) {
    for (step, _) in planned.steps() {
        if actual.step(&step).is_some() {
            enter(step, false, [planned, actual], found, each);
        } else {
            found.within(step, false, |found| found.report("was planned, but is gone"));
        }
    }
    for (step, _) in actual.steps().filter(|(step, _)| planned.step(step).is_none()) {
        found.within(step, false, |found| found.report("was not planned, but is there"));
    }
}

/// Every element on each side must match one on the other. Several planned elements may match the
/// same one, because elements merge when their unknown parts turn out equal.
fn check_set(
    block: Option<&Block>,
    planned: &Value,
    actual: &Value,
    found: &mut Breaches,
    each: Check,
) {
    let [before, after] = [planned, actual].map(|set| set.as_items().unwrap_or_default());
    let fits = |planned: &Value, actual: &Value| Breaches::passes(|f| each(planned, actual, f));
    let exact = known_attributes(block, before);
    let lost = unmatched(before, after, &exact, &fits);
    let gained = unmatched(after, before, &exact, &|actual, planned| fits(planned, actual));
    if lost > 0 {
        found.report(format!("no longer has {lost} of its planned elements"));
    }
    if gained > 0 {
        found.report(format!("has elements that were not planned ({gained} in all)"));
    } else if count(actual) > count(planned) {
        found.report(format!("grew from {} to {} elements", count(planned), count(actual)));
    }
}

/// The attributes that are known in every element, and so must match exactly. Nested blocks are
/// left out, since they need not.
pub(crate) fn known_attributes<'a>(block: Option<&Block>, elements: &'a [Value]) -> Vec<&'a Str> {
    let is_known = |value: Value| value.is_wholly_known() && !value.ty().has_dynamic();
    let names = elements.first().and_then(Value::as_entries).into_iter().flat_map(|it| it.keys());
    let names = names.filter(|name| block.is_none_or(|it| !it.blocks.contains_key(*name)));
    names.filter(|name| elements.iter().all(|it| it.get(name).is_some_and(is_known))).collect()
}

/// Counts the elements of `these` that fit no element of `those`. Only elements that are equal as a
/// whole, or in the `exact` attributes, are compared.
pub(crate) fn unmatched(
    these: &[Value],
    those: &[Value],
    exact: &[&Str],
    fits: &dyn Fn(&Value, &Value) -> bool,
) -> usize {
    let equal = grouped(those, fingerprint);
    let similar = grouped(those, |that| fingerprint_of(exact, that));
    let is_matched = |this: &Value| {
        let groups = [equal.get(&fingerprint(this)), similar.get(&fingerprint_of(exact, this))];
        groups.into_iter().flatten().flatten().any(|&at| fits(this, &those[at]))
    };
    these.iter().filter(|this| !is_matched(this)).count()
}
