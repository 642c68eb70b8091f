//! What every step of a command shares: its options, the user interface, pending warnings, and the
//! facts about the working directory that are looked up only once.

mod encryption;
mod variables;
mod workspace;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use trueup_config::{Loader, Module, Snapshot};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_engine::Interrupt;
use trueup_pulumi_host::Stack;

use crate::options::{Options, invalid_option};
use crate::{EventQueue, Notice, Question, Result, Stopwatch, UserInterface};
pub(crate) use variables::is_flag_error;
pub(crate) use workspace::{DEFAULT_WORKSPACE, valid_workspace};

pub struct Context {
    pub options: Options,
    pub ui: Rc<dyn UserInterface>,
    /// Receives the engine's events.
    pub observer: Rc<EventQueue>,
    /// The files that diagnostics point into.
    pub sources: Sources,
    pub stopwatch: Stopwatch,
    pub interrupt: Interrupt,
    /// Starts as its default value.
    pub state: ContextState,
}

/// What a [`Context`] collects and caches while the command runs.
#[derive(Default)]
pub struct ContextState {
    /// Warnings are held back so that they appear after the plan, where they will be noticed.
    warnings: RefCell<Diagnostics>,
    workspace: OnceCell<Result<String, Diagnostic>>,
    stack: OnceCell<Result<Option<Stack>, Diagnostic>>,
    encryption: RefCell<Option<encryption::EvaluatedEncryption>>,
}

impl Context {
    /// Fails with `problems` if any is an error. Otherwise they are kept to be shown later.
    pub fn check(&self, problems: impl Into<Diagnostics>) -> Result<()> {
        let problems = problems.into();
        if problems.has_errors() {
            return Err(problems);
        }
        self.state.warnings.borrow_mut().extend(problems);
        Ok(())
    }

    /// Runs a step that collects diagnostics and returns `None` on failure, and checks them.
    pub(crate) fn checked<T>(&self, step: impl FnOnce(&mut Diagnostics) -> Option<T>) -> Result<T> {
        let mut problems = Diagnostics::new();
        match step(&mut problems) {
            Some(result) => self.check(problems).map(|()| result),
            None => Err(problems),
        }
    }

    pub fn take_warnings(&self) -> Diagnostics {
        self.state.warnings.take().deduplicated()
    }

    /// Shows the pending warnings as part of the normal output. Commands whose output is read by
    /// programs do not call this, and their warnings are reported with the errors at the end.
    pub fn show_warnings(&self) {
        self.ui.show(Notice::Warnings(self.take_warnings()));
    }

    /// Asks a question whose answer is not secret. Returns the trimmed answer, or `None` if the
    /// input has ended.
    pub(crate) async fn ask(
        &self,
        title: &str,
        description: &str,
    ) -> Result<Option<String>, Diagnostic> {
        let answer = self.ui.ask(Question { title, description, is_secret: false }).await?;
        Ok(answer.map(|it| it.trim().into()))
    }

    /// Asks for approval, which only "yes" gives. `hint` says how to approve without being asked.
    pub async fn confirm(&self, title: &str, about: &str, hint: &str) -> Result<bool, Diagnostic> {
        let answer = self.ask(title, about).await?;
        let detail = "The input ended before an answer. Nothing was changed.";
        Ok(answer.ok_or_else(|| Diagnostic::error("No approval", detail).hint(hint))? == "yes")
    }

    /// The selected stack, or `None` if the working directory is not a Pulumi project.
    pub(crate) fn stack(&self) -> Result<Option<&Stack>, Diagnostic> {
        self.stack_named(self.options.stack.as_deref())
    }

    /// The first call selects the stack for the whole command. Later calls ignore `name`.
    pub(crate) fn stack_named(&self, name: Option<&str>) -> Result<Option<&Stack>, Diagnostic> {
        let found = self.state.stack.get_or_init(|| {
            let needs_pulumi = |flag| invalid_option(flag, "This directory has no Pulumi.yaml");
            match trueup_pulumi_host::Project::find(".".as_ref(), &self.sources)? {
                None if self.options.stack.is_some() => Err(needs_pulumi("stack")),
                None if self.options.is_new_stack => Err(needs_pulumi("new-stack")),
                None => Ok(None),
                Some(_) if !self.options.variables.is_empty() => {
                    Err(Diagnostic::unsupported("-var and -var-file for a Pulumi program")
                        .hint("Put the value under `config` in the stack's Pulumi.STACK.yaml."))
                }
                Some(project) => project.stack(name).map(Some),
            }
        });
        found.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// The configuration files in the working directory, and the installed modules.
    pub(crate) fn files(&self) -> Snapshot {
        Snapshot::of_directory(".").with_data_dir(&self.options.data_dir)
    }

    /// Parses the root module. The loader can then go on to the modules that it calls.
    pub(crate) fn load_root(&self, files: Snapshot) -> Result<(Loader, Arc<Module>)> {
        let mut loader = Loader::new(files, &self.sources);
        let root = self.checked(|problems| loader.root(problems))?;
        Ok((loader, root))
    }
}
