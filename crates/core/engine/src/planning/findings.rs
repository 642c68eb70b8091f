//! Gathering what rules found about drift, and telling the user what the plan leaves as it is.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::drift::{Finding, FindingKind, Response, Review, ReviewContext};
use trueup_model::plan::Plan;
use trueup_model::provider::StoredAttributes;
use trueup_model::rules::RuleSubject;
use trueup_model::{Action, Desired, Ignored, InstanceAddress, ObjectAddress, Rules};
use trueup_value::{Path, Value, json};

use super::{Entry, Planning};
use crate::instance::Decision;
use crate::subjects::{of_value, without_settings};

impl Planning<'_> {
    /// A plan that holds only what the rules found and suppressed.
    pub(super) fn findings(&self) -> Plan {
        let mut entries = self.entries.borrow_mut();
        let mut plan = Plan::default();
        for entry in entries.values_mut() {
            let remarks = std::mem::take(&mut entry.decision.remarks);
            plan.findings.extend(remarks.finding);
            plan.suppressed.extend(remarks.suppressed);
        }
        if !self.phase.has_failed() {
            let mut review = self.review(&entries, None);
            let known: HashSet<_> = plan.findings.iter().map(|it| &it.address).collect();
            // Without a refresh, an object's list of members is older than the members' own records.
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

    /// Whether what has been planned so far shows that a repair on demand has something to do.
    pub(super) fn shows_need_for_repair(&self, decision: &Decision, desired: &Desired) -> bool {
        let review = self.review(&self.entries.borrow(), Some((decision, desired)));
        let mut offers = review.findings.iter().filter(|it| it.response == Response::Offered);
        decision.remarks.finding.is_none() && offers.any(|it| it.address == desired.address)
    }

    fn review(
        &self,
        entries: &BTreeMap<ObjectAddress, Box<Entry>>,
        newest: Option<(&Decision, &Desired)>,
    ) -> Review {
        let Some(rules) = self.phase.session.rules else { return Review::default() };
        let planned = entries
            .values()
            .map(|entry| (&entry.decision, entry.wanted.as_ref().map(|wanted| &wanted.config)));
        let newest = newest.map(|(decision, desired)| (decision, Some(&desired.inputs.config)));
        let (mut subjects, mut backgrounds) = (Vec::new(), Vec::new());
        for (Decision { change, prior: object, .. }, config) in planned.chain(newest) {
            if rules.reviews(&change.address.instance.resource) {
                let subject = without_settings(change);
                subjects.push(RuleSubject { config: config.unwrap_or(subject.config), ..subject });
                let baseline = object.as_ref().and_then(|it| it.baseline.as_deref());
                backgrounds.push(ReviewContext { ignored: &change.lifecycle.ignored, baseline });
            }
        }
        if subjects.is_empty() {
            return Review::default();
        }
        // What -target leaves out still declares its members, but nothing is reported of it.
        let (state, left_out) = (self.state.borrow(), self.left_out(rules, entries));
        let is_newest = |address: &InstanceAddress| {
            newest.is_some_and(|(it, _)| it.change.address.instance == *address)
        };
        for (address, value) in left_out.iter().filter(|(address, _)| !is_newest(address)) {
            let provider = &state.instances[address].provider;
            subjects.push(of_value(address, provider, Action::NoOp, value, value));
            backgrounds.push(ReviewContext { ignored: &Ignored::All, baseline: None });
        }
        rules.review(&subjects, &backgrounds)
    }

    fn left_out(
        &self,
        rules: &dyn Rules,
        entries: &BTreeMap<ObjectAddress, Box<Entry>>,
    ) -> Vec<(InstanceAddress, Value)> {
        let state = self.state.borrow();
        let missing = state.instances.iter().filter(|(address, _)| {
            address.is_managed()
                && !entries.contains_key(&address.current())
                && rules.reviews(&address.resource)
        });
        let values = missing.filter_map(|(address, instance)| {
            let StoredAttributes::Json(stored) = &instance.current.as_ref()?.stored.attributes
            else {
                return None;
            };
            Some((address.clone(), json::implied(stored.text()).ok()?))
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

    /// A mistyped or outdated address would silently leave its resource in another mode. That
    /// matters only where there is drift.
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

/// A baseline that names a source keeps it until the next upload.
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
