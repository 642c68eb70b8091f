//! What the engine runs.

use std::rc::Rc;

use trueup_diagnostic::Diagnostic;
use trueup_eval::{Options, Terraform};
use trueup_model::state::State;
use trueup_model::{Observer, Providers};
use trueup_pulumi_host::Pulumi;

use super::{Front, Project, Scope, stack};
use crate::context::Context;
use crate::ui::Progress;

pub(crate) enum Program {
    Terraform(Box<Terraform>),
    Pulumi(Box<Pulumi>),
}

impl Program {
    pub(crate) fn for_engine(&self) -> &dyn trueup_model::Program {
        match self {
            Self::Terraform(program) => &**program,
            Self::Pulumi(program) => &**program,
        }
    }

    /// Ends the processes that it has started.
    pub(crate) fn interrupt(&self) {
        match self {
            Self::Terraform(program) => program.interrupt(),
            Self::Pulumi(program) => program.interrupt(),
        }
    }
}

impl Project {
    pub(crate) fn program(
        &self,
        context: &Context,
        state: &State,
        providers: Rc<dyn Providers>,
        progress: Rc<Progress>,
    ) -> Result<Program, Diagnostic> {
        let Front::Pulumi(stack) = &self.front else {
            return Ok(Program::Terraform(self.terraform(context, providers, progress)?.into()));
        };
        let say = Rc::new(move |line: &str| progress.relay(line));
        let options = stack::options(context, self.scope.clone(), say);
        Ok(Program::Pulumi(Pulumi::new(stack.clone(), state, providers, options)?.into()))
    }

    /// For a command that only a Terraform configuration has.
    pub(crate) fn terraform(
        &self,
        context: &Context,
        providers: Rc<dyn Providers>,
        observer: Rc<dyn Observer>,
    ) -> Result<Terraform, Diagnostic> {
        let configuration = self.configuration(context)?;
        let (config, values) = (configuration.config.clone(), configuration.values.clone());
        Ok(Terraform::new(config, values, providers, observer, self.options(context)?))
    }

    pub(crate) fn options(&self, context: &Context) -> Result<Options, Diagnostic> {
        let Scope { targets, excludes, import, only_fetches } = self.scope.clone();
        let working_dir = std::env::current_dir().unwrap_or_else(|_| ".".into());
        Ok(Options {
            original_dir: context.launch_dir.clone(),
            workspace: context.workspace()?.into(),
            plan_timestamp: Some(self.timestamp.clone()),
            targets,
            excludes,
            import,
            only_fetches,
            ..Options::new(working_dir, &context.ui.sources)
        })
    }
}
