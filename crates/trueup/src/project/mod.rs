//! The front end. Only this module knows that a project is a Terraform configuration.

mod saved;
mod scope;
mod variables;

use std::rc::Rc;
use std::sync::Arc;

use trueup_config::{Config, Loader, Module, RootValues, Snapshot, configuration_json};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_install::{Requirement, Requirements};
use trueup_model::{Observer, Providers};
use trueup_report::{PlanContext, Schemas};
use trueup_rules::Rulebook;
use trueup_terraform::{Options, Terraform};

use crate::backend::{Declared, WORKSPACE};
use crate::context::Context;
pub(crate) use saved::SavedProject;
pub(crate) use scope::{Scope, addresses};

/// What the engine runs.
pub(crate) type Program = Terraform;

pub(crate) struct Project {
    pub(crate) config: Arc<Config>,
    pub(crate) scope: Scope,
    values: RootValues,
    snapshot: Snapshot,
    /// `None` if rules are off.
    rules: Option<trueup_rules::Project>,
    /// When it was loaded for planning.
    timestamp: String,
}

/// What a command needs of the root module's variables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Values {
    /// Every one, asked for if need be.
    Required,
    /// Those that are given. The others are unknown.
    Optional,
    /// Only those that module sources and the backend use.
    Static,
}

impl Project {
    pub(crate) async fn load(context: &Context, needs: Values) -> Result<Self, Diagnostics> {
        let (mut loader, root) = open(context)?;
        let (mut values, mut problems) = variables::gather(context, &root);
        if needs == Values::Required && !problems.has_errors() {
            if context.may_ask_for_values() {
                variables::ask(context, &root, &mut values).await?;
            }
            values.report_missing(&root, &mut problems);
        }
        let config = load_tree(context, &mut loader, &values, problems, needs)?;
        let timestamp = format!("{:.0}", jiff::Timestamp::now());
        let snapshot = loader.into_snapshot();
        Ok(Self {
            config: config.into(),
            scope: Scope::default(),
            values,
            snapshot,
            rules: None,
            timestamp,
        })
    }

    /// Reads no more than it takes to find the state.
    pub(crate) fn find_backend(context: &Context) -> Result<Declared, Diagnostics> {
        let (mut loader, root) = open(context)?;
        let declared = match &root.backend {
            None => Declared::Nothing,
            Some(backend) if backend.path.is_none() => Declared::Local { path: None },
            Some(_) => {
                let (values, problems) = variables::gather(context, &root);
                backend_of(&load_tree(context, &mut loader, &values, problems, Values::Static)?)
            }
        };
        // Warnings about the configuration are for the commands that use it.
        context.ui.take_warnings();
        Ok(declared)
    }

    pub(crate) fn backend(&self) -> Declared {
        backend_of(&self.config)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.config.root().module.files.is_empty()
    }

    /// Running in the wrong directory must not look like a wish to destroy everything.
    pub(crate) fn require_files(&self) -> Result<(), Diagnostic> {
        if !self.is_empty() {
            return Ok(());
        }
        let dir = std::env::current_dir().unwrap_or_default();
        let detail = format!("{} holds no .tf or .tofu files.", dir.display());
        Err(Diagnostic::error("No configuration files", detail)
            .hint("Check the directory. To destroy all that a state holds, run `trueup destroy`."))
    }

    /// Turns the rules on, as the project's own settings and packs adjust them.
    pub(crate) fn read_rules(&mut self) -> Result<(), Diagnostic> {
        self.rules = Some(trueup_rules::Project::read(".".as_ref())?);
        Ok(())
    }

    pub(crate) fn rulebook(&self, context: &Context) -> Result<Option<Rulebook>, Diagnostics> {
        self.rules.as_ref().map(|files| Rulebook::load(files, &context.ui.sources)).transpose()
    }

    pub(crate) fn requirements(&self) -> Requirements {
        let required = self.config.requirements.iter().map(|(source, it)| {
            (
                source.clone(),
                Requirement { constraints: it.constraints.clone(), span: Some(it.span) },
            )
        });
        required.collect()
    }

    pub(crate) fn program(
        &self,
        context: &Context,
        providers: Rc<dyn Providers>,
        observer: Rc<dyn Observer>,
    ) -> Program {
        let Scope { targets, excludes, import } = self.scope.clone();
        let options = Options {
            original_dir: context.launch_dir.clone(),
            workspace: WORKSPACE.into(),
            plan_timestamp: Some(self.timestamp.clone()),
            targets,
            excludes,
            import,
            ..Options::new(
                std::env::current_dir().unwrap_or_else(|_| ".".into()),
                &context.ui.sources,
            )
        };
        Terraform::new(self.config.clone(), self.values.clone(), providers, observer, options)
    }

    /// The parts of a plan's JSON that come from the project.
    pub(crate) fn describe(&self, schemas: &Schemas) -> Result<PlanContext, Diagnostic> {
        let variables = self.config.root().module.variables.values().filter(|it| !it.ephemeral);
        let variables = variables.filter_map(|variable| {
            let given = self.values.given.get(&variable.name).map(|it| &it.value);
            Some((variable.name.clone(), given.or(variable.default.as_ref())?.clone()))
        });
        Ok(PlanContext {
            variables: variables.collect(),
            configuration: Some(configuration_json(&self.config, schemas)?),
            timestamp: self.timestamp.clone(),
        })
    }
}

fn open(context: &Context) -> Result<(Loader, Arc<Module>), Diagnostics> {
    open_snapshot(context, Snapshot::of_directory(".").with_data_dir(&context.data_dir))
}

fn open_snapshot(context: &Context, files: Snapshot) -> Result<(Loader, Arc<Module>), Diagnostics> {
    let mut loader = Loader::new(files, &context.ui.sources);
    let root = context.ui.checked(|problems| loader.root(problems))?;
    Ok((loader, root))
}

/// Reports the tree's problems together with those of the values, as far as these matter.
fn load_tree(
    context: &Context,
    loader: &mut Loader,
    values: &RootValues,
    of_values: Diagnostics,
    needs: Values,
) -> Result<Config, Diagnostics> {
    context.ui.checked(|problems| {
        let config = loader.load(values, WORKSPACE, problems);
        let all_matter = needs != Values::Static || config.is_none();
        problems.extend(of_values.into_iter().filter(|it| all_matter || variables::is_misuse(it)));
        config
    })
}

fn backend_of(config: &Config) -> Declared {
    match config.root().module.backend {
        Some(_) => Declared::Local { path: config.state_path.as_deref().map(Into::into) },
        None => Declared::Nothing,
    }
}
