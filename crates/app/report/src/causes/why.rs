//! The report of `trueup why`: the chain of causes behind the changes to a target.

use std::collections::HashSet;

use trueup_model::cause::{Cause, CauseKind};
use trueup_model::plan::{Change, Plan};
use trueup_model::{Action, ObjectAddress, Target};

use super::FORMAT_VERSION;
use super::json::explanation_json;
use super::words::{at, full_phrase, hint};
use crate::escape::one_line;
use crate::events::action_phrase;
use crate::json::{self, array, object, string};
use crate::style::Color;

pub struct Why<'a> {
    plan: &'a Plan,
    target: &'a Target,
    /// The objects that the target covers, whether or not they change.
    named: Vec<&'a Change>,
}

impl<'a> Why<'a> {
    /// Returns `None` if nothing in the plan matches `target`.
    pub fn new(plan: &'a Plan, target: &'a Target) -> Option<Self> {
        let named =
            plan.changes.iter().filter(|it| target.contains(&it.address.instance)).collect();
        let why = Self { plan, target, named };
        (!why.named.is_empty() || why.waits().next().is_some()).then_some(why)
    }

    pub fn text(&self, color: Color) -> String {
        let chain = chain(self.plan, self.changed());
        let mut blocks: Vec<String> =
            chain.iter().map(|it| link_text(self.plan, it, color)).collect();
        let waits = self.waits().map(|it| {
            format!("{} waits for a later round of planning: {}.", it.subject, it.reason)
        });
        blocks.extend(waits.map(|it| format!("{}\n", one_line(it))));
        if blocks.is_empty() {
            blocks.push(format!("The plan does not change {}.\n", one_line(self.target)));
        }
        let is_named = |address| self.target.contains(address);
        let suppressed = self.plan.suppressed.iter().filter(|it| is_named(&it.address));
        let suppressed = suppressed.map(|it| {
            format!("{}.{} is suppressed by {}: {}", it.address, it.path, it.rule, it.reason)
        });
        let findings = self.plan.findings.iter().filter(|it| is_named(&it.address));
        let findings = findings.map(|it| format!("{} ({}): {}", it.address, it.rule, it.detail));
        blocks.extend(suppressed.chain(findings).map(|it| format!("{}\n", one_line(it))));
        blocks.join("\n")
    }

    pub fn json(&self) -> String {
        let chain = chain(self.plan, self.changed());
        let waits =
            self.waits().map(|it| object().text("subject", &it.subject).text("reason", &it.reason));
        let members = object()
            .text("format_version", FORMAT_VERSION)
            .text("target", self.target)
            .raw("changed", array(self.changed().map(|it| string(&it.instance))))
            .raw("chain", array(chain.iter().map(|it| explanation_json(self.plan, it))))
            .raw("waiting", array(waits));
        json::document(members)
    }

    fn changed(&self) -> impl DoubleEndedIterator<Item = &ObjectAddress> {
        let changed = self.named.iter().filter(|it| it.is_notable() || it.action == Action::Read);
        changed.map(|it| &it.address)
    }

    /// The parts of the target that wait for a later round. They are listed without instance keys,
    /// and one may be a module that contains the target.
    fn waits(&self) -> impl Iterator<Item = &trueup_model::Waiting> {
        let module = self.target.module.path().to_string();
        let resource = self.target.resource.as_ref().map(|(resource, _)| resource.to_string());
        let names: Vec<String> =
            [module].into_iter().filter(|it| !it.is_empty()).chain(resource).collect();
        let block = names.join(".");
        let is_within = |inner: &str, outer: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let waiting = self.plan.waiting.iter();
        waiting.filter(move |it| is_within(&it.subject, &block) || is_within(&block, &it.subject))
    }
}

/// Lists each of `starts`, followed by the changes that caused it, depth first and without repeats.
pub(super) fn chain<'a>(
    plan: &Plan,
    starts: impl DoubleEndedIterator<Item = &'a ObjectAddress>,
) -> Vec<ObjectAddress> {
    let mut pending: Vec<ObjectAddress> = starts.rev().cloned().collect();
    let (mut seen, mut chain) = (HashSet::new(), Vec::new());
    while let Some(address) = pending.pop() {
        if !plan.causes_of(&address).is_empty() && seen.insert(address.clone()) {
            pending.extend(upstream_of(plan, &address).rev());
            chain.push(address);
        }
    }
    chain
}

/// The objects that caused the change at `address`. A second owner of a setting is left out: the
/// cause names it, but the change does not follow from it.
pub(super) fn upstream_of(
    plan: &Plan,
    address: &ObjectAddress,
) -> impl DoubleEndedIterator<Item = ObjectAddress> {
    let causes = plan.causes_of(address).iter().filter(|it| it.kind != CauseKind::Contested);
    causes.flat_map(|it| &it.upstream).map(|it| it.address.current())
}

pub(super) fn link_text(plan: &Plan, address: &ObjectAddress, color: Color) -> String {
    let change = plan.change(address);
    let phrase = match change.map_or(Action::NoOp, |it| it.action) {
        Action::NoOp if !address.instance.is_managed() => "has a new result",
        Action::NoOp if change.is_some_and(Change::is_notable) => "changes only in the state",
        Action::NoOp => "has changed already",
        action => action_phrase(action),
    };
    let (mut out, mut hints) =
        (format!("{} {phrase}:\n", color.bold(one_line(address))), Vec::new());
    let is_contested = plan.causes_of(address).iter().any(|it| it.kind == CauseKind::Contested);
    for cause in plan.causes_of(address) {
        out += &cause_text(cause);
        // If a setting has two owners, that explains the other causes too, and their hints would
        // mislead.
        let is_relevant = cause.kind == CauseKind::Contested || !is_contested;
        hints.extend(hint(cause).filter(|it| is_relevant && !hints.contains(it)));
    }
    out.extend(hints.iter().map(|hint| format!("  Hint: {hint}\n")));
    out
}

fn cause_text(cause: &Cause) -> String {
    let mut out = format!("  - {}\n", one_line(full_phrase(cause)));
    let is_about_value =
        matches!(cause.kind, CauseKind::Edit | CauseKind::Upstream | CauseKind::Volatile);
    for waypoint in cause.trail.iter().filter(|_| is_about_value) {
        let line = format!("through {}{}", waypoint.name, at(waypoint.location.as_ref()));
        out += &format!("      {}\n", one_line(line));
    }
    out
}
