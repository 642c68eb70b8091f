//! Collects the drift that rules have found, and warns of the drift that the plan does not repair.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::drift::{Finding, FindingKind, Response, Review, ReviewContext};
use trueup_model::plan::Plan;
use trueup_model::rules::RuleSubject;
use trueup_model::{Action, Desired, Ignored, InstanceAddress, ObjectAddress, Rules};
use trueup_value::{Path, Value, json};

use super::PlanningPass;
use crate::instance::Decision;
use crate::plan_entry::PlanEntry;
use crate::subjects::{of_value, without_settings};

impl PlanningPass<'_> {
    /// Returns a plan that holds only the rules' findings and suppressed changes.
    pub(super) fn findings(&self) -> Plan {
        let mut entries = self.entries.borrow_mut();
        let mut plan = Plan::default();
        for entry in entries.values_mut() {
            let drift_notes = std::mem::take(&mut entry.decision.drift_notes);
            plan.findings.extend(drift_notes.finding);
            plan.suppressed.extend(drift_notes.suppressed);
        }
        if !self.phase.has_failed() {
            let mut review = self.review(&entries, None);
            let known: HashSet<_> = plan.findings.iter().map(|it| &it.address).collect();
            // Without a refresh, an object's list of members may be older than the members' own
            // state, so additions cannot be trusted.
            review.findings.retain(|it| match it.kind {
                FindingKind::Addition => self.options.refresh,
                _ => !known.contains(&it.address),
            });
            plan.findings.extend(review.findings);
            plan.findings.sort_by(|a, b| a.address.cmp(&b.address));
            plan.unobserved = review.unobserved;
            for (address, version) in review.sources {
                let entry = entries.get_mut(&address.current());
                entry.into_iter().for_each(|it| note_source(&mut it.decision, &version));
            }
            self.warn_of_findings(&plan.findings);
            self.warn_of_unused_modes(&plan.findings);
        }
        plan
    }

    /// Whether the objects that have been planned so far show that an object named by `-repair` has
    /// drifted, though the object alone does not.
    pub(super) fn shows_need_for_repair(&self, decision: &Decision, desired: &Desired) -> bool {
        let review = self.review(&self.entries.borrow(), Some((decision, desired)));
        let mut offers = review.findings.iter().filter(|it| it.response == Response::Offered);
        decision.drift_notes.finding.is_none() && offers.any(|it| it.address == desired.address)
    }

    /// Asks the rules about drift that shows only when several objects are compared. `newest` is an
    /// object that has been planned, but is not among `entries` yet.
    fn review(
        &self,
        entries: &BTreeMap<ObjectAddress, Box<PlanEntry>>,
        newest: Option<(&Decision, &Desired)>,
    ) -> Review {
        let Some(rules) = self.phase.session.rules else { return Review::default() };
        let planned = entries.values().map(|entry| {
            (&entry.decision, entry.declaration.as_ref().map(|declaration| &declaration.config))
        });
        let newest = newest.map(|(decision, desired)| (decision, Some(&desired.inputs.config)));
        let (mut subjects, mut contexts) = (Vec::new(), Vec::new());
        for (Decision { change, prior: object, .. }, config) in planned.chain(newest) {
            if rules.reviews(&change.address.instance.resource) {
                let subject = without_settings(change);
                subjects.push(RuleSubject { config: config.unwrap_or(subject.config), ..subject });
                let baseline = object.as_ref().and_then(|it| it.baseline.as_deref());
                contexts.push(ReviewContext { ignored: &change.lifecycle.ignored, baseline });
            }
        }
        if subjects.is_empty() {
            return Review::default();
        }
        // An object that `-target` leaves out still counts as declared, but its own drift is not
        // reported.
        let (state, left_out) = (self.state.borrow(), self.left_out(rules, entries));
        let is_newest = |address: &InstanceAddress| {
            newest.is_some_and(|(it, _)| it.change.address.instance == *address)
        };
        for (address, value) in left_out.iter().filter(|(address, _)| !is_newest(address)) {
            let provider = &state.instances[address].provider;
            subjects.push(of_value(address, provider, Action::NoOp, value, value));
            contexts.push(ReviewContext { ignored: &Ignored::All, baseline: None });
        }
        rules.review(&subjects, &contexts)
    }

    /// The values in the state of the objects that the rules review, and that this plan does not
    /// cover.
    fn left_out(
        &self,
        rules: &dyn Rules,
        entries: &BTreeMap<ObjectAddress, Box<PlanEntry>>,
    ) -> Vec<(InstanceAddress, Value)> {
        let state = self.state.borrow();
        let missing = state.instances.iter().filter(|(address, _)| {
            address.is_managed()
                && !entries.contains_key(&address.current())
                && rules.reviews(&address.resource)
        });
        let values = missing.filter_map(|(address, instance)| {
            let stored = instance.current.as_ref()?.stored.json()?;
            Some((address.clone(), json::implied(stored).ok()?))
        });
        values.collect()
    }

    fn warn_of_findings(&self, findings: &[Finding]) {
        let locate = |address| self.phase.session.program.locate(address, &Path::root());
        let is_left = |it: &&Finding| !it.response.writes();
        for finding in findings.iter().filter(is_left) {
            self.phase.warn(warning(finding).at(locate(&finding.address)).about(&finding.address));
        }
        let written = findings.iter().filter(|it| !is_left(it)).map(|it| &it.address);
        let written: HashSet<_> = written.collect();
        for address in self.options.repair.iter().filter(|it| !written.contains(it)) {
            let finding = findings.iter().find(|it| it.address == *address);
            let (why, hint) = match finding {
                _ if self.phase.session.rules.is_none() => {
                    ("repairs come from rules, which are off", "Leave out -rules=off.")
                }
                _ if !self.announced.borrow().contains(address) => (
                    "the plan has no such instance",
                    "Check the address, and its key, against `trueup state list`.",
                ),
                Some(it) if it.response == Response::Offered => (
                    "it was planned before its source",
                    "Refer to the source from this resource, or add depends_on.",
                ),
                Some(_) => ("what was found can only be reported", "See the other warning on it."),
                None => (
                    "no drift was found that a rule may repair",
                    "Content under ignore_changes is never repaired. To make the object anew, use -replace.",
                ),
            };
            let detail = format!("-repair does nothing for {address}: {why}.");
            let warning = Diagnostic::warning("Nothing to repair", detail).hint(hint);
            self.phase.warn(warning.at(finding.and_then(|_| locate(address))));
        }
    }

    /// Warns of a drift mode that is set for an address with no instances, since a mistyped or
    /// outdated address would silently leave its resource in another mode. That matters only if
    /// there is drift.
    fn warn_of_unused_modes(&self, findings: &[Finding]) {
        let Some(rules) = self.phase.session.rules.filter(|_| !findings.is_empty()) else { return };
        let (state, announced) = (self.state.borrow(), self.announced.borrow());
        for target in rules.addresses_with_drift_mode() {
            if !announced.iter().chain(state.instances.keys()).any(|it| target.contains(it)) {
                let detail = format!("A drift mode is set for {target}, which has no instances.");
                let hint = "Check the address against `trueup state list`. A module with count or for_each needs its key before the name of a resource.";
                self.phase.warn(Diagnostic::warning("Drift mode is not used", detail).hint(hint));
            }
        }
    }
}

/// Notes the version of the remote source that an object's content comes from. A baseline that
/// already names a version keeps it until the next upload.
fn note_source(decision: &mut Decision, version: &str) {
    decision.change.adjustments.source = Some(version.into());
    let baseline = decision.prior.as_mut().and_then(|it| Arc::make_mut(it).baseline.as_mut());
    if let Some(baseline) = baseline.filter(|_| decision.change.action == Action::NoOp) {
        Arc::make_mut(baseline).source.get_or_insert_with(|| version.into());
    }
}

fn warning(finding: &Finding) -> Diagnostic {
    const IF_NOT_OWNED: &str =
        "If something else owns the content, add the arguments that declare it to ignore_changes.";
    let summary = match finding.kind {
        FindingKind::Edited => "Content changed outside of trueup",
        FindingKind::PackageChanged => "Changed file is not uploaded",
        FindingKind::Unverified => "Live content may not be the declared content",
        FindingKind::SourceMoved => "Source has changed since it was deployed",
        FindingKind::Addition => "Addition made outside of this configuration",
    };
    let address = finding.address.to_string().replace('\'', r"'\''");
    let quote = if address.contains('[') { "'" } else { "" };
    let hint = match (finding.kind, finding.response) {
        (FindingKind::Addition, _) => {
            format!("Import it, remove it, or add {} to ignore_changes.", finding.attribute)
        }
        (FindingKind::Edited | FindingKind::PackageChanged, Response::Offered) => format!(
            "To write the declared content, pass -repair={quote}{address}{quote}, or set its drift mode to \"repair\" in trueup.toml. {IF_NOT_OWNED}"
        ),
        (_, Response::Offered) => format!(
            "To write the declared content, pass -repair={quote}{address}{quote}. {IF_NOT_OWNED}"
        ),
        _ => "Once that is put right, plan again.".into(),
    };
    let Finding { address, detail, rule, .. } = finding;
    let detail = format!("{address}: {detail} This plan leaves it as it is (rule {rule}).");
    Diagnostic::warning(summary, detail).hint(hint)
}
