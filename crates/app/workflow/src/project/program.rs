//! What the engine runs.

use std::rc::Rc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_eval::{Options, Terraform};
use trueup_model::Providers;
use trueup_model::state::State;
use trueup_pulumi_host::Pulumi;

use super::{Front, Project, Scope, stack};
use crate::context::Context;
use crate::providers::{HeadStart, Installed, with_state};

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
    ) -> Result<Program, Diagnostic> {
        let Front::Pulumi(stack) = &self.front else {
            return Ok(Program::Terraform(self.terraform(context, providers)?.into()));
        };
        let options = stack::options(context, self.scope.clone());
        Ok(Program::Pulumi(Pulumi::new(stack.clone(), state, providers, options)?.into()))
    }

    /// Prepares the configuration for evaluation without a plan, with the providers that it and
    /// `state` need. A provider is started only if its schemas are not cached or it is called.
    pub fn evaluator(&self, context: &Context, state: &State) -> Result<Terraform, Diagnostics> {
        let requirements = with_state(self.requirements(), state);
        let installed = Installed::find(context, &requirements, HeadStart::default())?;
        Ok(self.terraform(context, installed.providers)?)
    }

    /// For a command that only a Terraform configuration has.
    pub(crate) fn terraform(
        &self,
        context: &Context,
        providers: Rc<dyn Providers>,
    ) -> Result<Terraform, Diagnostic> {
        let configuration = self.configuration(context)?;
        let (config, values) = (configuration.config.clone(), configuration.values.clone());
        Ok(Terraform::new(
            config,
            values,
            providers,
            context.observer.clone(),
            self.options(context)?,
        ))
    }

    pub fn options(&self, context: &Context) -> Result<Options, Diagnostic> {
        let Scope { targets, excludes, import, only_fetches } = self.scope.clone();
        let working_dir = std::env::current_dir().unwrap_or_else(|_| ".".into());
        Ok(Options {
            original_dir: context.options.launch_dir.clone(),
            workspace: context.workspace()?.into(),
            plan_timestamp: Some(self.timestamp.clone()),
            targets,
            excludes,
            import,
            only_fetches,
            ..Options::new(working_dir, &context.sources)
        })
    }
}
