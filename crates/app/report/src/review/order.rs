//! How rules made the order differ from OpenTofu's.

use std::collections::BTreeSet;

use trueup_diagnostic::counted;
use trueup_model::plan::{Cut, Dropped, Inferred, OrderChanges, OrderedStep, Widened};
use trueup_model::rules::Purpose;

use super::{Entry, Part, Section};
use crate::events::duration_text;
use crate::order_text::{interim_text, step_text, window};

/// Each rule that inferred order, with its reason. They are the part's first sections.
pub(crate) fn rules(order: &OrderChanges) -> Vec<(&str, &str)> {
    let rules: BTreeSet<_> = order.inferred.iter().map(|it| (&*it.rule, &*it.reason)).collect();
    rules.into_iter().collect()
}

pub(super) fn sections(order: &OrderChanges) -> Vec<Section> {
    let of_rule = |(rule, reason)| {
        let groups = order.inferred.iter().filter(|it| (&*it.rule, &*it.reason) == (rule, reason));
        Section::new(Part::Order, rule, reason, groups.map(inferred))
    };
    let created_first = order.created_first.iter();
    let created_first = created_first.map(|(address, rule)| Entry::new("first", address, rule, []));
    let others = [
        Section::new(
            Part::Order,
            "Dropped",
            "These waits would close a cycle, so a step may run before what it needs.",
            order.dropped.iter().map(|it| dropped(it, order)),
        ),
        Section::new(
            Part::Order,
            "Widen, switch, narrow",
            "These gain and lose permissions, so each is written twice.",
            order.widened.iter().map(widened),
        ),
        Section::new(
            Part::Order,
            "Created first",
            "These grants are replaced by other objects, so there need be no gap.",
            created_first,
        ),
        Section::new(
            Part::Order,
            "Cut",
            "These references hold nothing up, to make room for the inferred order.",
            order.cuts.iter().map(cut),
        ),
    ];
    rules(order).into_iter().map(of_rule).chain(others).collect()
}

fn inferred(group: &Inferred) -> Entry {
    let wait = (!group.settle.is_zero()).then(|| duration_text(group.settle));
    let later = wait.as_ref().map(|it| format!("{it} ")).unwrap_or_default();
    let brief = format!("{later}after {}", some_of(&group.first));
    let wait = wait.map(|it| format!("Wait {it} for that to take effect"));
    let notes = side("First", &group.first).chain(wait).chain(side("Then", &group.then));
    Entry::new("inferred", some_of(&group.then), &brief, notes)
}

fn dropped(it: &Dropped, order: &OrderChanges) -> Entry {
    let group = order.inferred.get(it.inferred);
    let mut notes: Vec<_> = side("Does not wait for", &it.prerequisites).collect();
    notes.extend(it.has_more.then(|| "and for more".to_owned()));
    notes.extend(group.map(|group| format!("Rule {}: {}", group.rule, group.reason)));
    if group.is_some_and(|group| group.purpose == Purpose::Prerequisite) {
        notes.extend(side("Held", &it.held_triggers).chain(side("Open", &it.free_triggers)));
        notes.push(format!("Window: {}", window(it)));
    }
    let brief = format!("does not wait for {}", some_of(&it.prerequisites));
    Entry::new("dropped", step_text(&it.consumer), &brief, notes)
}

fn widened(it: &Widened) -> Entry {
    let widen = format!("Widen {} to allow both the old and the new:", it.attribute);
    let interim = interim_text(it).lines().map(String::from);
    let narrow = format!("Narrow {} to the planned document", it.attribute);
    let notes = [widen].into_iter().chain(interim).chain(side("Switch", &it.switched));
    Entry::new("widened", &it.address, &it.rule, notes.chain([narrow]))
}

fn cut(it: &Cut) -> Entry {
    let targets: Vec<_> = it.targets.iter().map(|(step, _)| step.clone()).collect();
    let notes = it.targets.iter().map(|(step, why)| format!("{}: {why}", step_text(step)));
    let notes = notes.chain(it.has_more.then(|| "and more".into()));
    Entry::new(
        "cut",
        step_text(&it.reader),
        &format!("does not wait for {}", some_of(&targets)),
        notes,
    )
}

fn side<'a>(label: &'a str, steps: &'a [OrderedStep]) -> impl Iterator<Item = String> + 'a {
    steps.iter().map(move |step| format!("{label}: {}", step_text(step)))
}

fn some_of(steps: &[OrderedStep]) -> String {
    match steps {
        [] => "nothing".into(),
        [only] => step_text(only),
        [first, rest @ ..] => format!("{} and {}", step_text(first), counted(rest.len(), "other")),
    }
}
