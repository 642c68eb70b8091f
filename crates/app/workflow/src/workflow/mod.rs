//! Plan, approve, apply: the steps that every command which calls providers is made of.

mod drift;
mod generation;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_engine::{Leftovers, PlanOptions, Session};
use trueup_model::plan::Plan;
use trueup_model::state::State;
use trueup_model::{Action, InstanceAddress, Mode, Rules};
use trueup_report::timings::Phase;
use trueup_store::Access;

use crate::backend::{Backend, Current, Held};
use crate::context::Context;
use crate::project::{Program, Project, Scope, Values};
use crate::providers::{HeadStart, Installed, with_state};
use crate::rounds::Rounds;
use crate::saved_plan::SavedPlan;
use crate::user_interface::{Notice, SignalGuard};
use drift::DriftAnswers;

pub const DEFAULT_PARALLELISM: usize = 10;
const MOST_REFRESHES_AT_ONCE: usize = 64;

/// What to plan.
#[derive(Clone, Default)]
pub struct Request {
    pub mode: Mode,
    pub refresh: bool,
    pub replace: Vec<InstanceAddress>,
    pub repair: Vec<InstanceAddress>,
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
    /// First, so that a run which is cut short saves its state before it waits for providers.
    held: Held,
    backend: Backend,
    current: Current,
    project: Project,
    program: Program,
    rulebook: Option<Box<dyn Rules>>,
    installed: Installed,
    /// The instances that applies have set out to create or update.
    pub written: HashMap<InstanceAddress, Action>,
    _signal_guard: SignalGuard,
}

impl<'a> Workflow<'a> {
    /// For the project in the working directory.
    pub async fn open(
        context: &'a Context,
        request: &Request,
        access: Access,
    ) -> Result<Self, Diagnostics> {
        let head_start = HeadStart::begin(context);
        let mut project = Project::load(context, Values::Required).await?;
        project.scope = request.scope.clone();
        project.read_rules(context)?;
        if request.mode != Mode::Destroy {
            project.require_files()?;
        }
        let _lap = context.stopwatch.phase(Phase::State);
        let backend = Backend::locate_for_plans(context, project.backend())?;
        Self::assemble(context, project, backend, head_start, access, |_| Ok(())).await
    }

    /// For the project in a saved plan, if nothing has changed under it.
    pub async fn resume(context: &'a Context, saved: &mut SavedPlan) -> Result<Self, Diagnostics> {
        saved.ensure_same_workspace(context)?;
        let head_start = HeadStart::begin(context);
        let _lap = context.stopwatch.phase(Phase::Configuration);
        let project = std::mem::take(&mut saved.project).restore(context, Values::Required).await?;
        let _lap = context.stopwatch.phase(Phase::State);
        let backend = Backend::restore(context, saved.backend.as_ref(), project.backend())?;
        let is_fresh = |current: &Current| saved.snapshot_id.ensure_current(&current.snapshot_id);
        let workflow =
            Self::assemble(context, project, backend, head_start, Access::Apply, is_fresh).await?;
        saved.ensure_same_providers(&workflow.installed.hashes)?;
        Ok(workflow)
    }

    async fn assemble(
        context: &'a Context,
        project: Project,
        backend: Backend,
        head_start: HeadStart,
        access: Access,
        admit: impl FnOnce(&Current) -> Result<(), Diagnostic>,
    ) -> Result<Self, Diagnostics> {
        let rulebook = project.rulebook(context)?.map(|it| context.stopwatch.rules(it));
        let (held, current) = backend.hold(context, access).await?;
        let _signal_guard = context.ui.defer_signals();
        admit(&current)?;
        let requirements = with_state(project.requirements(), &current.state);
        let installed = Installed::find(context, &requirements, head_start)?;
        installed.warm_up();
        let _lap = context.stopwatch.phase(Phase::Configuration);
        let program = project.program(context, &current.state, installed.providers.clone())?;
        Ok(Self {
            context,
            held,
            backend,
            current,
            project,
            program,
            rulebook,
            installed,
            written: HashMap::new(),
            _signal_guard,
        })
    }

    pub fn state(&self) -> &State {
        &self.current.state
    }

    /// Plans, shows, asks and applies, round after round. Returns false if one was not approved.
    pub async fn converge(
        &mut self,
        request: &Request,
        approval: Approval,
    ) -> Result<bool, Diagnostics> {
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

    /// Plans, applies and finishes without showing the plan, which must change only the state.
    pub async fn apply_unasked(&mut self, request: &Request) -> Result<(), Diagnostics> {
        let (plan, problems) = self.plan(request).await;
        self.context.check(problems)?;
        self.apply(&plan).await?;
        self.finish()?;
        self.context.show_warnings();
        Ok(())
    }

    async fn plan(&self, request: &Request) -> (Plan, Diagnostics) {
        self.plan_round(request, &HashSet::new()).await
    }

    async fn plan_round(
        &self,
        request: &Request,
        settled: &HashSet<InstanceAddress>,
    ) -> (Plan, Diagnostics) {
        let options = PlanOptions {
            mode: request.mode,
            refresh: request.refresh,
            replace: request.replace.clone(),
            repair: request.repair.clone(),
        };
        let session = self.session();
        let _lap = self.context.stopwatch.planning();
        let planning = trueup_engine::plan_next_round(&session, self.state(), &options, settled);
        self.watched("Planning", planning).await
    }

    /// Plans once and releases the state and the providers.
    pub async fn plan_and_finish(&self, request: &Request) -> (Plan, Diagnostics) {
        let (plan, mut problems) = self.plan(request).await;
        problems.keep(self.finish());
        (plan, problems)
    }

    /// Plans again after an apply, so that the caller can check that no change is left.
    pub async fn plan_to_verify(&self, applied: &Request) -> Result<Plan, Diagnostics> {
        let (mode, scope) = (applied.mode, applied.scope.clone());
        let again = Request { mode, refresh: true, scope, ..Request::default() };
        let (plan, problems) = self.plan(&again).await;
        if !problems.has_errors() {
            return Ok(plan);
        }
        let detail = "The changes were applied, but the plan that followed them failed.";
        Err(problems
            .into_iter()
            .chain([Diagnostic::error("Verification failed", detail)])
            .collect())
    }

    /// Shows as much as was planned, and then the problems.
    pub async fn show(&self, plan: &Plan, mut problems: Diagnostics) -> Result<(), Diagnostics> {
        if !self.context.interrupt.is_raised() {
            let _lap = self.context.stopwatch.phase(Phase::Showing);
            problems.keep(self.installed.show_plan(self.context, plan).await);
        }
        self.context.check(problems)?;
        self.context.show_warnings();
        Ok(())
    }

    async fn approve(&self, plan: &Plan) -> Result<bool, Diagnostic> {
        let unapproved = |why| {
            Diagnostic::error("No approval", format!("{why}. Nothing was changed."))
                .hint("Where nobody can answer, pass -auto-approve or apply a saved plan.")
        };
        if !self.context.options.may_ask {
            return Err(unapproved("The plan needs approval, and input is switched off"));
        }
        let _lap = self.context.stopwatch.phase(Phase::Approval);
        let (title, description) = approval_question(plan.mode);
        let answer = self.context.ask(title, description).await?;
        Ok(answer.ok_or_else(|| unapproved("The input ended before an answer"))? == "yes")
    }

    /// Applies a saved plan, which is one round. Returns whether work is left for another round.
    pub async fn apply_saved(&mut self, plan: &Plan) -> Result<bool, Diagnostics> {
        let warning = crate::rounds::work_left(plan, &self.apply(plan).await?);
        self.context.check(Diagnostics::from_iter(warning.clone())).map(|()| warning.is_some())
    }

    async fn apply(&mut self, plan: &Plan) -> Result<Leftovers, Diagnostics> {
        let writes = plan.changes.iter().filter(|change| change.action.writes());
        self.written.extend(writes.map(|it| (it.address.instance.clone(), it.action)));
        let state = std::mem::take(&mut self.current.state);
        let session = self.session();
        let applying = trueup_engine::apply(&session, plan, state, &self.held);
        let lap = self.context.stopwatch.applying(plan);
        let applied = self.watched("Applying", applying).await;
        drop(lap);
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

    /// Saves the state and lets go of it and of the providers.
    pub fn finish(&self) -> Result<(), Diagnostic> {
        let _lap = self.context.stopwatch.phase(Phase::Saving);
        self.installed.dismiss();
        self.held.release()
    }

    pub fn refuse_to_overwrite_state(&self, path: &Path) -> Result<(), Diagnostic> {
        if !self.backend.is_at(path) {
            return Ok(());
        }
        let detail = format!("{} is the state.", path.display());
        Err(Diagnostic::error("Invalid plan path", detail).hint("Name another file."))
    }

    pub fn save_plan(&self, plan: Plan, path: &Path) -> Result<(), Diagnostics> {
        let _lap = self.context.stopwatch.phase(Phase::Saving);
        let (providers, snapshot_id) =
            (self.installed.hashes.clone(), self.current.snapshot_id.clone());
        let workspace = self.project.as_configuration().and_then(|_| self.context.workspace().ok());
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
            refresh_parallelism: parallelism.unwrap_or(MOST_REFRESHES_AT_ONCE),
            interrupt: self.context.interrupt.clone(),
        }
    }

    /// Runs a phase of the engine with its progress shown, and passes an interrupt to the program.
    async fn watched<T>(&self, phase: &str, work: impl Future<Output = T>) -> T {
        let relay = async {
            self.context.interrupt.raised().await;
            self.context.ui.show(Notice::WaitingForCalls);
            self.program.interrupt();
            std::future::pending().await
        };
        let mut result = None;
        let run = async {
            tokio::select! {
                biased;
                () = relay => {}
                output = work => result = Some(output),
            }
        };
        self.context.ui.show_progress(phase, Box::pin(run)).await;
        result.expect("show_progress runs the work to its end")
    }
}

/// Returns the title and the description.
fn approval_question(mode: Mode) -> (&'static str, &'static str) {
    match mode {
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
