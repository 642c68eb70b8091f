//! Plans a Pulumi program, by running it as a preview and announcing each resource to the engine.
//!
//! This file also holds Pulumi's rules for what the program does not declare: which recorded
//! objects a targeted run touches, and whether each is deleted, forgotten or protected.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use async_trait::async_trait;
use trueup_diagnostic::{Diagnostic, Diagnostics, Position, Span};
use trueup_model::state::State;
use trueup_model::{
    Action, ApplyResults, Barrier, BarrierEdges, BlockAddress, Desired, Halted, InstanceAddress,
    InstanceKey, Location, Mode, ModuleAddress, Planned, Planner, Program, ProgramOutcome,
    ProgramRun, Provider, ProviderAddress, Providers, Readiness, Removal, RemovalAction,
    SourceLookup, Target,
};
use trueup_value::{Path, Value};

use crate::Stack;
use crate::context::{Context, Options};
use crate::monitor::{Monitor, Registration, RegistrationSink};
use crate::recorded_options::RecordedOptions;
use crate::update::Update;

/// One stack of a Pulumi program. It must be applied inside a tokio `LocalSet`.
pub struct Pulumi {
    context: Rc<Context>,
    recorded_options: HashMap<InstanceAddress, RecordedOptions>,
    /// The monitor of the latest preview or apply.
    monitor: RefCell<Rc<Monitor>>,
    preview: RefCell<PreviewState>,
    /// True once an apply has started. The stack then has a state, even if no snapshot shows it
    /// yet.
    has_applied: Cell<bool>,
}

/// What a preview records for the questions that the engine asks later.
#[derive(Default)]
struct PreviewState {
    /// For each explicit provider that depends on resources, the barrier that waits for them.
    barriers: HashMap<ProviderAddress, Barrier>,
    /// Blocks that are deleted before their replacements are created.
    deleted_first: HashSet<BlockAddress>,
    /// Blocks that must not be deleted, because an excluded object depends on them.
    kept_for_excluded: HashSet<BlockAddress>,
    is_destroy: bool,
}

impl Pulumi {
    /// `state` is the stack's state, with its secrets already decrypted.
    pub fn new(
        stack: Stack,
        state: &State,
        providers: Rc<dyn Providers>,
        options: Options,
    ) -> Result<Self, Diagnostic> {
        let current = state
            .instances
            .iter()
            .filter_map(|(address, it)| Some((address, it.objects().next()?.1)));
        let recorded_options =
            current.map(|(address, object)| Ok((address.clone(), RecordedOptions::of(object)?)));
        let context = Rc::new(Context::new(stack, state.clone(), providers, options)?);
        Ok(Self {
            recorded_options: recorded_options.collect::<Result<_, Diagnostic>>()?,
            monitor: Rc::new(Monitor::new(context.clone(), true)).into(),
            preview: RefCell::default(),
            has_applied: Cell::new(false),
            context,
        })
    }

    /// Ends the program, if it is running.
    pub fn interrupt(&self) {
        self.monitor().stop();
    }

    fn monitor(&self) -> Rc<Monitor> {
        self.monitor.borrow().clone()
    }

    fn restart(&self, is_preview: bool) -> Rc<Monitor> {
        self.monitor.replace(Monitor::new(self.context.clone(), is_preview).into());
        self.monitor()
    }

    /// Whether this run may remove an instance. A targeted destroy also removes what depends on its
    /// targets, and nothing that an excluded object depends on is removed.
    fn is_in_scope(&self, address: &InstanceAddress, dependencies: &[BlockAddress]) -> bool {
        let (preview, targets) = (self.preview.borrow(), &self.context.options.targets);
        let is_dependent =
            || dependencies.iter().any(|block| targets.iter().any(|it| covers(it, block)));
        let is_wanted = self.context.selects(address) || preview.is_destroy && is_dependent();
        is_wanted && !preview.kept_for_excluded.contains(&address.block())
    }

    /// Whether the resource that `deletedWith` names leaves the stack in this run. As in Pulumi,
    /// that counts even if the resource is retained, so that it keeps its contents.
    fn loses_deleted_with_target(&self, options: &RecordedOptions) -> bool {
        let may_go = match &options.deleted_with {
            Some(container) => {
                self.recorded_options.contains_key(container) && self.is_in_scope(container, &[])
            }
            None => options.deleted_with_component.is_some() && !self.context.is_targeted(),
        };
        may_go && !self.monitor().registry.declares_deleted_with(options)
    }

    fn find_kept_for_excluded(&self) {
        let excludes = &self.context.options.excludes;
        let is_excluded =
            |address: &InstanceAddress| excludes.iter().any(|it| it.contains(address));
        let kept = self
            .context
            .prior_state
            .objects()
            .filter(|(address, ..)| is_excluded(&address.instance));
        self.preview.borrow_mut().kept_for_excluded =
            kept.flat_map(|(.., it)| it.dependencies.iter().cloned()).collect();
    }

    /// For `trueup import`, checks that the program declares the address and that the state lacks
    /// it.
    fn import_problem(&self, monitor: &Monitor) -> Option<Diagnostic> {
        let (address, _) = self.context.options.import.as_ref()?;
        let (summary, detail) = match self.context.object(address) {
            Some(_) => ("Resource already managed", format!("The state already has {address}.")),
            None if monitor.registry.is_claimed(address) => return None,
            None => {
                ("Import target does not exist", format!("The program does not declare {address}."))
            }
        };
        Some(Diagnostic::error(summary, detail).hint("Check the address against `trueup plan`."))
    }
}

/// Whether `target` selects `block` or one of its instances.
fn covers(target: &Target, block: &BlockAddress) -> bool {
    let enter =
        |module: ModuleAddress, name: &_| module.child(Clone::clone(name), InstanceKey::None);
    let module = block.module.0.iter().fold(ModuleAddress::default(), enter);
    let key = target.resource.as_ref().map(|(_, key)| key.clone()).unwrap_or_default();
    target.contains(&InstanceAddress { module, resource: block.resource.clone(), key })
}

#[async_trait(?Send)]
impl Program for Pulumi {
    async fn plan(&self, planner: &dyn Planner) -> ProgramOutcome {
        let (monitor, mode) = (self.restart(true), planner.mode());
        self.preview
            .replace(PreviewState { is_destroy: mode == Mode::Destroy, ..PreviewState::default() });
        self.find_kept_for_excluded();
        if !self.has_applied.get()
            && let Err(problem) = self.context.ensure_imported_or_new()
        {
            monitor.report(problem);
            return monitor.outcome(false);
        }
        // As in Pulumi, a destroy works from the state alone, and does not run the program.
        if mode == Mode::Destroy {
            return monitor.destroy_outcome();
        }
        let ended = monitor.run(&Preview { pulumi: self, planner }).await;
        if let Some(problem) = self.import_problem(&monitor).filter(|_| ended) {
            monitor.report(problem);
        }
        monitor.outcome(ended && mode == Mode::Normal)
    }

    async fn provider(
        &self,
        address: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Barrier>), Diagnostics> {
        let provider = self.monitor().providers.get(address).await?;
        Ok((provider, self.preview.borrow().barriers.get(address).copied()))
    }

    fn settings(&self, address: &ProviderAddress) -> Option<Value> {
        self.monitor().providers.settings(address)
    }

    fn removal(&self, address: &InstanceAddress, dependencies: &[BlockAddress]) -> Removal {
        let (preview, unknown) = (self.preview.borrow(), RecordedOptions::default());
        let options = self.recorded_options.get(address).unwrap_or(&unknown);
        let action = match options {
            _ if !self.is_in_scope(address, dependencies) => RemovalAction::Untouched,
            // As in Pulumi, a resource that the program now reads with `.get` is forgotten.
            _ if self.monitor().registry.is_read_only(address) => RemovalAction::Forget(None),
            RecordedOptions { protect: true, .. } => RemovalAction::Protected,
            RecordedOptions { retain: true, .. } => RemovalAction::Forget(None),
            _ if self.loses_deleted_with_target(options) => RemovalAction::Forget(None),
            _ => RemovalAction::Delete(None),
        };
        // Pulumi deletes last, unless the object depends on one that is deleted before its
        // replacement is created.
        let is_deleted_last = !dependencies.iter().any(|it| preview.deleted_first.contains(it));
        let create_before_destroy = Some(is_deleted_last);
        Removal { action, provider: None, create_before_destroy, skip_destroy: None, meta: None }
    }

    fn is_imperative(&self) -> bool {
        true
    }

    fn start(&self, mode: Mode, results: Rc<ApplyResults>) -> Rc<dyn ProgramRun> {
        self.has_applied.set(true);
        Update::start(self.restart(false), mode, results)
    }
}

impl SourceLookup for Pulumi {
    fn protection(&self, address: &InstanceAddress) -> &'static str {
        if self.context.protected_by_import.borrow().contains(address) {
            "import"
        } else {
            "protect"
        }
    }

    fn locate(&self, address: &InstanceAddress, _: &Path) -> Option<Span> {
        self.context.spans.borrow().get(address).copied()
    }

    fn trace(&self, address: &InstanceAddress, path: &Path) -> (Option<Span>, Option<Location>) {
        let span = self.locate(address, path);
        let location = span.and_then(|span| {
            let file = self.context.stack.project.sources.get(span.file)?;
            let Position { line, column } = file.position(span.start);
            Some(Location { file: file.name.clone(), line, column })
        });
        (span, location)
    }
}

/// Passes each resource that the program registers to the planner.
struct Preview<'a> {
    pulumi: &'a Pulumi,
    planner: &'a dyn Planner,
}

impl Preview<'_> {
    fn barrier(&self, instances: Vec<InstanceAddress>) -> Option<Barrier> {
        (!instances.is_empty())
            .then(|| self.planner.barrier(BarrierEdges { instances, ..BarrierEdges::default() }))
    }

    /// Fails if an existing object must be refreshed through a provider whose settings are not
    /// known yet. Without its credentials or region, the provider would look in the wrong place and
    /// report the object as gone.
    fn require_known_provider(
        &self,
        desired: &Desired,
        recorded: &InstanceAddress,
    ) -> Result<(), Halted> {
        let monitor = self.pulumi.monitor();
        let declared = monitor.providers.declaration(&desired.provider);
        let Some(provider) = declared.filter(|_| monitor.context.object(recorded).is_some()) else {
            return Ok(());
        };
        let mut unknown =
            provider.inputs.iter().filter(|(key, it)| it.has_unknown() && !key.ends_with("Tags"));
        unknown.next().map_or(Ok(()), |(key, _)| {
            let detail = format!(
                "The provider {:?} has resources to refresh, and its {key} is not known yet.",
                provider.urn.name
            );
            let problem =
                Diagnostic::error("Provider settings not known", detail).at(provider.span);
            Err(monitor
                .report(problem.hint(
                    "First apply the resources that this setting comes from, using -target.",
                )))
        })
    }

    fn add_provider_barrier(&self, address: &ProviderAddress) {
        let barriers = &mut self.pulumi.preview.borrow_mut().barriers;
        let declared = self.pulumi.monitor().providers.declaration(address);
        if let Some(declaration) = declared.filter(|_| !barriers.contains_key(address)) {
            let barrier =
                self.barrier(declaration.all_dependencies().instances.into_iter().collect());
            barriers.extend(barrier.map(|it| (address.clone(), it)));
        }
    }
}

#[async_trait(?Send)]
impl RegistrationSink for Preview<'_> {
    async fn submit(
        &self,
        Registration { mut desired, after, former, .. }: Registration,
    ) -> Result<Planned, Halted> {
        let (Pulumi { context, preview, .. }, address) = (self.pulumi, desired.address.clone());
        let is_missing = |it: &&_| !context.selects(it) && context.object(it).is_none();
        if let Some(missing) = after.iter().find(is_missing) {
            let detail = format!(
                "{address} depends on {missing}, which does not exist yet and is left out."
            );
            let problem = Diagnostic::error("Dependency not targeted", detail)
                .at(self.pulumi.locate(&address, &Path::root()));
            return Err(self.pulumi.monitor().report(problem.hint("Include both, or neither.")));
        }
        self.require_known_provider(&desired, former.as_ref().unwrap_or(&address))?;
        if let Some(former) = former {
            self.planner.relocate(&former, &address);
        }
        // If the old object depends on one that is deleted first, it must be deleted first too.
        let (_, used) = self.planner.record(&address).unzip();
        let blocks_replacement =
            used.iter().flatten().any(|it| preview.borrow().deleted_first.contains(it));
        desired.lifecycle.create_before_destroy &= !blocks_replacement;
        desired.after = self.barrier(after);
        self.add_provider_barrier(&desired.provider);
        context.previewed.borrow_mut().insert(address.clone(), desired.inputs.config.clone());
        let planned = self.planner.announce(desired, Readiness::Ready).await?;
        if planned.action == Action::DeleteThenCreate {
            preview.borrow_mut().deleted_first.insert(address.block());
        }
        Ok(planned)
    }
}
