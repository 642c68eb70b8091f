//! The program as the engine plans it.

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
use crate::memo::Memo;
use crate::monitor::{Desk, Monitor, Submission};
use crate::update::Update;

/// One stack of a Pulumi program. Applying needs a `LocalSet`.
pub struct Pulumi {
    context: Rc<Context>,
    memos: HashMap<InstanceAddress, Memo>,
    /// Of the latest preview or apply.
    monitor: RefCell<Rc<Monitor>>,
    findings: RefCell<Findings>,
    /// The stack has a state from then on, though no snapshot may show it yet.
    has_applied: Cell<bool>,
}

/// What a preview learns beyond what it tells the engine at once.
#[derive(Default)]
struct Findings {
    /// Of each explicit provider that depends on something.
    barriers: HashMap<ProviderAddress, Barrier>,
    /// Blocks that are deleted before their replacements are created.
    deleted_first: HashSet<BlockAddress>,
    /// In a destroy, blocks that must stay because something excluded depends on them.
    spared: HashSet<BlockAddress>,
    is_destroy: bool,
}

impl Pulumi {
    /// `state` is the stack's, opened by its vault.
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
        let memos = current.map(|(address, object)| Ok((address.clone(), Memo::of(object)?)));
        let context = Rc::new(Context::new(stack, state.clone(), providers, options)?);
        Ok(Self {
            memos: memos.collect::<Result<_, Diagnostic>>()?,
            monitor: Rc::new(Monitor::new(context.clone(), true)).into(),
            findings: RefCell::default(),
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

    /// A targeted destroy takes the dependents along, and an excluded object keeps what it needs.
    fn is_in_scope(&self, address: &InstanceAddress, dependencies: &[BlockAddress]) -> bool {
        let (findings, targets) = (self.findings.borrow(), &self.context.options.targets);
        let is_dependent =
            || dependencies.iter().any(|block| targets.iter().any(|it| covers(it, block)));
        let is_wanted = self.context.selects(address) || findings.is_destroy && is_dependent();
        is_wanted && !findings.spared.contains(&address.block())
    }

    /// Whether what `deletedWith` names leaves the stack in this run. As in Pulumi, it counts even
    /// if it is retained, so that it keeps its contents.
    fn loses_container(&self, memo: &Memo) -> bool {
        let may_go = match &memo.deleted_with {
            Some(container) => {
                self.memos.contains_key(container) && self.is_in_scope(container, &[])
            }
            None => memo.deleted_with_component.is_some() && !self.context.is_narrowed(),
        };
        may_go && !self.monitor().registry.has_container_of(memo)
    }

    fn note_spared(&self) {
        let excludes = &self.context.options.excludes;
        let is_excluded =
            |address: &InstanceAddress| excludes.iter().any(|it| it.contains(address));
        let kept =
            self.context.recorded.objects().filter(|(address, ..)| is_excluded(&address.instance));
        self.findings.borrow_mut().spared =
            kept.flat_map(|(.., it)| it.dependencies.iter().cloned()).collect();
    }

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
        self.findings
            .replace(Findings { is_destroy: mode == Mode::Destroy, ..Findings::default() });
        self.note_spared();
        if !self.has_applied.get()
            && let Err(problem) = self.context.admit_stack()
        {
            monitor.report(problem);
            return monitor.outcome(false);
        }
        // As in Pulumi, a destroy needs only the state.
        if mode == Mode::Destroy {
            return if self.context.is_narrowed() {
                monitor.outcome(false)
            } else {
                ProgramOutcome::default()
            };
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
        Ok((provider, self.findings.borrow().barriers.get(address).copied()))
    }

    fn settings(&self, address: &ProviderAddress) -> Option<Value> {
        self.monitor().providers.settings(address)
    }

    fn removal(&self, address: &InstanceAddress, dependencies: &[BlockAddress]) -> Removal {
        let (findings, unknown) = (self.findings.borrow(), Memo::default());
        let memo = self.memos.get(address).unwrap_or(&unknown);
        let action = match memo {
            _ if !self.is_in_scope(address, dependencies) => RemovalAction::Untouched,
            // As in Pulumi, a resource that becomes a `.get` is let go of, and not deleted.
            _ if self.monitor().registry.is_relinquished(address) => RemovalAction::Forget(None),
            Memo { protect: true, .. } => RemovalAction::Protected,
            Memo { retain: true, .. } => RemovalAction::Forget(None),
            _ if self.loses_container(memo) => RemovalAction::Forget(None),
            _ => RemovalAction::Delete(None),
        };
        // Deletes come last, except of what stands in the way of a replacement.
        let is_late = !dependencies.iter().any(|it| findings.deleted_first.contains(it));
        Removal { action, provider: None, create_before_destroy: Some(is_late), meta: None }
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
        if self.context.guarded_by_import.borrow().contains(address) { "import" } else { "protect" }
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

struct Preview<'a> {
    pulumi: &'a Pulumi,
    planner: &'a dyn Planner,
}

impl Preview<'_> {
    fn barrier(&self, instances: Vec<InstanceAddress>) -> Option<Barrier> {
        (!instances.is_empty())
            .then(|| self.planner.barrier(BarrierEdges { instances, ..BarrierEdges::default() }))
    }

    /// Without its credentials or region, a provider would look in the wrong place and find nothing.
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
                .report(problem.hint("Apply what that setting is made from first, with -target.")))
        })
    }

    fn note_provider(&self, address: &ProviderAddress) {
        let barriers = &mut self.pulumi.findings.borrow_mut().barriers;
        let declared = self.pulumi.monitor().providers.declaration(address);
        if let Some(declaration) = declared.filter(|_| !barriers.contains_key(address)) {
            let barrier = self.barrier(declaration.all_needs().instances.into_iter().collect());
            barriers.extend(barrier.map(|it| (address.clone(), it)));
        }
    }
}

#[async_trait(?Send)]
impl Desk for Preview<'_> {
    async fn submit(
        &self,
        Submission { mut desired, after, former, .. }: Submission,
    ) -> Result<Planned, Halted> {
        let (Pulumi { context, findings, .. }, address) = (self.pulumi, desired.address.clone());
        if let Some(missing) =
            after.iter().find(|it| !context.selects(it) && context.object(it).is_none())
        {
            let detail = format!(
                "{address} depends on {missing}, which does not exist yet and is left out."
            );
            let problem = Diagnostic::error("Dependency not targeted", detail)
                .hint("Include both, or neither.");
            return Err(self
                .pulumi
                .monitor()
                .report(problem.at(self.pulumi.locate(&address, &Path::root()))));
        }
        self.require_known_provider(&desired, former.as_ref().unwrap_or(&address))?;
        if let Some(former) = former {
            self.planner.relocate(&former, &address);
        }
        let (_, used) = self.planner.record(&address).unzip();
        let blocks_way =
            used.iter().flatten().any(|it| findings.borrow().deleted_first.contains(it));
        desired.lifecycle.create_before_destroy &= !blocks_way;
        desired.after = self.barrier(after);
        self.note_provider(&desired.provider);
        context.previewed.borrow_mut().insert(address.clone(), desired.inputs.config.clone());
        let planned = self.planner.announce(desired, Readiness::Ready).await?;
        if planned.action == Action::DeleteThenCreate {
            findings.borrow_mut().deleted_first.insert(address.block());
        }
        Ok(planned)
    }
}
