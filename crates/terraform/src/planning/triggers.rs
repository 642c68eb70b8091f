//! `replace_triggered_by`.

use trueup_config::{Referent, Trigger};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{DynamicStep, StepKind};
use trueup_model::{Action, InstanceKey, Mode, Planned};
use trueup_value::{Path, Step, Value};

use super::Planning;
use crate::evaluation::{ModuleScope, Subject};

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
        let planned = triggers.get(&source.spot);
        let changes: Vec<&Planned> = match &key {
            Some(key) => planned.and_then(|all| all.get(key)).into_iter().collect(),
            None => planned.into_iter().flat_map(|all| all.values()).collect(),
        };
        let is_removed = || {
            self.recorded_keys(&source).iter().any(|it| key.as_ref().is_none_or(|key| key == it))
        };
        if changes.is_empty() && !is_removed() {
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
        Ok(changes
            .into_iter()
            .any(|it| (it.action == Action::Update || it.action.is_replace()) && differs(it)))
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
