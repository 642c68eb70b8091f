//! The front end. Only this module knows whether a project is a Terraform configuration or
//! a Pulumi program.

mod imports;
mod program;
mod saved;
mod scope;
pub(crate) mod stack;

use std::sync::Arc;

use trueup_config::{Config, Loader, RootValues, Snapshot, configuration_json};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_matcher::Rulebook;
use trueup_model::state::State;
use trueup_provider_install::{Requirement, Requirements};
use trueup_pulumi_host::Stack;
use trueup_report::timings::Phase;
use trueup_report::{PlanContext, Schemas};

use crate::backend::Backend;
use crate::context::{Context, is_flag_error};
use crate::options::invalid_option;
use crate::providers::setup_with;
pub(crate) use imports::Undeclared;
pub(crate) use program::Program;
pub(crate) use saved::SavedProject;
pub use scope::Scope;

pub struct Project {
    front: Front,
    pub(crate) scope: Scope,
    /// `None` if rules are off.
    rules: Option<trueup_matcher::RuleFiles>,
    /// When it was loaded for planning.
    timestamp: String,
}

enum Front {
    Terraform(Configuration),
    Pulumi(Stack),
}

pub(crate) struct Configuration {
    pub(crate) config: Arc<Config>,
    values: RootValues,
    snapshot: Snapshot,
    /// The variables that were given a passphrase, which is neither saved nor shown.
    passphrases: Vec<trueup_value::Str>,
}

impl Configuration {
    fn new(context: &Context, config: Config, values: RootValues, loader: Loader) -> Self {
        let secret = values.given.iter().filter(|(_, it)| context.is_passphrase(&it.value));
        let passphrases = secret.map(|(name, _)| name.clone()).collect();
        Self { config: config.into(), values, snapshot: loader.into_snapshot(), passphrases }
    }

    fn withholds(&self, name: &str) -> bool {
        self.passphrases.iter().any(|it| **it == *name)
            || self.config.root().module.variables.get(name).is_some_and(|it| it.ephemeral)
    }
}

/// What a command needs of the root module's variables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Values {
    /// Every one, asked for if need be.
    Required,
    /// Those that are given. The others are unknown.
    Optional,
    /// Only those that module sources and the backend use.
    Static,
}

impl Project {
    pub async fn load(context: &Context, needs: Values) -> Result<Self, Diagnostics> {
        Self::load_with(context, needs, |_| {}).await
    }

    /// `prepare` sees the loader before it follows any module call.
    pub(crate) async fn load_with(
        context: &Context,
        needs: Values,
        prepare: impl FnOnce(&mut Loader),
    ) -> Result<Self, Diagnostics> {
        let _lap = context.stopwatch.phase(Phase::Configuration);
        let front = match context.stack()? {
            Some(stack) => stack.project.check().map(|()| Front::Pulumi(stack.clone()))?,
            None => Front::Terraform(Self::load_configuration(context, needs, prepare).await?),
        };
        let timestamp = format!("{:.0}", jiff::Timestamp::now());
        Ok(Self { front, scope: Scope::default(), rules: None, timestamp })
    }

    async fn load_configuration(
        context: &Context,
        needs: Values,
        prepare: impl FnOnce(&mut Loader),
    ) -> Result<Configuration, Diagnostics> {
        let (mut loader, root) = context.load_root(context.files())?;
        prepare(&mut loader);
        context.options.tests.iter().cloned().for_each(|search| loader.include_tests(search));
        let (mut values, mut problems) = context.variable_values(&root);
        if needs == Values::Required && !problems.has_errors() {
            if context.options.may_ask && !values.missing(&root).is_empty() {
                refuse_uninitialized(context, &values)?;
                let _lap = context.stopwatch.phase(Phase::Input);
                context.ask_for_variables(&root, &mut values).await?;
            }
            values.report_missing(&root, &mut problems);
        }
        let config = load_tree(context, &mut loader, &values, problems, needs)?;
        Ok(Configuration::new(context, config, values, loader))
    }

    /// The tree of modules. Fails for a Pulumi program, which the command does not support.
    pub fn config(&self, context: &Context) -> Result<&Arc<Config>, Diagnostic> {
        Ok(&self.configuration(context)?.config)
    }

    fn configuration(&self, context: &Context) -> Result<&Configuration, Diagnostic> {
        self.as_configuration().ok_or_else(|| {
            Diagnostic::unsupported(format!("`{}` for a Pulumi program", context.options.command))
                .hint("`trueup plan` runs the program, and changes nothing.")
        })
    }

    pub(crate) fn as_configuration(&self) -> Option<&Configuration> {
        if let Front::Terraform(configuration) = &self.front { Some(configuration) } else { None }
    }

    pub(crate) fn backend(&self) -> Option<trueup_config::Backend> {
        self.as_configuration()?.config.backend.clone()
    }

    /// Reads the project's state without locking it.
    pub fn read_state(&self, context: &Context) -> Result<State, Diagnostics> {
        Ok(Backend::locate(context, || Ok(self.backend()))?.read(context)?.state)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.as_configuration().is_some_and(|it| it.config.root().module.files.is_empty())
    }

    /// Running in the wrong directory must not look like a wish to destroy everything.
    pub fn require_files(&self) -> Result<(), Diagnostic> {
        if !self.is_empty() {
            return Ok(());
        }
        let dir = std::env::current_dir().unwrap_or_default();
        let detail = format!("{} holds no .tf or .tofu files.", dir.display());
        Err(Diagnostic::error("No configuration files", detail)
            .hint("Check the directory. To destroy all that a state holds, run `trueup destroy`."))
    }

    /// Turns the rules on, as the project's own settings and packs adjust them.
    pub fn read_rules(&mut self, context: &Context) -> Result<(), Diagnostic> {
        let read = || trueup_matcher::RuleFiles::read(".".as_ref());
        self.rules = context.options.uses_rules.then(read).transpose()?;
        Ok(())
    }

    pub fn rulebook(&self, context: &Context) -> Result<Option<Rulebook>, Diagnostics> {
        let _lap = context.stopwatch.phase(Phase::Rules);
        let Some(files) = &self.rules else { return Ok(None) };
        let mut rulebook = trueup_builtin_rules::load(files, &context.sources)?;
        for setting in &context.options.drift_modes {
            rulebook.set_drift_mode(setting).map_err(|problem| {
                let hint =
                    "Write -drift=warn for everything, or -drift=module.app=warn for a part.";
                invalid_option("drift", problem).hint(hint)
            })?;
        }
        Ok(Some(rulebook))
    }

    pub fn requirements(&self) -> Requirements {
        match &self.front {
            Front::Terraform(configuration) => requirements(&configuration.config),
            Front::Pulumi(stack) => stack::requirements(stack),
        }
    }

    /// The parts of a plan's JSON that come from the project.
    pub fn describe(&self, schemas: &Schemas) -> Result<PlanContext, Diagnostic> {
        let timestamp = self.timestamp.clone();
        let Some(whole @ Configuration { config, values, .. }) = self.as_configuration() else {
            return Ok(PlanContext {
                variables: Default::default(),
                configuration: None,
                timestamp,
            });
        };
        let variables = config.root().module.variables.values();
        let variables = variables.filter_map(|variable| {
            // Of an ephemeral variable or a passphrase, only what the configuration says anyway.
            let given =
                values.given.get(&variable.name).filter(|_| !whole.withholds(&variable.name));
            let value = given.map(|it| &it.value).or(variable.default.as_ref())?;
            Some((variable.name.clone(), value.unmarked_deep()))
        });
        Ok(PlanContext {
            variables: variables.collect(),
            configuration: Some(configuration_json(config, schemas)?),
            timestamp,
        })
    }
}

fn requirements(config: &Config) -> Requirements {
    let required = config.requirements.iter().map(|(source, it)| {
        (source.clone(), Requirement { constraints: it.constraints.clone(), span: Some(it.span) })
    });
    required.collect()
}

/// Nobody should type in values, only to be told to run `init`. Other problems may go with the
/// answers, and so are left for later.
fn refuse_uninitialized(context: &Context, values: &RootValues) -> Result<(), Diagnostics> {
    let mut loader = Loader::new(context.files(), &context.sources);
    let (found, mut problems) = (&mut Diagnostics::new(), Diagnostics::new());
    match loader.load(values, context.workspace()?, found) {
        Some(config) => {
            setup_with(context, found).resolve(&requirements(&config), &mut problems);
        }
        None => {
            problems.extend(found.iter().filter(|it| it.summary == "Module not installed").cloned())
        }
    }
    if problems.has_errors() { Err(problems) } else { Ok(()) }
}

/// Reports the tree's problems together with those of the values, as far as these matter.
fn load_tree(
    context: &Context,
    loader: &mut Loader,
    values: &RootValues,
    of_values: Diagnostics,
    needs: Values,
) -> Result<Config, Diagnostics> {
    let workspace = context.workspace()?;
    context.checked(|problems| {
        context.evaluate_encryption(&*loader.root(problems)?, values);
        let config = loader.load(values, workspace, problems);
        let all_matter = needs != Values::Static || config.is_none();
        problems.extend(of_values.into_iter().filter(|it| all_matter || is_flag_error(it)));
        config
    })
}
