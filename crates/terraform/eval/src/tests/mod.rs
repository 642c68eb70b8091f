//! These tests plan and apply configurations with the real engine and an in-process provider, and
//! check the plans and the provider calls.

mod chains;
mod conditions;
mod costs;
mod cuts;
mod ephemeral;
mod instances;
mod order;
mod providers;
mod provisioners;
mod refactoring;
mod refusals;
mod settings;
mod targeting;
mod toy;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use trueup_config::{Loader, RootValues, Snapshot};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_engine::{PlanOptions, Session};
use trueup_model::plan::Plan;
use trueup_model::state::{Journal, Record, State};
use trueup_model::{Action, Event, Mode, Observer, Rules, Target};

use crate::{Options, Terraform};
use toy::{CallLog, ToyProviders};

/// A working directory with its configuration and state. In `files`, a line `--- PATH` starts
/// another file.
struct Project {
    dir: tempfile::TempDir,
    files: String,
    state: State,
    log: CallLog,
    mode: Mode,
    refresh: bool,
    options: Options,
    rules: Option<Rc<dyn Rules>>,
    /// The diagnostics of the last plan or apply.
    problems: Diagnostics,
    /// The instances whose changes the last apply stopped.
    stopped: Vec<String>,
    command_output: Rc<OutputLines>,
}

#[derive(Default)]
struct OutputLines(RefCell<Vec<String>>);

impl Observer for OutputLines {
    fn notify(&self, event: Event) {
        if let Event::CommandOutput { line, .. } = event {
            self.0.borrow_mut().push(line);
        }
    }
}

struct NoJournal;

#[async_trait(?Send)]
impl Journal for NoJournal {
    async fn append(&self, _: Record) -> Result<(), Diagnostic> {
        Ok(())
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

fn targets(addresses: &[&str]) -> Vec<Target> {
    addresses.iter().map(|address| address.parse().unwrap()).collect()
}

impl Project {
    fn new(files: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let options = Options::new(dir.path(), &Sources::default());
        let (state, log, mode, rules, problems, command_output, stopped) = Default::default();
        Self {
            dir,
            files: files.into(),
            state,
            log,
            mode,
            refresh: true,
            options,
            rules,
            problems,
            command_output,
            stopped,
        }
    }

    /// Makes a project in which `files` have been applied.
    fn applied(files: &str) -> Self {
        let mut project = Self::new(files);
        project.apply();
        assert_eq!(project.errors(), [""; 0]);
        project
    }

    fn edit(&mut self, from: &str, to: &str) -> &mut Self {
        assert!(self.files.contains(from), "{from}");
        self.files = self.files.replace(from, to);
        self
    }

    fn write(&mut self, files: &str) -> &mut Self {
        self.files = files.into();
        self
    }

    fn in_mode(&mut self, mode: Mode) -> &mut Self {
        self.mode = mode;
        self
    }

    fn program(&self) -> Terraform {
        let all = format!("main.tf\n{}", self.files);
        let files = all.split("--- ").map(|file| file.split_once('\n').unwrap());
        let (values, mut problems) = (RootValues::default(), Diagnostics::new());
        let mut loader = Loader::new(Snapshot::of_files(files), &self.options.sources);
        let config = loader.load(&values, "default", &mut problems);
        let config = Arc::new(config.unwrap_or_else(|| panic!("{problems:?}")));
        let providers = Rc::new(ToyProviders(self.log.clone()));
        Terraform::new(config, values, providers, self.command_output.clone(), self.options.clone())
    }

    fn in_session<T>(&self, program: &Terraform, work: impl AsyncFnOnce(&Session) -> T) -> T {
        let (providers, observer) = (&ToyProviders(self.log.clone()), &*self.command_output);
        let (rules, interrupt) = (self.rules.as_deref(), Default::default());
        self.log.take();
        let (parallelism, refresh_parallelism) = (10, 10);
        let session = Session {
            program,
            providers,
            observer,
            rules,
            parallelism,
            refresh_parallelism,
            interrupt,
        };
        block_on(work(&session))
    }

    fn make_plan(&mut self) -> Plan {
        let options = PlanOptions {
            mode: self.mode,
            refresh: self.refresh,
            replace: Vec::new(),
            repair: Vec::new(),
        };
        let plan =
            async |session: &Session| trueup_engine::plan(session, &self.state, &options).await;
        let (plan, problems) = self.in_session(&self.program(), plan);
        self.problems = problems;
        plan
    }

    /// One line for each change that a plan would show.
    fn plan(&mut self) -> Vec<String> {
        let plan = self.make_plan();
        assert!(!plan.errored, "{:?}", self.problems);
        let lines = plan.changes.iter().filter(|change| change.is_notable()).map(|change| {
            let mut words = vec![change.address.to_string()];
            words.extend((change.action != Action::NoOp).then(|| format!("{:?}", change.action)));
            words.extend(change.reason.map(|reason| format!("{reason:?}")));
            words.extend(change.moved_from.iter().map(|from| format!("from {from}")));
            words.extend(change.imported.iter().map(|_| "imported".into()));
            words.join(" ")
        });
        lines.collect()
    }

    /// The summaries of the errors that stop a plan.
    fn refusal(&mut self) -> Vec<&str> {
        self.make_plan();
        self.errors()
    }

    /// Plans, applies the plan with a new program as if it had been saved, and returns the provider
    /// calls of the apply.
    fn apply(&mut self) -> Vec<String> {
        let plan = self.make_plan();
        assert!(!plan.errored, "{:?}", self.problems);
        self.apply_with(&self.program(), &plan)
    }

    fn apply_with(&mut self, program: &Terraform, plan: &Plan) -> Vec<String> {
        let state = self.state.clone();
        let apply =
            async |session: &Session| trueup_engine::apply(session, plan, state, &NoJournal).await;
        let applied = self.in_session(program, apply);
        (self.state, self.problems) = (applied.state, applied.diagnostics);
        self.stopped = applied.leftovers.stopped.iter().map(ToString::to_string).collect();
        self.log.take()
    }

    fn errors(&self) -> Vec<&str> {
        self.problems.iter().filter(|it| it.is_error()).map(|it| it.summary.as_str()).collect()
    }

    fn warnings(&self) -> Vec<&str> {
        self.problems.iter().filter(|it| !it.is_error()).map(|it| it.summary.as_str()).collect()
    }

    fn output(&self, name: &str) -> String {
        self.state.outputs.get(name).map_or("(none)".into(), |it| format!("{:?}", it.value))
    }

    fn addresses(&self) -> Vec<String> {
        self.state.instances.keys().map(ToString::to_string).collect()
    }
}
