//! The front end as the engine and the command line see it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{OnceCell, watch};
use trueup_config::{Config, RootValues};
use trueup_diagnostic::{Diagnostics, Span};
use trueup_model::cause::{Link, Provenance};
use trueup_model::state::State;
use trueup_model::{
    ApplyResults, Barrier, BlockAddress, InstanceAddress, Mode, Observer, Planner, Program,
    ProgramOutcome, ProgramRun, Provider, ProviderAddress, Providers, Removal, RemovalAction,
    SourceLookup, UnknownSettings,
};
use trueup_value::{Path, Value};

use crate::applying::Applying;
use crate::assertions::LastPhase;
use crate::outline::Outline;
use crate::planning::Planning;
use crate::provenance::Reader;
use crate::registry::Registry;
use crate::trace::Trail;
use crate::validation::Validation;
use crate::{Console, Options};

/// A configuration with values for its variables.
pub struct Terraform {
    shared: Rc<Shared>,
    /// The plan that is being made, once it has passed validation.
    planning: RefCell<Option<Rc<Planning>>>,
    pub(crate) last: RefCell<Option<LastPhase>>,
}

/// What every phase of a command uses.
pub(crate) struct Shared {
    pub config: Arc<Config>,
    pub values: RootValues,
    pub registry: Registry,
    pub observer: Rc<dyn Observer>,
    pub options: Options,
    pub interrupted: watch::Sender<bool>,
    /// What each provider was last configured with.
    pub settings: RefCell<HashMap<ProviderAddress, Value>>,
    outline: OnceCell<(Rc<Outline>, Diagnostics)>,
}

impl Terraform {
    pub fn new(
        config: Arc<Config>,
        values: RootValues,
        providers: Rc<dyn Providers>,
        observer: Rc<dyn Observer>,
        options: Options,
    ) -> Self {
        let registry = Registry { providers, opened: Default::default() };
        let (interrupted, settings, outline) = Default::default();
        let shared =
            Shared { config, values, registry, observer, options, interrupted, settings, outline };
        Self { shared: Rc::new(shared), planning: RefCell::default(), last: RefCell::default() }
    }

    /// Finds what is wrong whatever the variables and the state. A plan does this by itself.
    pub async fn validate(&self) -> Diagnostics {
        let (validation, mut problems) = Validation::run(&self.shared).await;
        problems.extend(validation.ask_providers(|_| true).await);
        problems.deduplicated()
    }

    /// Gives expressions the values that `state` holds. No provider is configured.
    pub async fn console(&self, state: &State) -> Result<Console, Diagnostics> {
        Console::new(&self.shared, state).await
    }

    /// Evaluates all that can be with no state. No provider is configured, and nothing is read.
    pub async fn evaluate_statically(
        &self,
        empty: crate::EmptyBlocks,
    ) -> Result<crate::StaticEvaluation, Diagnostics> {
        crate::static_evaluation::sketch(&self.shared, empty).await
    }

    /// Ends the commands that provisioners are running, and lets no more start.
    pub fn interrupt(&self) {
        self.shared.interrupted.send_replace(true);
    }

    fn keep(&self, phase: LastPhase) {
        self.last.replace(self.shared.options.keeps_values.then_some(phase));
    }

    fn reader(&self) -> Option<Reader<'_>> {
        Some(Reader { shared: &self.shared, outline: &self.shared.outline.get()?.0 })
    }

    fn planning(&self) -> Option<Rc<Planning>> {
        self.planning.borrow().clone()
    }
}

impl Shared {
    /// With the problems that were found in making it.
    pub(crate) async fn outline(&self) -> &(Rc<Outline>, Diagnostics) {
        let build = async || {
            let (mut problems, sources) = (Diagnostics::new(), &self.options.sources);
            let outline =
                Outline::build(&self.config, &self.registry, sources, &mut problems).await;
            for address in &outline.function_providers {
                problems.keep(self.registry.open(address).await);
            }
            (Rc::new(outline), problems)
        };
        self.outline.get_or_init(build).await
    }
}

#[async_trait(?Send)]
impl Program for Terraform {
    async fn plan(&self, planner: &dyn Planner) -> ProgramOutcome {
        let (validation, mut diagnostics) = match self.shared.options.only_imports() {
            true => (None, self.shared.outline().await.1.clone()),
            false => {
                let (validation, problems) = Validation::run(&self.shared).await;
                (Some(validation.for_a_plan()), problems)
            }
        };
        diagnostics.extend(self.shared.config.plan_errors.clone());
        if diagnostics.has_errors() {
            let untouched_outputs =
                self.shared.config.root().module.outputs.keys().cloned().collect();
            return ProgramOutcome { diagnostics, untouched_outputs, ..ProgramOutcome::default() };
        }
        let planning = Rc::new(Planning::new(&self.shared, planner).await);
        self.planning.replace(Some(planning.clone()));
        self.keep(LastPhase::Plan(planning.clone()));
        let mut outcome = planning.run(planner).await;
        // The engine has had each instance validated, which leaves the blocks that have none.
        if let Some(validation) = validation.filter(|_| planning.is_whole()) {
            diagnostics.extend(validation.ask_providers(|id| planning.left_empty(id)).await);
        }
        outcome.diagnostics.extend(diagnostics);
        outcome
    }

    async fn provider(
        &self,
        address: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Barrier>), Diagnostics> {
        self.planning().ok_or_else(Diagnostics::new)?.provider(address).await
    }

    fn settings(&self, address: &ProviderAddress) -> Option<Value> {
        self.shared.settings.borrow().get(address).cloned()
    }

    async fn unknown_settings(
        &self,
        address: &ProviderAddress,
        planner: &dyn Planner,
    ) -> Option<UnknownSettings> {
        self.planning()?.unknown_settings(address, planner).await
    }

    fn written_before(&self, block: &BlockAddress) -> Option<Vec<BlockAddress>> {
        let outline = &self.shared.outline.get()?.0;
        Some(outline.find(block).map(|id| outline.written_before(id)).unwrap_or_default())
    }

    fn removal(&self, address: &InstanceAddress, dependencies: &[BlockAddress]) -> Removal {
        match self.planning() {
            Some(planning) => planning.removal(address, dependencies),
            None => Removal {
                action: RemovalAction::Untouched,
                provider: None,
                create_before_destroy: None,
                meta: None,
            },
        }
    }

    async fn end_plan(&self) -> Diagnostics {
        match self.planning.take() {
            Some(planning) => planning.evaluation.end().await,
            None => Diagnostics::new(),
        }
    }

    fn start(&self, mode: Mode, results: Rc<ApplyResults>) -> Rc<dyn ProgramRun> {
        let applying = Rc::new(Applying::new(self.shared.clone(), mode, results));
        self.keep(LastPhase::Apply(applying.clone()));
        applying
    }
}

impl SourceLookup for Terraform {
    fn locate(&self, address: &InstanceAddress, path: &Path) -> Option<Span> {
        let block = address.block();
        let outline = self.shared.outline.get().map(|(outline, _)| outline);
        let bound = outline.and_then(|it| it.resource(it.find(&block)?)?.0.bound.as_ref());
        match bound {
            Some(bound) if !path.0.is_empty() => Some(bound.form.locate(path)),
            _ => self.shared.config.resource(&block).map(|block| block.span),
        }
    }

    fn trace(
        &self,
        address: &InstanceAddress,
        path: &Path,
    ) -> (Option<Span>, Option<trueup_model::Location>) {
        let (block, config) = (address.block(), &self.shared.config);
        let trail = || {
            let (first, rest) = path.0.split_first()?;
            // Its nested blocks are no fault here.
            let arguments = config.resource(&block)?.body.just_attributes(&mut Diagnostics::new());
            let expr = arguments.into_iter().find(|it| Some(&it.name.text) == first.name())?.expr;
            Some(Trail { module: config.node(&block.module)?.id, expr, steps: rest.to_vec() })
        };
        let span = trail().map(|it| it.end(config)).or_else(|| self.locate(address, path));
        (span, span.and_then(|span| self.shared.location(span)))
    }

    fn provenance(&self, address: &InstanceAddress, path: &Path) -> Provenance {
        self.reader().and_then(|it| it.provenance(address, path)).unwrap_or_default()
    }

    fn links(&self, address: &InstanceAddress) -> Vec<Link> {
        self.reader().and_then(|it| it.links(address)).unwrap_or_default()
    }
}
