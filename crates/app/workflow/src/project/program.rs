//! Turns a project into the program that the engine runs.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_eval::{Options, Terraform};
use trueup_model::state::State;
use trueup_model::{Import, InstanceAddress, Providers, Target};
use trueup_pulumi_host::Pulumi;

use super::{FrontEnd, Project};
use crate::backend::RemoteStateReader;
use crate::options::invalid_option;
use crate::{Context, InstalledProviders, Notice, Prestarted, Result, with_state_providers};

/// The part of a project that a run may touch.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scope {
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// The action that `-invoke` names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invoke: Option<Target>,
    /// The object that the `import` command imports.
    #[serde(skip)]
    pub import: Option<(InstanceAddress, Import)>,
    /// Whether the targets are empty placeholder blocks, whose objects are only read so that
    /// configuration can be generated from them.
    #[serde(skip)]
    pub only_fetches: bool,
}

impl Scope {
    pub(crate) fn pulumi_options(self, context: &Context) -> trueup_pulumi_host::Options {
        let Self { targets, excludes, import, .. } = self;
        let (ui, is_new_stack) = (context.ui.clone(), context.options.is_new_stack);
        let print = Rc::new(move |line: &str| ui.show(Notice::ProgramOutput(line)));
        let stacks = Rc::new(RemoteStateReader::new(context));
        trueup_pulumi_host::Options { targets, excludes, import, is_new_stack, print, stacks }
    }
}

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

    /// Stops the processes that the program has started, such as provisioners.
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
        let FrontEnd::Pulumi(stack) = &self.front_end else {
            return Ok(Program::Terraform(self.terraform(context, providers)?.into()));
        };
        if self.scope.invoke.is_some() {
            let problem = invalid_option("invoke", "A Pulumi program has no actions");
            return Err(problem.hint("Leave the flag out."));
        }
        let options = self.scope.clone().pulumi_options(context);
        Ok(Program::Pulumi(Pulumi::new(stack.clone(), state, providers, options)?.into()))
    }

    /// Prepares the configuration for evaluation without a plan, with the providers that it and
    /// `state` need. A provider is started only if its schemas are not cached or it is called.
    pub fn evaluator(&self, context: &Context, state: &State) -> Result<Terraform> {
        let requirements = with_state_providers(self.requirements(), state);
        let installed = InstalledProviders::find(context, &requirements, Prestarted::default())?;
        Ok(self.terraform(context, installed.providers)?)
    }

    /// The program of a Terraform configuration. This fails for a Pulumi project.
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
        let Scope { targets, excludes, invoke, import, only_fetches } = self.scope.clone();
        let working_dir = std::env::current_dir().unwrap_or_else(|_| ".".into());
        Ok(Options {
            original_dir: context.options.launch_dir.clone(),
            workspace: context.workspace()?.into(),
            plan_timestamp: Some(self.timestamp.clone()),
            targets,
            excludes,
            invoke,
            import,
            only_fetches,
            ..Options::new(working_dir, &context.sources)
        })
    }
}
