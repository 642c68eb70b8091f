//! [`Terraform`], the crate's entry point. It passes each request on to the phase that handles it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use trueup_config::{Condition, Config, ModuleId, RootValues};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::cause::{Link, Provenance};
use trueup_model::invocation::{Caller, DesiredInvocation};
use trueup_model::plan::Change;
use trueup_model::state::State;
use trueup_model::{
    ApplyResults, ApplyScope, Barrier, BlockAddress, CheckStatus, Draft, InstanceAddress, Location,
    Mode, Observer, Planner, Program, ProgramOutcome, ProgramRun, Provider, ProviderAddress,
    Providers, Removal, RemovalAction, ResourceMode, SourceLookup, UnknownSettings,
};
use trueup_value::{Path, Str, Value};

use crate::applying::{Applying, already_reported};

use crate::context::CommandContext;
use crate::planning::Planning;
use crate::provider_pool::ProviderPool;
use crate::provisioner::{OnDestroy, unsupported_feature};
use crate::selection::ApplyGraph;
use crate::validation::Validation;
use crate::{
    Console, EmptyBlocks, Options, StaticEvaluation, TestValues, Verdict, assertions, links,
    protection, provenance, records, relevant, static_evaluation, trace,
};

/// A configuration together with the values of its variables.
pub struct Terraform {
    context: Rc<CommandContext>,
    /// The plan in progress, from the end of its validation until the engine ends it.
    planning: RefCell<Option<Rc<Planning>>>,
    /// Set only with [`Options::keeps_values`].
    last_phase: RefCell<Option<LastPhase>>,
}

/// The plan or apply that ran last, whose values a test's assertions read.
#[derive(Clone)]
enum LastPhase {
    Plan(Rc<Planning>),
    Apply(Rc<Applying>),
}

impl Terraform {
    pub fn new(
        config: Arc<Config>,
        values: RootValues,
        providers: Rc<dyn Providers>,
        observer: Rc<dyn Observer>,
        options: Options,
    ) -> Self {
        let context = Rc::new(CommandContext {
            config,
            values,
            providers: ProviderPool::new(providers),
            observer,
            options,
            interrupted: Default::default(),
            provider_settings: RefCell::default(),
            graph: Default::default(),
        });
        Self { context, planning: RefCell::default(), last_phase: RefCell::default() }
    }

    /// Finds the errors that do not depend on variables or the state. A plan includes this step.
    pub async fn validate(&self) -> Diagnostics {
        let (validation, mut problems) = Validation::run(&self.context).await;
        problems.extend(self.context.config.validation_errors.clone());
        problems.extend(validation.ask_providers(|_| true).await);
        problems.deduplicated()
    }

    /// Prepares to evaluate expressions against `state`. No provider is configured.
    pub async fn console(&self, state: &State) -> Result<Console, Diagnostics> {
        Console::new(&self.context, state).await
    }

    /// Evaluates as much as possible without a state, and without configuring any provider.
    pub async fn evaluate_statically(
        &self,
        empty: EmptyBlocks,
    ) -> Result<StaticEvaluation, Diagnostics> {
        static_evaluation::evaluate(&self.context, empty).await
    }

    /// Checks a test's assertions against the last plan or apply, which needs
    /// [`Options::keeps_values`]. `state` is the result of the apply, or the plan's prior state.
    pub async fn assert(
        &self,
        conditions: &[Condition],
        values: TestValues<'_>,
        state: &State,
    ) -> Verdict {
        let last = self.last_phase.borrow().clone();
        let evaluator = match &last {
            Some(LastPhase::Plan(planning)) => &planning.evaluator,
            Some(LastPhase::Apply(applying)) => applying.evaluator().await,
            None => {
                let detail = "The configuration is not valid, so there is no plan to check.";
                let problems = Diagnostic::error("Nothing to assert", detail).into();
                return Verdict { status: CheckStatus::Error, problems, outputs: BTreeMap::new() };
            }
        };
        assertions::check(&evaluator.evaluation, conditions, values, state).await
    }

    /// Ends the provisioners that are running, and keeps any more from starting.
    pub fn interrupt(&self) {
        self.context.interrupted.send_replace(true);
    }

    fn keep(&self, phase: LastPhase) {
        self.last_phase.replace(self.context.options.keeps_values.then_some(phase));
    }

    fn removal_of(&self, address: &InstanceAddress, is_deposed: bool) -> Removal {
        let action = RemovalAction::Untouched;
        let (provider, create_before_destroy, skip_destroy, meta) = Default::default();
        let untouched = Removal { action, provider, create_before_destroy, skip_destroy, meta };
        self.planning().map_or(untouched, |planning| planning.removal(address, is_deposed))
    }

    fn planning(&self) -> Option<Rc<Planning>> {
        self.planning.borrow().clone()
    }
}

#[async_trait(?Send)]
impl Program for Terraform {
    async fn plan(&self, planner: &dyn Planner) -> ProgramOutcome {
        let context = &self.context;
        let (validation, mut diagnostics) = match context.options.only_imports() {
            true => (None, context.graph().await.1.clone()),
            false => {
                let (validation, problems) = Validation::run(context).await;
                (Some(validation.for_plan()), problems)
            }
        };
        diagnostics.extend(context.config.validation_errors.clone());
        diagnostics.extend(context.config.plan_errors.clone());
        if diagnostics.has_errors() {
            let untouched_outputs = context.config.root().module.outputs.keys().cloned().collect();
            return ProgramOutcome { diagnostics, untouched_outputs, ..ProgramOutcome::default() };
        }
        let planning = Rc::new(Planning::new(context, planner).await);
        self.planning.replace(Some(planning.clone()));
        self.keep(LastPhase::Plan(planning.clone()));
        let mut outcome = planning.run(planner).await;
        // The engine has had each instance validated, so only blocks without instances are left.
        if let Some(validation) = validation.as_ref().filter(|_| planning.is_complete()) {
            // It sees an action only if something triggers it.
            let is_action = |id| planning.evaluation().graph.action(id).is_some();
            let is_left = |id| planning.is_resource_without_instances(id) || is_action(id);
            diagnostics.extend(validation.ask_providers(is_left).await);
        }
        // A destroy without a refresh reads no data source, but still passes on their warnings.
        let only_destroys = planner.mode() == Mode::Destroy && !planner.refreshes();
        if let Some(validation) = validation.filter(|_| only_destroys) {
            let graph = &planning.evaluation().graph;
            let is_data = |id| graph.resource_mode(id) == Some(ResourceMode::Data);
            let answers = validation.ask_providers(is_data).await;
            diagnostics.extend(answers.into_iter().filter(|it| !it.is_error()));
        }
        outcome.diagnostics.extend(diagnostics);
        outcome
    }

    async fn provider(
        &self,
        address: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Barrier>), Diagnostics> {
        let planning = self.planning().ok_or_else(Diagnostics::new)?;
        planning.provider(address).await.map_err(already_reported)
    }

    fn settings(&self, address: &ProviderAddress) -> Option<Value> {
        self.context.provider_settings.borrow().get(address).cloned()
    }

    async fn unknown_settings(
        &self,
        address: &ProviderAddress,
        planner: &dyn Planner,
    ) -> Option<UnknownSettings> {
        self.planning()?.unknown_settings(address, planner).await
    }

    fn written_before(&self, block: &BlockAddress) -> Option<Vec<BlockAddress>> {
        let graph = self.context.built_graph()?;
        let named = graph.find(block).into_iter().flat_map(|id| graph.inherited_depends_on(id));
        let upstream = graph.upstream_resources(&Vec::from_iter(named));
        Some(upstream.into_iter().map(|(_, it)| it.address.clone()).collect())
    }

    fn removal(&self, address: &InstanceAddress, _: &[BlockAddress]) -> Removal {
        self.removal_of(address, false)
    }

    fn removal_of_deposed(&self, address: &InstanceAddress, _: &[BlockAddress]) -> Removal {
        self.removal_of(address, true)
    }

    fn knows_removals_after_failure(&self) -> bool {
        true
    }

    fn forgotten_after(&self, address: &InstanceAddress) -> Option<Barrier> {
        self.planning()?.start_of_module(&address.module.path())
    }

    fn relevant_to(
        &self,
        instances: &[&InstanceAddress],
        outputs: &[&Str],
    ) -> Vec<(InstanceAddress, Path)> {
        let Some(graph) = self.context.built_graph() else { return Vec::new() };
        let blocks =
            instances.iter().filter_map(|it| Some((it.module.clone(), graph.find(&it.block())?)));
        let outputs = outputs.iter().filter_map(|it| graph.module(ModuleId::ROOT).outputs.get(*it));
        relevant::attributes(graph, blocks.chain(outputs.map(|id| (Default::default(), *id))))
    }

    fn revise_records(&self, changes: &mut [&mut Change]) {
        self.context.built_graph().into_iter().for_each(|graph| records::revise(graph, changes));
    }

    fn apply_scope(&self, draft: &Draft<'_>) -> Option<ApplyScope> {
        let config = self.context.built_graph().filter(|_| self.context.options.is_ordinary())?;
        let graph = ApplyGraph::new(config, draft.mode, &draft.changes, draft.suppressed);
        Some(graph.scope(draft, &self.context.options))
    }

    fn unsupported_on_create(&self, address: &InstanceAddress, planned: &Value) -> Option<String> {
        let planning = self.planning()?;
        let evaluation = planning.evaluation();
        let resource = evaluation.resource(&evaluation.modules.block_of(address)?).ok()?;
        let provisioners = resource.block.provisioners.iter().filter(|it| !it.on_destroy);
        let scope = resource.self_scope(&address.key, planned);
        unsupported_feature(&Vec::from_iter(provisioners), &scope)
    }

    fn unsupported_on_delete(&self, address: &InstanceAddress, prior: &Value) -> Option<String> {
        let planning = self.planning()?;
        let found = OnDestroy::of(planning.evaluation(), address)?;
        unsupported_feature(&found.provisioners, &found.scope(prior))
    }

    async fn invocations(
        &self,
        callers: &[Caller],
        planner: &dyn Planner,
    ) -> Vec<DesiredInvocation> {
        let Some(planning) = self.planning() else { return Vec::new() };
        planning.invocations(callers, planner).await
    }

    async fn end_plan(&self) -> Diagnostics {
        match self.planning.take() {
            Some(planning) => planning.evaluator.finish().await,
            None => Diagnostics::new(),
        }
    }

    fn start(&self, mode: Mode, results: Rc<ApplyResults>) -> Rc<dyn ProgramRun> {
        let applying = Rc::new(Applying::new(self.context.clone(), mode, results));
        self.keep(LastPhase::Apply(applying.clone()));
        applying
    }
}

impl SourceLookup for Terraform {
    fn locate(&self, address: &InstanceAddress, path: &Path) -> Option<Span> {
        let (block, graph) = (address.block(), self.context.built_graph());
        if let Some((node, action)) = graph.and_then(|it| it.action(it.find(&block)?)) {
            let bound = node.bound.as_ref().filter(|_| !path.0.is_empty());
            return Some(bound.map_or(action.span, |it| it.body.locate(path)));
        }
        match graph.and_then(|it| it.resource(it.find(&block)?)?.0.bound.as_ref()) {
            Some(bound) if !path.0.is_empty() => Some(bound.body.locate(path)),
            _ => self.context.config.resource(&block).map(|block| block.span),
        }
    }

    fn trace(&self, address: &InstanceAddress, path: &Path) -> (Option<Span>, Option<Location>) {
        let traced = trace::source_of(&self.context.config, &address.block(), path);
        let span = traced.or_else(|| self.locate(address, path));
        (span, span.and_then(|span| self.context.location(span)))
    }

    fn provenance(&self, address: &InstanceAddress, path: &Path) -> Provenance {
        provenance::find(&self.context, address, path).unwrap_or_default()
    }

    fn links(&self, address: &InstanceAddress) -> Vec<Link> {
        links::find(&self.context, address).unwrap_or_default()
    }

    fn undecided_protection(&self, address: &InstanceAddress) -> Option<Diagnostic> {
        protection::of_instance(self.planning()?.evaluation(), address).err()
    }
}
