//! Adjusts a provider's plan on the rules' advice: adds repairs of drift that the provider cannot
//! see, and removes *phantom* changes, which the provider plans though they would change nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use trueup_model::drift::{
    Baseline, ExistingObject, Finding, Repair, RepairRequest, Response, Suppression, Upload,
};
use trueup_model::plan::{Adjustments, Change};
use trueup_model::provider::ProviderObject;
use trueup_model::{Action, Desired, Halted, Ignored, Inputs, Reason, Rules};
use trueup_provider_contract::check_compatible;
use trueup_value::{Path, Str, Value};

use super::decide::DriftNotes;
use super::{Decision, ObjectHandle, Proposal};
use crate::compare::{same, same_sensitivity};

impl ObjectHandle<'_> {
    /// Applies the rules to the provider's first plan for an existing object. The provider plans
    /// again for each of these that applies, which is seldom more than one:
    ///
    /// 1. A rule takes over inputs that an import could not learn, or keeps some at their prior
    ///    values.
    /// 2. A rule finds inputs that mean the same as their prior values, and the provider confirms
    ///    it.
    /// 3. A rule repairs drift with an update. A repair that needs a new object sets the change's
    ///    reason instead.
    pub(super) async fn adjust_plan(
        &self,
        decision: &mut Decision,
        desired: &Desired,
        mut proposal: Proposal,
    ) -> Result<Proposal, Halted> {
        let Some(rules) = self.phase.session.rules else { return Ok(proposal) };
        let (inputs, ignored) = (&desired.inputs, &desired.lifecycle.ignored);
        let mut baseline = decision.prior.as_ref().and_then(|it| it.baseline.clone());
        let existing = self.existing(&decision.change.before, inputs, &proposal, ignored);
        let recorded = decision.drift.as_ref().map(|it| &it.before);
        let existing = ExistingObject { baseline: baseline.as_deref(), recorded, ..existing };
        let examination = rules.examine(&existing, self.repair);
        baseline = examination.baseline.map(Arc::new).or(baseline);
        if !examination.adopted.is_empty() {
            self.adopt_inputs(decision, &examination.adopted, &proposal.planned.value)?;
        }
        if !examination.adopted.is_empty() || !examination.withheld.is_empty() {
            decision.change.adjustments.kept.extend(examination.withheld);
            let ignored = decision.change.adjustments.ignoring(ignored);
            proposal = self.propose(&decision.change.before, inputs, &ignored).await?;
        }
        if let Some(object) = decision.prior.as_mut().filter(|it| it.baseline != baseline) {
            Arc::make_mut(object).baseline = baseline.clone();
        }
        let Decision { change, drift_notes, .. } = decision;
        *drift_notes = DriftNotes { finding: examination.finding, suppressed: examination.adopted };

        // The baseline proves an upload needless only while the object still holds the baseline's
        // content.
        let is_written = drift_notes.finding.as_ref().is_some_and(|it| it.response.writes());
        let baseline = baseline.as_deref().filter(|_| !is_written);
        let ignored = change.adjustments.ignoring(ignored);
        let existing = ExistingObject {
            baseline,
            ..self.existing(&change.before, inputs, &proposal, &ignored)
        };
        if let Some((smaller, suppressed)) =
            self.without_phantoms(rules, &existing, &change.before, inputs, &proposal).await
        {
            change.adjustments.kept.extend(suppressed.iter().map(|it| it.path.clone()));
            drift_notes.suppressed.extend(suppressed);
            proposal = smaller;
        }
        match examination.repair {
            _ if !proposal.replace_paths.is_empty() => *drift_notes = DriftNotes::default(),
            Some(Repair::Replace) => change.reason = Some(Reason::ReplaceByRequest),
            Some(Repair::Update { trigger, results }) => {
                match self.propose_repair(change, desired, trigger, &results).await? {
                    Some(repair) => proposal = repair,
                    None => drift_notes.finding.iter_mut().for_each(report_only),
                }
            }
            None => {}
        }
        Ok(proposal)
    }

    fn existing<'c>(
        &'c self,
        prior: &'c ProviderObject,
        inputs: &'c Inputs,
        proposal: &'c Proposal,
        ignored: &'c Ignored,
    ) -> ExistingObject<'c> {
        let (address, planned) = (&self.address.instance, &proposal.planned.value);
        let (prior, config) = (&prior.value, &inputs.config);
        ExistingObject { address, prior, recorded: None, config, planned, ignored, baseline: None }
    }

    /// Writes into the prior object the configured values of inputs that an import could not learn.
    /// If any of them is not known yet, all are left empty, so that a later plan still recognises
    /// the object as imported.
    fn adopt_inputs(
        &self,
        decision: &mut Decision,
        adopted: &[Suppression],
        planned: &Value,
    ) -> Result<(), Halted> {
        let Change { before, adjustments, .. } = &mut decision.change;
        let paths = adopted.iter().map(|it| &it.path);
        let values = paths.clone().map(|path| planned.at(path).filter(Value::is_wholly_known));
        let Some(values) = values.collect::<Option<Vec<_>>>() else {
            adjustments.kept.extend(paths.cloned());
            return Ok(());
        };
        for (path, value) in paths.zip(values) {
            before.value = before.value.update_at(&path.0, &|_| value.clone());
        }
        if let Some(object) = &mut decision.prior {
            *object = self.encode(before, Some(object))?.into();
        }
        Ok(())
    }

    /// Returns a proposal that changes fewer attributes than `first`, if the rules find equivalent
    /// values and the provider agrees.
    async fn without_phantoms(
        &self,
        rules: &dyn Rules,
        existing: &ExistingObject<'_>,
        prior: &ProviderObject,
        inputs: &Inputs,
        first: &Proposal,
    ) -> Option<(Proposal, Vec<Suppression>)> {
        if first.action == Action::NoOp {
            return None;
        }
        let found = rules.equivalences(existing);
        let kept = found.inputs.iter().map(|it| it.path.clone()).collect();
        let ignored = Adjustments { kept, ..Adjustments::default() }.ignoring(existing.ignored);
        let second = match found.inputs.is_empty() {
            true => None,
            false => self.silenced().propose(prior, inputs, &ignored).await.ok(),
        };
        let changes = |it: &Proposal| changed_attributes(&prior.value, &it.planned.value);
        let second = second.filter(|it| {
            let (now, before) = (changes(it), changes(first));
            // A replacement uses the configuration as it is written, so nothing can be suppressed
            // in one.
            it.replace_paths.is_empty() && now.len() < before.len() && now.is_subset(&before)
        });
        let mut suppressed = if second.is_some() { found.inputs } else { Vec::new() };
        if !found.results.is_empty() {
            let paths = Ignored::Paths(found.results.iter().map(|it| it.path.clone()).collect());
            let planned = &second.as_ref().unwrap_or(first).planned.value;
            let rest =
                trueup_provider_contract::ignore_changes(None, &paths, &prior.value, planned);
            if changed_attributes(&prior.value, &rest).is_empty() {
                suppressed.extend(found.results);
                let (action, planned) = (Action::NoOp, prior.clone());
                return Some((Proposal { action, planned, replace_paths: Vec::new() }, suppressed));
            }
        }
        Some((second?, suppressed))
    }

    /// Plans an update that writes the declared content again, by telling the provider that
    /// `trigger` has a stale value. Returns `None` if the provider would do nothing, or would
    /// replace the object.
    async fn propose_repair(
        &self,
        change: &mut Change,
        desired: &Desired,
        trigger: Str,
        results: &[Str],
    ) -> Result<Option<Proposal>, Halted> {
        let adjustments = Adjustments { trigger: Some(trigger), ..change.adjustments.clone() };
        let ignored = adjustments.ignoring(&desired.lifecycle.ignored);
        let sent = with_stale_trigger(&change.before, &adjustments);
        let mut proposal = self.propose(&sent, &desired.inputs, &ignored).await?;
        if proposal.action != Action::Update || !proposal.replace_paths.is_empty() {
            return Ok(None);
        }
        let is_computed =
            |name: &&Str| desired.inputs.config.get(name).is_some_and(|it| it.is_null());
        for name in results.iter().filter(is_computed) {
            let unknown = |old: &Value| Value::unknown(old.ty()).with_marks(old.marks());
            let planned = &mut proposal.planned.value;
            *planned = planned.update_at(&Path::attribute(name.clone()).0, &unknown);
        }
        change.adjustments = adjustments;
        Ok(Some(proposal))
    }

    /// Whether an update whose inputs were unknown in the plan turns out to be a phantom change.
    pub(crate) async fn is_late_phantom(
        &self,
        change: &Change,
        baseline: Option<&Baseline>,
        inputs: &Inputs,
        proposal: &Proposal,
    ) -> bool {
        let (before, approved) = (&change.before, change.after.value.unmarked_deep());
        let may_stay = change.action == Action::Update
            && change.adjustments.trigger.is_none()
            && check_compatible(&self.schema.block, &approved, &before.value.unmarked_deep())
                .is_empty();
        let Some(rules) = self.phase.session.rules.filter(|_| may_stay) else { return false };
        let ignored = change.ignored();
        let existing =
            ExistingObject { baseline, ..self.existing(before, inputs, proposal, &ignored) };
        let smaller = self.without_phantoms(rules, &existing, before, inputs, proposal).await;
        smaller.is_some_and(|(it, _)| it.action == Action::NoOp)
    }

    /// The baseline of the object that a successful call has turned from `prior` into `result`.
    pub(crate) fn baseline_after(
        &self,
        upload: Upload,
        old: Option<Arc<Baseline>>,
        prior: &Value,
        result: &Value,
    ) -> Option<Arc<Baseline>> {
        let baseline = match upload {
            Upload::Nothing => old?,
            // The rule is off. If the witness changed in this call, the call wrote the content.
            Upload::Unwatched => {
                old.filter(|it| prior.get(&it.attribute) == result.get(&it.attribute))?
            }
            Upload::Content(new) => {
                let witness = result.get(&new.attribute)?.as_str()?.to_owned();
                (!witness.is_empty()).then(|| Arc::new(Baseline { witness, ..new }))?
            }
        };
        // Only the result shows whether a digest of the uploaded file would reveal more than the
        // object itself does, so the rules get to revise the baseline.
        let Some(rules) = self.phase.session.rules.filter(|_| baseline.package.is_some()) else {
            return Some(baseline);
        };
        let existing = ExistingObject {
            address: &self.address.instance,
            prior: result,
            recorded: None,
            config: result,
            planned: result,
            ignored: &Ignored::All,
            baseline: Some(&baseline),
        };
        Some(rules.examine(&existing, RepairRequest::None).baseline.map_or(baseline, Arc::new))
    }

    /// Whether a call will upload content. Ask before the call, so that the rules see the local
    /// file as the provider will read it.
    pub(crate) fn upload(
        &self,
        sent: &Value,
        planned: &Value,
        adjustments: &Adjustments,
    ) -> Upload {
        let resource = &self.address.instance.resource;
        match self.phase.session.rules.map(|it| it.upload(resource, sent, planned)) {
            Some(Upload::Content(new)) => {
                Upload::Content(Baseline { source: adjustments.source.clone(), ..new })
            }
            other => other.unwrap_or(Upload::Unwatched),
        }
    }
}

fn report_only(finding: &mut Finding) {
    finding.response = Response::Reported;
    finding.detail += " The provider offers no way to write it again in place.";
}

/// The prior object to send to the provider. For a repair, the trigger attribute gets a stale
/// value, so that the provider sees a change. That value must never be stored.
pub(crate) fn with_stale_trigger(
    prior: &ProviderObject,
    adjustments: &Adjustments,
) -> ProviderObject {
    let stale = |old: &Value| {
        let text = format!("{} (drifted)", old.as_str().unwrap_or_default());
        Value::string(text).with_marks(old.marks())
    };
    with_trigger(prior.clone(), adjustments, &stale)
}

/// Undoes `with_stale_trigger` in the result of a failed call, in which a provider may return what
/// it was sent.
pub(crate) fn with_real_trigger(
    result: &ProviderObject,
    prior: &Value,
    adjustments: &Adjustments,
) -> ProviderObject {
    let old = adjustments.trigger.as_ref().and_then(|name| prior.get(name));
    with_trigger(result.clone(), adjustments, &|sent| old.clone().unwrap_or_else(|| sent.clone()))
}

fn with_trigger(
    mut object: ProviderObject,
    adjustments: &Adjustments,
    put: &impl Fn(&Value) -> Value,
) -> ProviderObject {
    if let Some(name) = &adjustments.trigger {
        object.value = object.value.update_at(&Path::attribute(name.clone()).0, put);
    }
    object
}

/// The names of the attributes whose values or sensitive marks differ.
fn changed_attributes(prior: &Value, planned: &Value) -> BTreeSet<Str> {
    let changed = planned.as_entries().into_iter().flatten().filter(|(name, new)| {
        !prior.get(name).is_some_and(|old| same(&old, new) && same_sensitivity(&old, new))
    });
    changed.map(|(name, _)| name.clone()).collect()
}
