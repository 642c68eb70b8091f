//! Plan, approve, apply: the steps that every command which calls providers is made of.

mod drift;
mod generation;
mod request;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_engine::{Leftovers, PlanOptions, Session};
use trueup_model::plan::Plan;
use trueup_model::state::State;
use trueup_model::{Action, InstanceAddress, Mode, Rules};
use trueup_report::timings::Phase;
use trueup_report::{Message, Tally, outputs_text, plan_text};
use trueup_store::Access;

use crate::args::flags;
use crate::backend::{Backend, Current, Held};
use crate::context::Context;
use crate::installed::{HeadStart, Installed, with_state};
use crate::project::{Program, Project, Values};
use crate::rounds::{ALLOW_LATER_DESTROY, Rounds};
use crate::saved_plan::SavedPlan;
use crate::signals::Listening;
use crate::ui::{Progress, Question};
use drift::DriftAnswers;
pub(crate) use request::Request;

pub(crate) const DEFAULT_PARALLELISM: usize = 10;
const MOST_REFRESHES_AT_ONCE: usize = 64;

/// A project with its state locked and its providers started.
pub(crate) struct Workflow<'a> {
    context: &'a Context,
    /// First, so that a run which is cut short saves its state before it waits for providers.
    held: Held,
    backend: Backend,
    current: Current,
    project: Project,
    program: Program,
    rulebook: Option<Box<dyn Rules>>,
    installed: Installed,
    progress: Rc<Progress>,
    /// As it was given.
    parallelism: Option<usize>,
    /// The instances that applies have set out to create or update.
    pub(crate) written: HashMap<InstanceAddress, Action>,
    _listening: Listening,
}

impl<'a> Workflow<'a> {
    /// For the project in the working directory.
    pub(crate) async fn open(
        context: &'a Context,
        request: &Request,
        access: Access,
    ) -> Result<Self, Diagnostics> {
        let head_start = HeadStart::begin(context);
        let mut project = Project::load(context, Values::Required).await?;
        project.scope = request.scope.clone();
        if context.args.value(&flags::RULES) != Some("off") {
            project.read_rules()?;
        }
        if request.mode != Mode::Destroy {
            project.require_files()?;
        }
        let _lap = context.stopwatch.phase(Phase::State);
        let backend = Backend::locate_for_plans(context, project.backend())?;
        Self::assemble(context, project, backend, head_start, access, |_| Ok(())).await
    }

    /// For the project in a saved plan, if nothing has changed under it.
    pub(crate) async fn resume(
        context: &'a Context,
        saved: &mut SavedPlan,
    ) -> Result<Self, Diagnostics> {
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
        let parallelism = context.args.number(&flags::PARALLELISM)?.filter(|count| *count > 0);
        let rulebook = project.rulebook(context)?.map(|it| context.stopwatch.rules(it));
        let (held, current) = backend.hold(context, access).await?;
        let _listening = context.signals.listen();
        admit(&current)?;
        let requirements = with_state(project.requirements(), &current.state);
        let installed = Installed::find(context, &requirements, head_start)?;
        installed.warm_up();
        let _lap = context.stopwatch.phase(Phase::Configuration);
        let concise = context.args.is_on(&flags::CONCISE);
        let progress = Progress::new(context.ui.clone(), context.log.clone(), concise);
        let progress = Rc::new(progress.timed(context.stopwatch.clone()));
        let program = project.program(
            context,
            &current.state,
            installed.providers.clone(),
            progress.clone(),
        )?;
        Ok(Self {
            context,
            held,
            backend,
            current,
            project,
            program,
            rulebook,
            installed,
            progress,
            parallelism,
            written: HashMap::new(),
            _listening,
        })
    }

    pub(crate) fn state(&self) -> &State {
        &self.current.state
    }

    pub(crate) fn tally(&self) -> Tally {
        self.progress.tally()
    }

    /// Plans, shows, asks and applies, round after round. Returns false if one was not approved.
    pub(crate) async fn converge(&mut self, request: &Request) -> Result<bool, Diagnostics> {
        let (mut request, mut rounds) = (request.clone(), Rounds::default());
        let mut answers = DriftAnswers::default();
        loop {
            let (plan, problems) = self.plan_round(&request, &rounds.settled).await;
            if self.ask_for_repairs(&plan, &mut request, &mut answers).await? {
                continue;
            }
            self.show(&plan, problems).await?;
            let args = &self.context.args;
            if args.is_on(&flags::AUTO_APPROVE) && !args.is_on(&ALLOW_LATER_DESTROY) {
                rounds.refuse_unreviewed_destruction(&plan)?;
            }
            if plan.has_changes() && !self.approve(&plan).await? {
                return Ok(false);
            }
            let leftovers = self.apply(&plan).await?;
            if !rounds.conclude(&plan, leftovers)? {
                return Ok(true);
            }
            request.replace.retain(|address| !rounds.settled.contains(address));
            request.repair.retain(|address| !rounds.settled.contains(address));
            self.context.ui.show_warnings();
            let ui = &self.context.ui;
            ui.paragraph(&ui.bold(&format!("Planning round {}.", rounds.next())));
        }
    }

    /// Plans, applies and finishes without showing the plan, which must change only the state.
    pub(crate) async fn apply_unasked(&mut self, request: &Request) -> Result<(), Diagnostics> {
        let (plan, problems) = self.plan(request).await;
        self.context.ui.check(problems)?;
        self.apply(&plan).await?;
        self.finish()?;
        self.context.ui.show_warnings();
        Ok(())
    }

    pub(crate) async fn plan(&self, request: &Request) -> (Plan, Diagnostics) {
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

    /// Plans and finishes with no progress shown, for a command whose output is for programs.
    pub(crate) async fn plan_quietly(&self, request: &Request) -> Result<Plan, Diagnostics> {
        let (plan, mut problems) = self.plan_silently(request).await;
        problems.keep(self.finish());
        self.context.ui.check(problems).map(|()| plan)
    }

    pub(crate) async fn plan_silently(&self, request: &Request) -> (Plan, Diagnostics) {
        self.progress.silence();
        self.plan(request).await
    }

    /// Shows as much as was planned, and then the problems.
    pub(crate) async fn show(
        &self,
        plan: &Plan,
        mut problems: Diagnostics,
    ) -> Result<(), Diagnostics> {
        let ui = &self.context.ui;
        if !self.context.signals.interrupt.is_raised() {
            let _lap = self.context.stopwatch.phase(Phase::Showing);
            problems.keep(show_plan(self.context, plan, &self.installed).await);
        }
        ui.check(problems)?;
        ui.show_warnings();
        Ok(())
    }

    async fn approve(&self, plan: &Plan) -> Result<bool, Diagnostic> {
        let Context { args, ui, signals, .. } = self.context;
        if args.is_on(&flags::AUTO_APPROVE) {
            return Ok(true);
        }
        let unapproved = |why| {
            Diagnostic::error("No approval", format!("{why}. Nothing was changed."))
                .hint("Where nobody can answer, pass -auto-approve or apply a saved plan.")
        };
        if !self.context.may_ask_for_values() {
            return Err(unapproved("The plan needs approval, and input is switched off"));
        }
        ui.write("\n");
        let _lap = self.context.stopwatch.phase(Phase::Approval);
        let answer = ui.ask(approval(plan.mode), signals).await?;
        let answer = answer.ok_or_else(|| unapproved("The input ended before an answer"))?;
        Ok(answer.trim() == "yes")
    }

    pub(crate) async fn apply(&mut self, plan: &Plan) -> Result<Leftovers, Diagnostics> {
        let writes = plan.changes.iter().filter(|change| change.action.writes());
        self.written.extend(writes.map(|it| (it.address.instance.clone(), it.action)));
        let state = std::mem::take(&mut self.current.state);
        let session = self.session();
        let applying = trueup_engine::apply(&session, plan, state, self.held.journal());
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
        self.context.ui.check(problems).map(|()| applied.leftovers)
    }

    /// Saves the state and lets go of it and of the providers.
    pub(crate) fn finish(&self) -> Result<(), Diagnostic> {
        let _lap = self.context.stopwatch.phase(Phase::Saving);
        self.installed.dismiss();
        self.held.release()
    }

    pub(crate) fn refuse_to_overwrite_state(&self, path: &Path) -> Result<(), Diagnostic> {
        if !self.backend.is_at(path) {
            return Ok(());
        }
        let detail = format!("{} is the state.", path.display());
        Err(Diagnostic::error("Invalid plan path", detail).hint("Name another file."))
    }

    pub(crate) fn saved(&self, plan: Plan) -> SavedPlan {
        let (providers, snapshot_id) =
            (self.installed.hashes.clone(), self.current.snapshot_id.clone());
        let workspace = self.project.as_configuration().and_then(|_| self.context.workspace().ok());
        let workspace = workspace.map(Into::into);
        let (project, backend) = (self.project.save(), self.backend.save());
        SavedPlan { plan, project, providers, snapshot_id, workspace, backend }
    }

    pub(crate) fn show_outputs(&self) {
        let (ui, outputs) = (&self.context.ui, &self.state().outputs);
        if ui.is_streaming() {
            ui.emit([Message::outputs(outputs)]);
        } else if !outputs.is_empty() {
            ui.paragraph(&ui.green("Outputs:"));
            ui.paragraph(&outputs_text(outputs));
        }
    }

    fn session(&self) -> Session<'_> {
        Session {
            program: self.program.for_engine(),
            providers: &*self.installed.providers,
            observer: &*self.progress,
            rules: self.rulebook.as_deref(),
            parallelism: self.parallelism.unwrap_or(DEFAULT_PARALLELISM),
            refresh_parallelism: self.parallelism.unwrap_or(MOST_REFRESHES_AT_ONCE),
            interrupt: self.context.signals.interrupt.clone(),
        }
    }

    /// Runs a phase of the engine with its progress shown, and passes an interrupt to the program.
    async fn watched<T>(&self, phase: &str, work: impl Future<Output = T>) -> T {
        let relay = async {
            self.context.signals.interrupt.raised().await;
            self.progress.name_what_is_awaited();
            self.program.interrupt();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = relay => never,
            result = self.progress.during(phase, work) => result,
        }
    }
}

pub(crate) async fn show_plan(
    context: &Context,
    plan: &Plan,
    installed: &Installed,
) -> Result<(), Diagnostic> {
    if context.ui.is_streaming() {
        context.ui.emit(Message::plan(plan));
        return Ok(());
    }
    let changed = plan.changes.iter().map(|change| &change.provider.source);
    let schemas = installed.schemas(changed.chain(plan.drift.iter().map(|it| &it.provider.source)));
    context.ui.paragraph(&plan_text(plan, &schemas.await?, context.ui.color())?);
    Ok(())
}

fn approval(mode: Mode) -> Question<'static> {
    let (title, description) = match mode {
        Mode::Normal => (
            "Do you want to perform these actions?",
            "trueup will perform the actions described above.\n\
             Only 'yes' will be accepted to approve.",
        ),
        Mode::Destroy => (
            "Do you really want to destroy all resources?",
            "trueup will destroy all your managed infrastructure, as shown above.\n\
             There is no undo. Only 'yes' will be accepted to confirm.",
        ),
        Mode::RefreshOnly => (
            "Would you like to update the state to reflect these detected changes?",
            "trueup will write these changes to the state without modifying any real \
             infrastructure.\nThere is no undo. Only 'yes' will be accepted to confirm.",
        ),
    };
    Question { title, description, is_secret: false }
}
