//! Decides which instances `replace_triggered_by` replaces.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use trueup_config::{Referent, Trigger};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{DynamicStep, StepKind};
use trueup_model::{Action, InstanceAddress, InstanceKey, Planned, Planner};
use trueup_value::{Path, Step, Value};

use super::later_round::LaterRound;
use super::prior_instances::PriorInstances;
use crate::evaluation::{Iteration, ModuleResource, ModuleScope, NodeInstance};

pub(super) struct ReplaceTriggers {
    prior: Rc<PriorInstances>,
    /// The planned changes of each block that some `replace_triggered_by` names.
    sources: RefCell<HashMap<NodeInstance, SourceChanges>>,
}

struct SourceChanges {
    planned: HashMap<InstanceKey, Planned>,
    /// The instances that are no longer declared, and that the plan deletes.
    lost: HashSet<InstanceKey>,
    /// The instance to look at for a trigger that names the whole block. It is one that is updated
    /// or replaced, if there is any. Choosing it once keeps the cost linear.
    representative: Option<InstanceKey>,
}

/// Updates and replacements fire triggers, but creating an object does not.
fn fires(planned: &Planned) -> bool {
    planned.action == Action::Update || planned.action.is_replace()
}

impl ReplaceTriggers {
    pub(super) fn new(prior: Rc<PriorInstances>) -> Self {
        Self { prior, sources: RefCell::default() }
    }

    /// Keeps the planned changes of a block that some trigger names.
    pub(super) fn add_source(
        &self,
        block: &NodeInstance,
        planned: HashMap<InstanceKey, Planned>,
        lost: HashSet<InstanceKey>,
    ) {
        let representative = planned.iter().max_by_key(|it| fires(it.1)).map(|it| it.0.clone());
        self.sources
            .borrow_mut()
            .insert(block.clone(), SourceChanges { planned, lost, representative });
    }

    /// Whether any trigger fires for the instance of `resource` that `scope` belongs to.
    pub(super) fn any_fires(
        &self,
        resource: &ModuleResource,
        scope: &ModuleScope,
    ) -> Result<bool, Diagnostics> {
        for trigger in &resource.block.replace_triggered_by {
            let (key, path) = evaluate_target(trigger, scope)?;
            if let Some(source) = source_of(resource, trigger)
                && self.fired_by(&source, key.as_ref(), &path, trigger)?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tells the engine which changes trigger the prior instances of a postponed block. By the
    /// round that plans the block, those changes will have been applied and could fire nothing.
    pub(super) fn carry_over(
        &self,
        planner: &dyn Planner,
        resource: &ModuleResource,
        later: &LaterRound,
    ) {
        let module = &resource.node.module;
        for trigger in &resource.block.replace_triggered_by {
            let Some(source) = source_of(resource, trigger) else { continue };
            for own in self.prior.keys(&resource.info.address, &module.address) {
                let scope =
                    resource.evaluation.scope(module).with_iteration(Iteration::of_key(own));
                // The instance may no longer be declared, so errors are left to the later round.
                let Ok((key, path)) = evaluate_target(trigger, &scope) else { continue };
                let fired = self.fired_by(&source, key.as_ref(), &path, trigger).ok().flatten();
                let postponed = later.contains(source.node.id).then(|| key.unwrap_or_default());
                if let Some(source) = fired.or(postponed.map(|key| source.address(&key))) {
                    planner.trigger_later(resource.address(own), source, path);
                }
            }
        }
    }

    /// Returns the instance of `source` whose planned change at `path` fires the trigger, if any.
    fn fired_by(
        &self,
        source: &ModuleResource,
        key: Option<&InstanceKey>,
        path: &Path,
        trigger: &Trigger,
    ) -> Result<Option<InstanceAddress>, Diagnostic> {
        let sources = self.sources.borrow();
        let planned = (sources.get(&source.node))
            .and_then(|it| it.planned.get_key_value(key.or(it.representative.as_ref())?));
        let is_lost =
            |it: &SourceChanges| key.map_or(!it.lost.is_empty(), |key| it.lost.contains(key));
        if planned.is_none() && !sources.get(&source.node).is_some_and(is_lost) {
            let address = source.address(key.unwrap_or(&InstanceKey::None));
            let detail = format!("The plan has no instance {address}.");
            return Err(Diagnostic::error("Invalid replace_triggered_by expression", detail)
                .at(trigger.span)
                .hint("Name an instance that the configuration declares, and that -target and -exclude leave in."));
        }
        let differs = |it: &Planned| {
            let (before, after) = (it.prior.at(path), it.value.at(path));
            path.0.is_empty() || before != after || !after.is_some_and(|it| it.is_wholly_known())
        };
        Ok(planned.filter(|(_, it)| fires(it) && differs(it)).map(|(key, _)| source.address(key)))
    }
}

/// The block that a trigger of `resource` names, which is in the same module instance.
fn source_of<'a>(resource: &ModuleResource<'a>, trigger: &Trigger) -> Option<ModuleResource<'a>> {
    let (evaluation, module) = (resource.evaluation, &resource.node.module);
    let id = evaluation.graph.referent(module.id, &Referent::Resource(trigger.resource.clone()))?;
    evaluation.resource(&module.node(id)).ok()
}

/// Evaluates a trigger's steps into an instance key, if it has one, and an attribute path.
fn evaluate_target(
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
        // Only an instance has attributes, so this names the one without a key.
        Some(Step::Attribute(_)) => return Ok((Some(InstanceKey::None), Path(steps))),
        None => None,
    };
    let path = Path(steps[usize::from(key.is_some())..].to_vec());
    Ok((key, path))
}

fn step_for(index: &Value) -> Option<Step> {
    let name = index.as_str().map(|name| Step::Key(name.into()));
    name.or_else(|| index.as_number()?.to_usize().map(Step::Index))
}
