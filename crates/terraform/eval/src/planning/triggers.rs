//! `replace_triggered_by`.

use std::collections::HashMap;

use trueup_config::{Referent, Trigger};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{DynamicStep, StepKind};
use trueup_model::{Action, InstanceAddress, InstanceKey, Mode, Planned, Planner};
use trueup_value::{Path, Step, Value};

use super::Planning;
use crate::evaluation::{Iteration, ModuleScope, Subject};
use crate::outline::NodeId;

/// What was planned for a block that some trigger names.
pub(super) struct Source {
    planned: HashMap<InstanceKey, Planned>,
    /// One instance that changes, if any does, or else any. It answers for the whole block.
    sample: Option<InstanceKey>,
}

impl Source {
    pub(super) fn new(planned: HashMap<InstanceKey, Planned>) -> Self {
        let sample = planned.iter().max_by_key(|(_, it)| changes(it)).map(|(key, _)| key.clone());
        Self { planned, sample }
    }
}

/// Creating an object does not count.
fn changes(planned: &Planned) -> bool {
    planned.action == Action::Update || planned.action.is_replace()
}

impl Planning {
    pub(super) fn is_triggered(
        &self,
        subject: &Subject,
        scope: &ModuleScope,
    ) -> Result<bool, Diagnostics> {
        for trigger in
            subject.block.replace_triggered_by.iter().filter(|_| self.mode == Mode::Normal)
        {
            if self.fired_by(subject, trigger, scope)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tells the engine what triggers the recorded instances of a block that waits. By the round
    /// that plans them, those changes have been made and would fire nothing.
    pub(super) fn postpone_triggers(&self, planner: &dyn Planner, id: NodeId) {
        let evaluation = &self.evaluation;
        for spot in evaluation.spots(id).iter().filter(|_| self.is_waiting(id)) {
            let Ok(subject) = evaluation.subject(spot) else { continue };
            for trigger in &subject.block.replace_triggered_by {
                let Some(source) = self.source_of(&subject, trigger) else { continue };
                for key in self.recorded_keys(&subject) {
                    let scope =
                        evaluation.scope(&spot.place).with_iteration(Iteration::of_key(key));
                    // The instance may no longer be declared, so a mistake is left to its round.
                    let Ok((named, path)) = target(trigger, &scope) else { continue };
                    let waiting = || {
                        let is_waiting = self.is_waiting(source.spot.node);
                        is_waiting.then(|| source.address(&named.unwrap_or_default()))
                    };
                    let fired = self.fired_by(&subject, trigger, &scope).ok().flatten();
                    if let Some(source) = fired.or_else(waiting) {
                        planner.trigger_later(subject.address(key), source, path);
                    }
                }
            }
        }
    }

    fn source_of(&self, subject: &Subject, trigger: &Trigger) -> Option<Subject<'_>> {
        let (evaluation, place) = (&self.evaluation, &subject.spot.place);
        let named = Referent::Resource(trigger.resource.clone());
        evaluation.subject(&place.spot(evaluation.outline.referent(place.module, &named)?)).ok()
    }

    /// The instance whose planned change fires the trigger, if there is one.
    fn fired_by(
        &self,
        subject: &Subject,
        trigger: &Trigger,
        scope: &ModuleScope,
    ) -> Result<Option<InstanceAddress>, Diagnostics> {
        let (key, path) = target(trigger, scope)?;
        let Some(source) = self.source_of(subject, trigger) else { return Ok(None) };
        let triggers = self.triggers.borrow();
        let planned = (triggers.get(&source.spot))
            .and_then(|all| all.planned.get_key_value(key.as_ref().or(all.sample.as_ref())?));
        let is_removed = || {
            self.recorded_keys(&source).iter().any(|it| key.as_ref().is_none_or(|key| key == it))
        };
        if planned.is_none() && !is_removed() {
            let address = source.address(&key.clone().unwrap_or_default());
            let problem = Diagnostic::error(
                "Invalid replace_triggered_by expression",
                format!("The plan has no instance {address}."),
            );
            return Err(problem
                .at(trigger.span)
                .hint("Name an instance that the configuration declares.")
                .into());
        }
        let differs = |it: &Planned| {
            let (before, after) = (it.prior.at(&path), it.value.at(&path));
            path.0.is_empty() || before != after || !after.is_some_and(|it| it.is_wholly_known())
        };
        Ok(planned.filter(|(_, it)| changes(it) && differs(it)).map(|(key, _)| source.address(key)))
    }
}

/// The instance that a trigger names, if it names one, and the part of it.
fn target(
    trigger: &Trigger,
    scope: &ModuleScope,
) -> Result<(Option<InstanceKey>, Path), Diagnostics> {
    let steps = trigger.steps.iter().map(|step| {
        let index = match step {
            DynamicStep::Index(expr) => expr.evaluate(scope)?,
            DynamicStep::Static(step) => match &step.kind {
                StepKind::Attribute(name) => return Ok(Step::Attribute(name.clone())),
                StepKind::Index(key) => key.to_value(),
            },
        };
        Ok(step_for(&index).ok_or_else(|| {
            let detail = "An index must be a string or a whole number, and be known.";
            let problem = Diagnostic::error("Invalid replace_triggered_by expression", detail);
            problem.at(trigger.span).hint("Use count.index, each.key or a literal.")
        })?)
    });
    let steps = steps.collect::<Result<Vec<Step>, Diagnostics>>()?;
    let key = match steps.first() {
        Some(Step::Index(index)) => Some(InstanceKey::Index(*index)),
        Some(Step::Key(name)) => Some(InstanceKey::Name(name.clone())),
        Some(Step::Attribute(_)) | None => None,
    };
    let path = Path(steps[usize::from(key.is_some())..].to_vec());
    Ok((key, path))
}

fn step_for(index: &Value) -> Option<Step> {
    let name = index.as_str().map(|name| Step::Key(name.into()));
    name.or_else(|| index.as_number()?.to_usize().map(Step::Index))
}
