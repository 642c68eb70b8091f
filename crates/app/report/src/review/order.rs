//! The sections that show how rules made the order differ from OpenTofu's.

use std::collections::BTreeSet;

use trueup_diagnostic::counted;
use trueup_model::plan::{Cut, Dropped, Inferred, OrderChanges, OrderedStep, Widened};
use trueup_model::rules::Purpose;

use super::{Entry, Part, Section};
use crate::events::duration_text;
use crate::order_text::{
    CREATED_FIRST, CUT, DROPPED, Topic, interim_text, remaining_risk, step_text, triggers,
};

const WIDENED: Topic = (
    "Widen, switch, narrow",
    "These gain some permissions and lose others, so each is written twice: first to allow \
     both, and then to the planned document once its users have switched.",
);

/// Each rule that inferred order, with its reason. The first sections of the Order part are for
/// these rules, in this order.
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
    let topic = |(title, about): Topic, entries: Vec<Entry>| {
        Section::new(Part::Order, title, &about.replace('\n', " "), entries)
    };
    let others = [
        topic(DROPPED, order.dropped.iter().map(|it| dropped(it, order)).collect()),
        topic(WIDENED, order.widened.iter().map(widened).collect()),
        topic(CREATED_FIRST, created_first.collect()),
        topic(CUT, order.cuts.iter().map(cut).collect()),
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
        notes.extend(triggers(it).into_iter().flat_map(|(title, steps)| side(title, steps)));
        notes.push(remaining_risk(it).into());
    }
    let brief = format!("does not wait for {}", some_of(&it.prerequisites));
    Entry::new("dropped", step_text(&it.consumer), &brief, notes)
}

fn widened(it: &Widened) -> Entry {
    let widen = format!("Widen {} to allow both the old and the new permissions:", it.attribute);
    let interim = interim_text(it).lines().map(String::from);
    let narrow = format!("Narrow {} to the planned document", it.attribute);
    let notes = [widen].into_iter().chain(interim).chain(side("Switch", &it.switched));
    Entry::new("widened", &it.address, &it.rule, notes.chain([narrow]))
}

fn cut(it: &Cut) -> Entry {
    let targets: Vec<_> = it.targets.iter().map(|(step, _)| step.clone()).collect();
    let notes = it.targets.iter().map(|(step, why)| format!("{}: {why}", step_text(step)));
    let notes = notes.chain(it.has_more.then(|| "and more".into()));
    let brief = format!("does not wait for {}", some_of(&targets));
    Entry::new("cut", step_text(&it.reader), &brief, notes)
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
