//! The apply phase, in which the engine leads. It asks for an instance's inputs just before it
//! calls the provider, and only then are the values that those need evaluated.

mod failures;
mod invocations;

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;
use tokio::sync::OnceCell;
use trueup_config::ModuleId;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::invocation::Invocation;
use trueup_model::plan::Plan;
use trueup_model::{
    Action, ApplyResults, CheckStatus, Halted, Inputs, InstanceAddress, InstanceStatus, Mode,
    ObjectAddress, ProgramOutcome, ProgramRun, Provider, ProviderAddress,
};
use trueup_value::Value;

use crate::async_evaluator::AsyncEvaluator;
use crate::config_graph::NodeId;
use crate::context::CommandContext;
use crate::evaluation::{Evaluation, ModuleResource, NodeInstance, Phase, program_outcome};
use crate::provisioner::{OnDestroy, provision};
use crate::selection::Selection;

pub(crate) struct Applying {
    context: Rc<CommandContext>,
    mode: Mode,
    results: Rc<ApplyResults>,
    /// Made on first use, because building the config graph is asynchronous.
    evaluator: OnceCell<AsyncEvaluator>,
    /// Finished instances whose conditions were still unknown, because they read something that
    /// had not been applied yet. They are checked again at the end.
    unchecked: RefCell<Vec<(InstanceAddress, Action, Value)>>,
    /// Indexed by node: whether it waits for a step that failed. It is empty if none did.
    held_back: RefCell<Vec<bool>>,
}

/// The engine takes an error with no diagnostics to mean that its cause is reported elsewhere. The
/// evaluation keeps that cause until the end of the phase.
pub(crate) fn already_reported(_: Halted) -> Diagnostics {
    Diagnostics::new()
}

impl Applying {
    pub(crate) fn new(context: Rc<CommandContext>, mode: Mode, results: Rc<ApplyResults>) -> Self {
        let (evaluator, unchecked, held_back) = Default::default();
        Self { context, mode, results, evaluator, unchecked, held_back }
    }

    pub(crate) async fn evaluator(&self) -> &AsyncEvaluator {
        let create = async || {
            let (graph, problems) = self.context.graph().await;
            let phase = Phase::Apply(self.mode, self.results.clone());
            let evaluation = Evaluation::new(&self.context, graph, phase);
            // The warnings are left out, because the plan has shown them.
            _ = evaluation.report(problems.iter().filter(|it| it.is_error()).cloned().collect());
            AsyncEvaluator::new(evaluation)
        };
        self.evaluator.get_or_init(create).await
    }

    async fn resource(&self, address: &InstanceAddress) -> Result<ModuleResource<'_>, Halted> {
        self.evaluator().await.evaluation.resource(&self.block(address).await?)
    }

    /// Finds the block of a planned instance, and evaluates everything that the block depends on.
    async fn block(&self, address: &InstanceAddress) -> Result<NodeInstance, Halted> {
        let evaluator @ AsyncEvaluator { evaluation, .. } = self.evaluator().await;
        let undeclared = || {
            let detail =
                format!("{address} was planned, but the configuration no longer declares it.");
            let hint = "A file that count or for_each reads may have changed. Plan again.";
            evaluation.halt(Diagnostic::error("Instance is no longer declared", detail).hint(hint))
        };
        let id = evaluation.graph.find(&address.block()).ok_or_else(undeclared)?;
        let node = evaluator.module(&address.module).await?.ok_or_else(undeclared)?.node(id);
        evaluator.evaluate_dependencies(&node).await?;
        if !evaluation.expansion(&node)?.contains(&address.key) {
            return Err(undeclared());
        }
        Ok(node)
    }

    /// Checks the conditions of a finished instance, and returns false if some are still unknown.
    async fn check_conditions(
        &self,
        address: &InstanceAddress,
        action: Action,
        value: &Value,
    ) -> Result<bool, Diagnostics> {
        let (Ok(resource), key) = (self.resource(address).await, &address.key) else {
            return Ok(true);
        };
        // The preconditions of an instance that changed were checked when its inputs were asked for.
        let before = match action {
            Action::NoOp => resource.check_preconditions(key, &resource.scope(key))?,
            _ => CheckStatus::Pass,
        };
        Ok(![before, resource.check_postconditions(key, value)?].contains(&CheckStatus::Unknown))
    }

    /// Evaluates the nodes that no instance needed, so that every output and condition is covered.
    async fn evaluate_remaining(&self, evaluator: &AsyncEvaluator, selection: &Selection) {
        let evaluation @ Evaluation { graph, modules, conditions, .. } = &evaluator.evaluation;
        for (address, action, value) in self.unchecked.take() {
            let result = self.check_conditions(&address, action, &value).await;
            _ = result.map_err(|problems| evaluation.halt(problems));
        }
        let held_back = self.held_back.take();
        let is_due = |id: &&NodeId| selection.covers(**id) && held_back.get(**id) != Some(&true);
        for &id in graph.order.iter().filter(is_due) {
            for node in modules.nodes(id) {
                _ = evaluator.evaluate(&node).await;
            }
            conditions.complete(id, modules);
        }
    }
}

#[async_trait(?Send)]
impl ProgramRun for Applying {
    async fn provider(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostics> {
        self.evaluator().await.provider(address).await.map_err(already_reported)
    }

    async fn settings(&self, address: &ProviderAddress) -> Option<Value> {
        Some(self.evaluator().await.settings(address).await?.1)
    }

    async fn inputs(&self, address: &InstanceAddress) -> Result<Inputs, Diagnostics> {
        let resource = self.resource(address).await.map_err(already_reported)?;
        let scope = resource.scope(&address.key);
        resource.check_preconditions(&address.key, &scope)?;
        resource.valid_inputs(&scope)
    }

    async fn arguments(&self, invocation: &Invocation) -> Result<Option<Value>, Diagnostics> {
        self.final_arguments(invocation).await
    }

    async fn provision(&self, address: &InstanceAddress, value: &Value) -> Diagnostics {
        let Ok(resource) = self.resource(address).await else {
            let detail = "The provisioners depend on something that failed, so they did not run.";
            return Diagnostic::error("Provisioning failed", detail).about(address).into();
        };
        let provisioners = resource.block.provisioners.iter().filter(|it| !it.on_destroy);
        let scope = resource.self_scope(&address.key, value);
        let mut problems =
            provision(&self.context, address, &Vec::from_iter(provisioners), &scope).await;
        // As in OpenTofu, the object's postconditions are checked even if a provisioner has failed.
        if problems.has_errors() {
            problems.keep(resource.check_postconditions(&address.key, value));
        }
        problems
    }

    async fn before_delete(&self, object: &ObjectAddress, prior: &Value) -> Diagnostics {
        let (evaluation, address) = (&self.evaluator().await.evaluation, &object.instance);
        let Some(found) = OnDestroy::of(evaluation, address) else { return Diagnostics::new() };
        provision(&self.context, address, &found.provisioners, &found.scope(prior)).await
    }

    async fn done(&self, address: &InstanceAddress, action: Action, value: &Value) -> Diagnostics {
        let evaluation = &self.evaluator().await.evaluation;
        if action != Action::NoOp {
            evaluation.invalidate(address);
        }
        let block =
            self.context.config.resource(&address.block()).filter(|_| self.mode != Mode::Destroy);
        // As in OpenTofu, a data source that the plan has read is not checked again.
        let block = block.filter(|_| address.is_managed() || action != Action::NoOp);
        if block.is_none_or(|it| it.preconditions.is_empty() && it.postconditions.is_empty()) {
            return Diagnostics::new();
        }
        match self.check_conditions(address, action, value).await {
            Ok(true) => {}
            Ok(false) => self.unchecked.borrow_mut().push((address.clone(), action, value.clone())),
            Err(problems) => {
                self.results.set(address, InstanceStatus::Failed);
                evaluation.invalidate(address);
                return problems;
            }
        }
        Diagnostics::new()
    }

    fn failed(&self, address: &InstanceAddress) {
        self.evaluator.get().into_iter().for_each(|it| it.evaluation.invalidate(address));
    }

    async fn note_failures(&self, plan: &Plan) {
        let evaluation = &self.evaluator().await.evaluation;
        self.held_back.replace(failures::held_back(evaluation, plan, &self.results));
    }

    async fn finish(&self) -> ProgramOutcome {
        let evaluator @ AsyncEvaluator { evaluation, .. } = self.evaluator().await;
        let (graph, options) = (&evaluation.graph, &self.context.options);
        let is_postponed = |id| self.results.waiting.contains(&graph.name(id));
        let selection = match &self.results.evaluated {
            Some(names) => Selection::of_values(graph, options, names),
            None => Selection::new(graph, options, &[]).without(graph, is_postponed),
        };
        if self.mode != Mode::Destroy {
            self.evaluate_remaining(evaluator, &selection).await;
        } else if !options.has_targeting() {
            let outputs = graph.module(ModuleId::ROOT).outputs.values();
            outputs.for_each(|id| evaluation.conditions.complete(*id, &evaluation.modules));
        }
        let mut outcome = program_outcome(evaluation, &selection);
        // A provider on the legacy SDK may return something other than what it planned. As in
        // OpenTofu, an output keeps its planned value, and the next plan shows the difference.
        for (name, output) in &mut outcome.outputs {
            output.value = self.results.known_outputs.get(name).unwrap_or(&output.value).clone();
        }
        outcome.diagnostics = evaluator.finish().await;
        if selection.is_partial() && options.import.is_none() && options.invoke.is_none() {
            let detail = "The plan was made with -target or -exclude, so some changes may have been left out, and outputs may be out of date.";
            let problem = Diagnostic::warning("Applied changes may be incomplete", detail);
            outcome.diagnostics.push(problem.hint("Run `trueup plan` to see whether any remain."));
        }
        outcome
    }
}
