//! `replace_triggered_by`.

use std::collections::HashMap;

use trueup_config::{Referent, Trigger};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{DynamicStep, StepKind};
use trueup_model::{Action, InstanceKey, Mode, Planned};
use trueup_value::{Path, Step, Value};

use super::Planning;
use crate::evaluation::{ModuleScope, Subject};

/// What was planned for a block that some trigger names.
pub(super) struct Source {
    planned: HashMap<InstanceKey, Planned>,
    /// One instance that changes, if any does, or else any. It answers for the whole block.
    sample: Option<Planned>,
}

impl Source {
    pub(super) fn new(planned: HashMap<InstanceKey, Planned>) -> Self {
        let sample = planned.values().max_by_key(|it| changes(it)).cloned();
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
            if self.fires(subject, trigger, scope)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn fires(
        &self,
        subject: &Subject,
        trigger: &Trigger,
        scope: &ModuleScope,
    ) -> Result<bool, Diagnostics> {
        let (key, path) = target(trigger, scope)?;
        let (evaluation, place) = (&self.evaluation, &subject.spot.place);
        let source = evaluation
            .outline
            .referent(place.module, &Referent::Resource(trigger.resource.clone()));
        let Some(source) = source.and_then(|node| evaluation.subject(&place.spot(node)).ok())
        else {
            return Ok(false);
        };
        let triggers = self.triggers.borrow();
        let planned = triggers.get(&source.spot).and_then(|all| match &key {
            Some(key) => all.planned.get(key),
            None => all.sample.as_ref(),
        });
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
        Ok(planned.is_some_and(|it| changes(it) && differs(it)))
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
