//! Planning, approval and applying, which all commands that call providers are built from.

mod drift;
mod generation;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_engine::{Leftovers, PlanOptions, Session};
use trueup_model::plan::Plan;
use trueup_model::state::State;
use trueup_model::{Action, InstanceAddress, Mode, ObjectAddress, Rules};
use trueup_report::timings::Phase;
use trueup_store::{Access, LoadedState, SnapshotId};

use crate::backend::{Backend, LockedState};
use crate::project::{NeededValues, Program, Project, Scope};
use crate::{
    Context, InstalledProviders, Notice, Prestarted, Result, Rounds, SavedPlan, SignalGuard,
    with_state_providers,
};
use drift::DriftAnswers;

pub const DEFAULT_PARALLELISM: usize = 10;
const MAX_REFRESH_PARALLELISM: usize = 64;

/// What to plan.
#[derive(Clone, Default)]
pub struct RunRequest {
    pub mode: Mode,
    pub refresh: bool,
    pub replace: Vec<InstanceAddress>,
    pub repair: Vec<InstanceAddress>,
    /// This is used only when the workflow is opened, and then holds for all its plans.
    pub scope: Scope,
}

/// How the plans of an apply are approved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    /// The user is asked. Offer repairs of drift only to a person at a terminal, because a script
    /// that pipes in "yes" expects the approval to be the only question.
    Ask { offers_repairs: bool },
    /// Nobody is asked. Unless it is allowed here, a later round is refused if it would destroy an
    /// object that the first plan did not show as destroyed.
    Automatic { allows_later_destroy: bool },
}

/// A project with its state locked and its providers started.
pub struct Workflow<'a> {
    context: &'a Context,
    /// This is dropped before the providers, so that a cancelled run saves its state before it
    /// waits for their processes to end.
    locked: LockedState,
    backend: Backend,
    current: LoadedState,
    project: Project,
    program: Program,
    rulebook: Option<Box<dyn Rules>>,
    installed: InstalledProviders,
    /// The instances that the applied plans create or update, which `apply -verify` checks.
    pub written: HashMap<InstanceAddress, Action>,
    /// The objects that a destroy has left in place because of `destroy = false`.
    spared: Vec<ObjectAddress>,
    _signal_guard: SignalGuard,
}

impl<'a> Workflow<'a> {
    /// Loads the project in the working directory, locks its state and starts its providers.
    pub async fn open(context: &'a Context, request: &RunRequest, access: Access) -> Result<Self> {
        let prestarted = Prestarted::begin(context);
        let mut project = Project::load(context, NeededValues::Required).await?;
        project.scope = request.scope.clone();
        project.read_rules(context)?;
        if request.mode != Mode::Destroy {
            project.require_files()?;
        }
        let _timer = context.stopwatch.phase(Phase::State);
        let backend = Backend::locate_for_plans(context, project.as_config())?;
        Self::assemble(context, project, backend, prestarted, access, None).await
    }

    /// Does the same as [`Workflow::open`] for the project in a saved plan. Fails if the workspace,
    /// the state or a provider has changed since the plan was made.
    pub async fn resume(context: &'a Context, saved: &mut SavedPlan) -> Result<Self> {
        saved.ensure_same_workspace(context)?;
        let prestarted = Prestarted::begin(context);
        let _timer = context.stopwatch.phase(Phase::Configuration);
        let project =
            std::mem::take(&mut saved.project).restore(context, NeededValues::Required).await?;
        let _timer = context.stopwatch.phase(Phase::State);
        let backend = Backend::restore(context, saved.backend.as_ref(), project.as_config())?;
        let snapshot = Some(&saved.snapshot_id);
        let workflow =
            Self::assemble(context, project, backend, prestarted, Access::Apply, snapshot).await?;
        saved.ensure_same_providers(&workflow.installed.hashes)?;
        Ok(workflow)
    }

    /// `planned_from` is the snapshot that a saved plan was made from, which must still be current.
    async fn assemble(
        context: &'a Context,
        project: Project,
        backend: Backend,
        prestarted: Prestarted,
        access: Access,
        planned_from: Option<&SnapshotId>,
    ) -> Result<Self> {
        let rulebook = project.rulebook(context)?.map(|it| context.stopwatch.rules(it));
        let (locked, current) = backend.lock(context, access).await?;
        let _signal_guard = context.ui.defer_signals();
        planned_from.map(|it| it.ensure_current(&current.snapshot_id)).transpose()?;
        let requirements = with_state_providers(project.requirements(), &current.state);
        let installed = InstalledProviders::find(context, &requirements, prestarted)?;
        installed.start_all();
        let _timer = context.stopwatch.phase(Phase::Configuration);
        let program = project.program(context, &current.state, installed.providers.clone())?;
        Ok(Self {
            context,
            locked,
            backend,
            current,
            project,
            program,
            rulebook,
            installed,
            written: HashMap::new(),
            spared: Vec::new(),
            _signal_guard,
        })
    }

    pub fn state(&self) -> &State {
        &self.current.state
    }

    /// Plans, shows the plan, gets approval and applies, for as many rounds as are needed. Returns
    /// false if the user declined a plan.
    pub async fn plan_and_apply(
        &mut self,
        request: &RunRequest,
        approval: Approval,
    ) -> Result<bool> {
        let (mut request, mut rounds) = (request.clone(), Rounds::default());
        let mut answers = DriftAnswers::default();
        loop {
            let (plan, problems) = self.plan_round(&request, &rounds.settled).await;
            if approval == (Approval::Ask { offers_repairs: true })
                && self.ask_for_repairs(&plan, &mut request, &mut answers).await?
            {
                continue;
            }
            self.show(&plan, problems).await?;
            if approval == (Approval::Automatic { allows_later_destroy: false }) {
                rounds.refuse_unreviewed_destruction(&plan)?;
            }
            let must_ask = matches!(approval, Approval::Ask { .. }) && plan.has_changes();
            if must_ask && !self.approve(&plan).await? {
                return Ok(false);
            }
            let leftovers = self.apply(&plan).await?;
            if !rounds.conclude(&plan, leftovers)? {
                return Ok(true);
            }
            request.replace.retain(|address| !rounds.settled.contains(address));
            request.repair.retain(|address| !rounds.settled.contains(address));
            self.context.show_warnings();
            self.context.ui.show(Notice::Heading(&format!("Planning round {}.", rounds.next())));
        }
    }

    /// Plans, applies and finishes without showing the plan. The request must be one that changes
    /// only the state, such as a refresh or an import.
    pub async fn apply_without_approval(&mut self, request: &RunRequest) -> Result<()> {
        let (plan, problems) = self.plan(request).await;
        self.context.check(problems)?;
        self.apply(&plan).await?;
        self.finish()?;
        self.context.show_warnings();
        Ok(())
    }

    async fn plan(&self, request: &RunRequest) -> (Plan, Diagnostics) {
        self.plan_round(request, &HashSet::new()).await
    }

    async fn plan_round(
        &self,
        request: &RunRequest,
        settled: &HashSet<InstanceAddress>,
    ) -> (Plan, Diagnostics) {
        let options = PlanOptions {
            mode: request.mode,
            refresh: request.refresh,
            replace: request.replace.clone(),
            repair: request.repair.clone(),
        };
        let session = self.session();
        let _timer = self.context.stopwatch.planning();
        let planning = trueup_engine::plan_next_round(&session, self.state(), &options, settled);
        let (mut plan, mut problems) = self.with_progress("Planning", planning).await;
        if let Err(problem) = self.backend.ensure_room_for(&plan) {
            plan.errored = true;
            problems.push(problem);
        }
        (plan, problems)
    }

    /// Plans once and releases the state and the providers.
    pub async fn plan_and_finish(&self, request: &RunRequest) -> (Plan, Diagnostics) {
        let (plan, mut problems) = self.plan(request).await;
        problems.keep(self.finish());
        (plan, problems)
    }

    /// Plans again after an apply, so that the caller can check that no change is left.
    pub async fn plan_to_verify(&self, applied: &RunRequest) -> Result<Plan> {
        let again = RunRequest { mode: applied.mode, refresh: true, ..RunRequest::default() };
        let (plan, mut problems) = self.plan(&again).await;
        if !problems.has_errors() {
            return Ok(plan);
        }
        let detail = "The changes were applied, but the plan that followed them failed.";
        problems.push(Diagnostic::error("Verification failed", detail));
        Err(problems)
    }

    /// Shows the plan, even if it is incomplete. Then fails with `problems` if any is an error, and
    /// otherwise shows the warnings.
    pub async fn show(&self, plan: &Plan, mut problems: Diagnostics) -> Result<()> {
        if !self.context.interrupt.is_raised() {
            let _timer = self.context.stopwatch.phase(Phase::Showing);
            problems.keep(self.installed.show_plan(self.context, plan).await);
        }
        self.context.check(problems)?;
        self.context.show_warnings();
        Ok(())
    }

    async fn approve(&self, plan: &Plan) -> Result<bool, Diagnostic> {
        let hint = "Where nobody can answer, pass -auto-approve or apply a saved plan.";
        if !self.context.options.may_ask {
            let detail = "The plan needs approval, and input is switched off. Nothing was changed.";
            return Err(Diagnostic::error("No approval", detail).hint(hint));
        }
        let _timer = self.context.stopwatch.phase(Phase::Approval);
        let (title, description) = approval_question(plan);
        self.context.confirm(title, description, hint).await
    }

    /// Applies a saved plan, which is one round. Returns whether work is left for another round.
    pub async fn apply_saved(&mut self, plan: &Plan) -> Result<bool> {
        let warning = crate::rounds::work_left(plan, &self.apply(plan).await?);
        self.context.check(Diagnostics::from_iter(warning.clone())).map(|()| warning.is_some())
    }

    async fn apply(&mut self, plan: &Plan) -> Result<Leftovers> {
        let writes = plan.changes.iter().filter(|change| change.action.writes());
        self.written.extend(writes.map(|it| (it.address.instance.clone(), it.action)));
        // Only `destroy = false` gives a reason for forgetting an object in a destroy.
        let spared = plan.changes.iter().filter(|it| {
            plan.mode == Mode::Destroy && it.action == Action::Forget && it.reason.is_some()
        });
        self.spared.extend(spared.map(|it| it.address.clone()));
        let state = std::mem::take(&mut self.current.state);
        let session = self.session();
        let applying = trueup_engine::apply(&session, plan, state, &self.locked);
        let applying = self.context.observer.following(self.locked.progress(), applying);
        let timer = self.context.stopwatch.applying(plan);
        let applied = self.with_progress("Applying", applying).await;
        drop(timer);
        self.current.state = applied.state;
        let mut problems = applied.diagnostics;
        problems.extend(crate::rounds::stopped(&applied.leftovers));
        if problems.has_errors()
            && let Err(closing) = self.finish()
        {
            problems = trueup_store::with_closing_failure(problems, closing);
        }
        self.context.check(problems).map(|()| applied.leftovers)
    }

    /// Fails if a destroy has left objects in place, since a script may take its success to mean
    /// that nothing is left.
    pub fn ensure_nothing_spared(&self) -> Result<(), Diagnostic> {
        if self.spared.is_empty() {
            return Ok(());
        }
        let list: String = self.spared.iter().map(|address| format!("\n  - {address}")).collect();
        let detail = format!(
            "These have destroy = false. They still exist, and are no longer in the state:{list}"
        );
        Err(Diagnostic::error("Destroy was successful but left behind forgotten instances", detail)
            .hint("If that is what you expect, pass -suppress-forget-errors to exit with 0."))
    }

    /// Saves the state, releases its lock and shuts down the providers.
    pub fn finish(&self) -> Result<(), Diagnostic> {
        let _timer = self.context.stopwatch.phase(Phase::Saving);
        self.installed.begin_shutdown();
        self.locked.release()
    }

    pub fn refuse_to_overwrite_state(&self, path: &Path) -> Result<(), Diagnostic> {
        if !self.backend.is_at(path) {
            return Ok(());
        }
        let detail = format!("{} is the state file.", path.display());
        Err(Diagnostic::error("Invalid plan path", detail).hint("Name another file."))
    }

    pub fn save_plan(&self, plan: Plan, path: &Path) -> Result<()> {
        let _timer = self.context.stopwatch.phase(Phase::Saving);
        let (providers, snapshot_id) =
            (self.installed.hashes.clone(), self.current.snapshot_id.clone());
        let workspace = self.project.as_config().and_then(|_| self.context.workspace().ok());
        let workspace = workspace.map(Into::into);
        let (project, backend) = (self.project.save(), self.backend.save());
        SavedPlan { plan, project, providers, snapshot_id, workspace, backend }
            .write(self.context, path)
    }

    fn session(&self) -> Session<'_> {
        let parallelism = self.context.options.parallelism;
        Session {
            program: self.program.for_engine(),
            providers: &*self.installed.providers,
            observer: &*self.context.observer,
            rules: self.rulebook.as_deref(),
            parallelism: parallelism.unwrap_or(DEFAULT_PARALLELISM),
            refresh_parallelism: parallelism.unwrap_or(MAX_REFRESH_PARALLELISM),
            interrupt: self.context.interrupt.clone(),
        }
    }

    /// Runs a phase of the engine while showing its progress, and forwards an interrupt to the
    /// program.
    async fn with_progress<T>(&self, phase: &str, work: impl Future<Output = T>) -> T {
        let forward_interrupt = async {
            self.context.interrupt.raised().await;
            self.context.ui.show(Notice::WaitingForCalls);
            self.program.interrupt();
            std::future::pending().await
        };
        let mut result = None;
        let run = async {
            tokio::select! {
                biased;
                () = forward_interrupt => {}
                output = work => result = Some(output),
            }
        };
        self.context.ui.show_progress(phase, Box::pin(run)).await;
        result.expect("show_progress runs the work to its end")
    }
}

/// Returns the title and the description.
fn approval_question(plan: &Plan) -> (&'static str, &'static str) {
    match plan.mode {
        Mode::RefreshOnly if !plan.invocations.is_empty() => (
            "\nWould you like to invoke the specified actions?",
            "trueup will invoke the actions described above, and write what it has refreshed to the \
             state.\nThere is no undo. Only 'yes' will be accepted to confirm.",
        ),
        Mode::Normal => (
            "\nDo you want to perform these actions?",
            "trueup will perform the actions described above.\n\
             Only 'yes' will be accepted to approve.",
        ),
        Mode::Destroy => (
            "\nDo you really want to destroy all resources?",
            "trueup will destroy all your managed infrastructure, as shown above.\n\
             There is no undo. Only 'yes' will be accepted to confirm.",
        ),
        Mode::RefreshOnly => (
            "\nWould you like to update the state to reflect these detected changes?",
            "trueup will write these changes to the state without modifying any real \
             infrastructure.\nThere is no undo. Only 'yes' will be accepted to confirm.",
        ),
    }
}
