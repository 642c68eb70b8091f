//! Correcting a provider's plan on the advice of rules: repairs go in, and phantom changes out.

use std::collections::BTreeSet;
use std::sync::Arc;

use trueup_model::drift::{
    Baseline, ExistingObject, Finding, Repair, RepairRequest, Response, Suppression, Upload,
};
use trueup_model::plan::{Adjustments, Change};
use trueup_model::provider::ProviderObject;
use trueup_model::state::Object;
use trueup_model::{Action, Desired, Halted, Ignored, Inputs, Reason, Rules};
use trueup_provider_contract::check_compatible;
use trueup_value::{Path, Str, Value};

use super::{Decision, Handle, Proposal, same};

/// What rules made of one object.
#[derive(Default)]
pub(crate) struct Remarks {
    pub(crate) finding: Option<Finding>,
    pub(crate) suppressed: Vec<Suppression>,
}

impl Handle<'_> {
    /// The proposal for an existing object, as rules would have it. A repair that needs a new
    /// object sets the change's reason.
    pub(super) async fn steer(
        &self,
        decision: &mut Decision,
        desired: &Desired,
        mut proposal: Proposal,
    ) -> Result<Proposal, Halted> {
        let Some(rules) = self.phase.session.rules else { return Ok(proposal) };
        let (inputs, ignored) = (&desired.inputs, &desired.lifecycle.ignored);
        let mut baseline = decision.prior.as_ref().and_then(|it| it.baseline.clone());
        let case = self.case(&decision.change.before, inputs, &proposal, ignored);
        let recorded = decision.drift.as_ref().map(|it| &it.before);
        let case = ExistingObject { baseline: baseline.as_deref(), recorded, ..case };
        let seen = rules.examine(&case, self.demand);
        baseline = seen.baseline.map(Arc::new).or(baseline);
        if !seen.adopted.is_empty() {
            self.adopt_inputs(decision, &seen.adopted, &proposal.planned.value)?;
        }
        if !seen.adopted.is_empty() || !seen.withheld.is_empty() {
            decision.change.adjustments.kept.extend(seen.withheld);
            let ignored = decision.change.adjustments.widening(ignored);
            proposal = self.propose(&decision.change.before, inputs, &ignored).await?;
        }
        if let Some(object) = decision.prior.as_mut().filter(|it| it.baseline != baseline) {
            Arc::make_mut(object).baseline = baseline.clone();
        }
        let Decision { change, remarks, .. } = decision;
        *remarks = Remarks { finding: seen.finding, suppressed: seen.adopted };

        // The baseline proves an upload needless only while the object still holds that content.
        let is_written = remarks.finding.as_ref().is_some_and(|it| it.response.writes());
        let baseline = baseline.as_deref().filter(|_| !is_written);
        let ignored = change.adjustments.widening(ignored);
        let case =
            ExistingObject { baseline, ..self.case(&change.before, inputs, &proposal, &ignored) };
        if let Some((calmer, suppressed)) =
            self.without_phantoms(rules, &case, &change.before, inputs, &proposal).await
        {
            change.adjustments.kept.extend(suppressed.iter().map(|it| it.path.clone()));
            remarks.suppressed.extend(suppressed);
            proposal = calmer;
        }
        match seen.repair {
            _ if !proposal.replace_paths.is_empty() => *remarks = Remarks::default(),
            Some(Repair::Replace) => change.reason = Some(Reason::ReplaceByRequest),
            Some(Repair::Update { trigger, results }) => {
                match self.propose_repair(change, desired, trigger, &results).await? {
                    Some(repair) => proposal = repair,
                    None => remarks.finding.iter_mut().for_each(give_up),
                }
            }
            None => {}
        }
        Ok(proposal)
    }

    fn case<'c>(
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

    /// If one is not known yet, all stay empty, so that a later plan still sees an import.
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
        if let Some(object) = decision.prior.as_mut().map(Arc::make_mut) {
            let Object { stored, sensitive, .. } = self.store(before, Arc::default(), false)?;
            (object.stored, object.sensitive) = (stored, sensitive);
        }
        Ok(())
    }

    /// A proposal that changes fewer attributes, if rules and provider agree on one.
    async fn without_phantoms(
        &self,
        rules: &dyn Rules,
        case: &ExistingObject<'_>,
        prior: &ProviderObject,
        inputs: &Inputs,
        first: &Proposal,
    ) -> Option<(Proposal, Vec<Suppression>)> {
        if first.action == Action::NoOp {
            return None;
        }
        let found = rules.equivalences(case);
        let kept = found.inputs.iter().map(|it| it.path.clone()).collect();
        let ignored = Adjustments { kept, ..Adjustments::default() }.widening(case.ignored);
        let second = match found.inputs.is_empty() {
            true => None,
            false => self.silenced().propose(prior, inputs, &ignored).await.ok(),
        };
        let changes = |it: &Proposal| changed_attributes(&prior.value, &it.planned.value);
        let second = second.filter(|it| {
            let (now, before) = (changes(it), changes(first));
            // A replacement is made from the configuration as it is written.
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

    /// `None` if the provider would do nothing, or replace the object.
    async fn propose_repair(
        &self,
        change: &mut Change,
        desired: &Desired,
        trigger: Str,
        results: &[Str],
    ) -> Result<Option<Proposal>, Halted> {
        let adjustments = Adjustments { trigger: Some(trigger), ..change.adjustments.clone() };
        let ignored = adjustments.widening(&desired.lifecycle.ignored);
        let told = as_told(&change.before, &adjustments);
        let mut proposal = self.propose(&told, &desired.inputs, &ignored).await?;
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

    /// Whether an update whose inputs were unknown at plan turns out to be a phantom.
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
        let ignored = change.adjustments.widening(&change.lifecycle.ignored);
        let case = ExistingObject { baseline, ..self.case(before, inputs, proposal, &ignored) };
        let calmer = self.without_phantoms(rules, &case, before, inputs, proposal).await;
        calmer.is_some_and(|(it, _)| it.action == Action::NoOp)
    }

    /// The baseline of a call's result, as rules would keep it. Only the result shows whether a
    /// digest of the uploaded file would reveal more than the object does.
    pub(crate) fn reviewed(&self, baseline: Arc<Baseline>, result: &Value) -> Arc<Baseline> {
        let Some(rules) = self.phase.session.rules.filter(|_| baseline.package.is_some()) else {
            return baseline;
        };
        let case = ExistingObject {
            address: &self.address.instance,
            prior: result,
            recorded: None,
            config: result,
            planned: result,
            ignored: &Ignored::All,
            baseline: Some(&baseline),
        };
        rules.examine(&case, RepairRequest::None).baseline.map_or(baseline, Arc::new)
    }

    /// Asked before the call, so that the package is seen as the provider will read it.
    pub(crate) fn upload(
        &self,
        told: &Value,
        planned: &Value,
        adjustments: &Adjustments,
    ) -> Upload {
        let resource = &self.address.instance.resource;
        match self.phase.session.rules.map(|it| it.upload(resource, told, planned)) {
            Some(Upload::Content(new)) => {
                Upload::Content(Baseline { source: adjustments.source.clone(), ..new })
            }
            other => other.unwrap_or(Upload::Unwatched),
        }
    }
}

fn give_up(finding: &mut Finding) {
    finding.response = Response::Reported;
    finding.detail += " The provider offers no way to write it again in place.";
}

/// The prior object as its provider is told of it. The altered value is never stored.
pub(crate) fn as_told(prior: &ProviderObject, adjustments: &Adjustments) -> ProviderObject {
    let stale = |old: &Value| {
        let text = format!("{} (drifted)", old.as_str().unwrap_or_default());
        Value::string(text).with_marks(old.marks())
    };
    with_trigger(prior.clone(), adjustments, &stale)
}

/// After a failure a provider may hand back what it was told.
pub(crate) fn as_it_was(
    result: ProviderObject,
    prior: &Value,
    adjustments: &Adjustments,
) -> ProviderObject {
    let old = adjustments.trigger.as_ref().and_then(|name| prior.get(name));
    with_trigger(result, adjustments, &|told| old.clone().unwrap_or_else(|| told.clone()))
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

/// The baseline of the object that a call has turned `prior` into.
pub(crate) fn baseline_after(
    upload: Upload,
    old: Option<Arc<Baseline>>,
    prior: &Value,
    result: &Value,
) -> Option<Arc<Baseline>> {
    match upload {
        Upload::Nothing => old,
        // With the rule off, a witness that moves in our own call means that we wrote the content.
        Upload::Unwatched => old.filter(|it| prior.get(&it.attribute) == result.get(&it.attribute)),
        Upload::Content(new) => {
            let witness = result.get(&new.attribute)?.as_str()?.to_owned();
            (!witness.is_empty()).then(|| Arc::new(Baseline { witness, ..new }))
        }
    }
}

/// A change of sensitivity counts.
fn changed_attributes(prior: &Value, planned: &Value) -> BTreeSet<Str> {
    let secrets = |value: &Value| BTreeSet::from_iter(value.sensitive_paths());
    let changed = planned.as_entries().into_iter().flatten().filter(|(name, new)| {
        !prior.get(name).is_some_and(|old| same(&old, new) && secrets(&old) == secrets(new))
    });
    changed.map(|(name, _)| name.clone()).collect()
}
