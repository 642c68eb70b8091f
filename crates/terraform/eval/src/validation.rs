//! The validate phase: finds the errors that do not depend on variables or the state. It evaluates
//! every block once, with unknown inputs, so it also covers blocks that will have no instances.

use std::collections::HashSet;
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::InstanceKey;
use trueup_value::{Path, Type, Value};

use crate::async_evaluator::settings_diagnostics;
use crate::config_graph::{ConfigGraph, NodeId, NodeKind};
use crate::context::CommandContext;
use crate::evaluation::{Evaluation, ModuleAction, ModuleResource, Phase, trigger_condition};
use crate::import_blocks::ImportInModule;
use crate::provider_pool::split_answer;
use crate::{protection, provisioner};

/// The number of blocks that providers are asked to validate at once.
const PARALLEL_CALLS: usize = 16;

/// The blocks that passed trueup's own checks, and that their providers have yet to validate.
pub(crate) struct Validation {
    context: Rc<CommandContext>,
    graph: Rc<ConfigGraph>,
    /// The value of each resource, action and provider block that fits its schema.
    bodies: Vec<(NodeId, Value)>,
}

impl Validation {
    /// Evaluates everything once. No provider is asked to validate anything yet.
    pub(crate) async fn run(context: &Rc<CommandContext>) -> (Self, Diagnostics) {
        let (graph, problems) = context.graph().await;
        let evaluation = Evaluation::new(context, graph, Phase::Validate);
        let (mut problems, mut bodies) = (problems.clone(), Vec::new());
        for node in graph.order.iter().flat_map(|id| evaluation.modules.nodes(*id)) {
            _ = evaluation.evaluate(&node);
            if matches!(graph.nodes[node.id].kind, NodeKind::Provider(_)) {
                _ = evaluation.expansion(&node);
            }
            let body = match &graph.nodes[node.id].kind {
                NodeKind::Provider(it) if it.is_used => {
                    problems.keep(evaluation.provider_settings(&node, &InstanceKey::None)).flatten()
                }
                NodeKind::Import(position) => {
                    let block = ImportInModule::new(&evaluation, &node.module, *position);
                    problems.keep(block.validate());
                    None
                }
                NodeKind::Action(_) => ModuleAction::new(&evaluation, &node)
                    .ok()
                    .and_then(|it| check_action(&it, &mut problems)),
                _ => evaluation.resource(&node).ok().and_then(|it| check(&it, &mut problems)),
            };
            bodies.extend(body.map(|body| (node.id, body)));
        }
        let callers = graph.order.iter().filter(|id| !graph.action_triggers(**id).is_empty());
        for node in callers.flat_map(|id| evaluation.modules.nodes(*id)) {
            evaluation.resource(&node).iter().for_each(|it| check_triggers(it, &mut problems));
        }
        problems.extend(evaluation.take_problems());
        (Self { context: context.clone(), graph: graph.clone(), bodies }, problems.deduplicated())
    }

    /// A plan has providers validate each instance, so afterwards it needs only the blocks that
    /// had none. This frees the values of the blocks that are certain to have an instance.
    pub(crate) fn for_plan(mut self) -> Self {
        if self.context.options.targets.is_empty() && self.context.options.excludes.is_empty() {
            self.bodies.retain(|(id, _)| !self.graph.always_has_object(*id));
        }
        self
    }

    /// Asks the providers to validate the blocks that `include` selects.
    pub(crate) async fn ask_providers(&self, include: impl Fn(NodeId) -> bool) -> Diagnostics {
        // A module that is called more than once has the same blocks each time, so one call will do.
        let (nodes, mut seen) = (&self.graph.nodes, HashSet::new());
        let bodies = self.bodies.iter().filter(|it| include(it.0) && seen.insert(nodes[it.0].span));
        let answers =
            stream::iter(bodies).map(|(id, body)| self.ask(*id, body)).buffered(PARALLEL_CALLS);
        let answers: Vec<_> = answers.collect().await;
        answers.into_iter().flat_map(|answer| answer.unwrap_or_else(Diagnostics::from)).collect()
    }

    /// Fails only if the provider cannot be started.
    async fn ask(&self, id: NodeId, body: &Value) -> Result<Diagnostics, Diagnostic> {
        let providers = &self.context.providers;
        Ok(match &self.graph.nodes[id].kind {
            NodeKind::Provider(node) => {
                let provider = providers.any_of(&node.address.source).await?;
                let answer = provider.validate_settings(body).await;
                settings_diagnostics(&self.graph, &node.address, body, answer)
            }
            NodeKind::Resource(node) => {
                let provider = providers.any_of(&node.provider.address.source).await?;
                let resource = &node.address.resource;
                let answer = provider.validate(resource.mode, &resource.type_name, body).await;
                let locate = |path: &Path| Some(node.bound.as_ref()?.body.locate(path));
                // What trueup lacks is refused for each instance that a plan needs, and not here.
                let problems = split_answer(answer, &node.address, &[body], locate).1;
                problems.into_iter().filter(|it| !it.is_unsupported()).collect()
            }
            NodeKind::Action(node) => {
                let provider = providers.any_of(&node.provider.address.source).await?;
                let action = &node.address.resource;
                let answer = provider.validate(action.mode, &action.type_name, body).await;
                let locate = |path: &Path| Some(node.bound.as_ref()?.body.locate(path));
                split_answer(answer, &node.address, &[body], locate).1
            }
            _ => Diagnostics::new(),
        })
    }
}

/// Evaluates every part of a resource block, and returns its configuration if that has no errors.
fn check(resource: &ModuleResource, problems: &mut Diagnostics) -> Option<Value> {
    let (key, mut found) = (InstanceKey::None, resource.bound.schema_errors.clone());
    let (scope, object) = (resource.scope(&key), resource.unknown());
    let config = resource.inputs(&scope, &mut found).config;
    let is_valid = !found.has_errors();
    problems.extend(found);
    problems.keep(resource.provider(&scope));
    problems.keep(
        resource
            .block
            .prevent_destroy
            .as_ref()
            .map(|it| protection::evaluate(it, &scope))
            .transpose(),
    );
    problems.keep(resource.check_preconditions(&key, &scope));
    problems.keep(resource.check_postconditions(&key, &Value::unknown(Type::Dynamic)));
    for block in &resource.block.provisioners {
        problems.extend(provisioner::validate(block, &resource.self_scope(&key, &object)));
    }
    is_valid.then_some(config)
}

/// Evaluates an action block for any caller, and returns its arguments if they have no errors.
fn check_action(action: &ModuleAction, problems: &mut Diagnostics) -> Option<Value> {
    problems.keep(action.provider(&InstanceKey::None));
    problems.keep(action.arguments(&InstanceKey::None, &Value::unknown(Type::Dynamic)))
}

/// Evaluates a resource's `action_trigger` blocks, and with this caller the actions that read one.
fn check_triggers(resource: &ModuleResource, problems: &mut Diagnostics) {
    let (evaluation, module) = (resource.evaluation, &resource.node.module);
    for trigger in &resource.block.action_triggers {
        let (key, object) = (InstanceKey::None, resource.unknown());
        let scope = resource.self_scope(&key, &object);
        problems.keep(trigger_condition(trigger, &scope));
        for reference in &trigger.actions {
            let id = evaluation.graph.find_action(module.id, &reference.action);
            let Some(Ok(action)) = id.map(|id| ModuleAction::new(evaluation, &module.node(id)))
            else {
                continue;
            };
            problems.keep(action.key_in(reference, &scope));
            if action.info.reads_caller {
                problems.keep(action.arguments(&key, &object));
            }
        }
    }
}
