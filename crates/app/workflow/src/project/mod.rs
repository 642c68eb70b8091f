//! Loading a project, which is either a Terraform configuration or a stack of a Pulumi program.
//! This module hides the difference from the code that plans and applies.

mod imports;
mod other_files;
mod program;
mod saved;
mod stack;

use std::sync::Arc;

use trueup_config::{Config, Loader, RootValues, Snapshot, configuration_json};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_matcher::Rulebook;
use trueup_model::state::State;
use trueup_module_install::ModuleInstaller;
use trueup_provider_install::{Requirement, Requirements};
use trueup_pulumi_host::Stack;
use trueup_report::timings::Phase;
use trueup_report::{PlanContext, Schemas};

use crate::context::{Context, is_flag_error};
use crate::options::invalid_option;
use crate::providers::unchecked_setup;
use crate::{Backend, Result};
pub(crate) use imports::UndeclaredImport;
pub(crate) use program::Program;
pub use program::Scope;
pub(crate) use saved::SavedProject;

pub struct Project {
    front_end: FrontEnd,
    pub(crate) scope: Scope,
    /// The project's rule settings and packs, or `None` if rules are off.
    rules: Option<trueup_matcher::RuleFiles>,
    /// The time of loading, which becomes the plan's timestamp.
    timestamp: String,
}

enum FrontEnd {
    Terraform(Configuration),
    Pulumi(Stack),
}

struct Configuration {
    config: Arc<Config>,
    values: RootValues,
    snapshot: Snapshot,
    /// The names of the variables whose value is an encryption passphrase. Those values are never
    /// saved or shown.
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

/// Which of the root module's variables a command needs values for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NeededValues {
    /// Every variable needs a value, and the user is asked for missing ones.
    Required,
    /// Variables without a value are treated as unknown.
    Optional,
    /// Only the variables that module sources and the backend refer to need a value.
    Static,
}

impl Project {
    pub async fn load(context: &Context, needs: NeededValues) -> Result<Self> {
        Self::load_with(context, needs, None).await
    }

    /// With an installer, missing remote modules are installed as the loader reaches their calls.
    /// The flag beside it says whether to fetch installed modules again.
    pub(crate) async fn load_with(
        context: &Context,
        needs: NeededValues,
        installer: Option<(ModuleInstaller, bool)>,
    ) -> Result<Self> {
        let _timer = context.stopwatch.phase(Phase::Configuration);
        if let Some(stack) = context.stack()? {
            stack.project.check()?;
            return Ok(Self::new(FrontEnd::Pulumi(stack.clone())));
        }
        let (mut loader, root) = context.load_root(context.files())?;
        if let Some((installer, upgrade)) = installer {
            loader.fetch_with(Box::new(installer), upgrade);
        }
        context.options.tests.iter().cloned().for_each(|search| loader.include_tests(search));
        let (mut values, mut problems) = context.variable_values(&root);
        if needs == NeededValues::Required && !problems.has_errors() {
            if context.options.may_ask && !values.missing(&root).is_empty() {
                refuse_uninitialized(context, &values)?;
                let _timer = context.stopwatch.phase(Phase::Input);
                context.ask_for_variables(&root, &mut values).await?;
            }
            values.report_missing(&root, &mut problems);
        }
        let config = load_tree(context, &mut loader, &values, problems, needs)?;
        Ok(Self::new(FrontEnd::Terraform(Configuration::new(context, config, values, loader))))
    }

    fn new(front_end: FrontEnd) -> Self {
        let timestamp = format!("{:.0}", jiff::Timestamp::now());
        Self { front_end, scope: Scope::default(), rules: None, timestamp }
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

    /// The tree of modules, or `None` for a Pulumi program.
    pub(crate) fn as_config(&self) -> Option<&Config> {
        self.as_configuration().map(|it| &*it.config)
    }

    fn as_configuration(&self) -> Option<&Configuration> {
        if let FrontEnd::Terraform(it) = &self.front_end { Some(it) } else { None }
    }

    /// Reads the project's state without locking it.
    pub fn read_state(&self, context: &Context) -> Result<State> {
        Ok(Backend::locate(context, self.as_config())?.read(context)?.state)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.as_config().is_some_and(|it| it.root().module.files.is_empty())
    }

    /// Fails if there are no configuration files. Otherwise a run in the wrong directory would plan
    /// to destroy everything.
    pub fn require_files(&self) -> Result<(), Diagnostic> {
        if !self.is_empty() {
            return Ok(());
        }
        let dir = std::env::current_dir().unwrap_or_default();
        if let Some(problem) = other_files::refusal(&dir) {
            return Err(problem);
        }
        let detail = format!("{} holds no .tf or .tofu files.", dir.display());
        Err(Diagnostic::error("No configuration files", detail)
            .hint("Check the directory. To destroy all that a state holds, run `trueup destroy`."))
    }

    /// Reads the project's rule settings and packs, unless the options switch rules off.
    pub fn read_rules(&mut self, context: &Context) -> Result<(), Diagnostic> {
        let read = || trueup_matcher::RuleFiles::read(".".as_ref());
        self.rules = context.options.uses_rules.then(read).transpose()?;
        Ok(())
    }

    pub fn rulebook(&self, context: &Context) -> Result<Option<Rulebook>> {
        let _timer = context.stopwatch.phase(Phase::Rules);
        let Some(files) = &self.rules else { return Ok(None) };
        let mut rulebook = trueup_builtin_rules::load(files, &context.sources)?;
        let hint = "Write -drift=warn for everything, or -drift=module.app=warn for a part.";
        for mode in &context.options.drift_modes {
            rulebook.set_drift_mode(mode).map_err(|why| invalid_option("drift", why).hint(hint))?;
        }
        Ok(Some(rulebook))
    }

    pub fn requirements(&self) -> Requirements {
        match &self.front_end {
            FrontEnd::Terraform(configuration) => requirements(&configuration.config),
            FrontEnd::Pulumi(stack) => stack::requirements(stack),
        }
    }

    /// The parts of a plan's JSON that come from the project.
    pub fn describe(&self, schemas: &Schemas) -> Result<PlanContext, Diagnostic> {
        let timestamp = self.timestamp.clone();
        let Some(whole @ Configuration { config, values, .. }) = self.as_configuration() else {
            let variables = Default::default();
            return Ok(PlanContext { variables, configuration: None, timestamp });
        };
        let variables = config.root().module.variables.values();
        let variables = variables.filter_map(|variable| {
            // For an ephemeral variable or a passphrase, show only the default, which is in the
            // configuration anyway.
            let given =
                values.given.get(&variable.name).filter(|_| !whole.withholds(&variable.name));
            let value = given.map(|it| &it.value).or(variable.default.as_ref())?;
            Some((variable.name.clone(), value.unmarked_deep()))
        });
        let configuration = Some(configuration_json(config, schemas)?);
        Ok(PlanContext { variables: variables.collect(), configuration, timestamp })
    }
}

fn requirements(config: &Config) -> Requirements {
    let required = config.requirements.iter().map(|(source, it)| {
        let (constraints, uses_store) = (it.constraints.clone(), it.uses_store);
        (
            source.clone(),
            Requirement { constraints, span: Some(it.span), uses_store, names_host: it.names_host },
        )
    });
    required.collect()
}

/// Fails if modules or providers are not installed, so that the user does not type in variable
/// values only to be told to run `init`. Other errors are left for later, since the answers may
/// resolve them.
fn refuse_uninitialized(context: &Context, values: &RootValues) -> Result<()> {
    let mut loader = Loader::new(context.files(), &context.sources);
    let (found, mut problems) = (&mut Diagnostics::new(), Diagnostics::new());
    if let Some(config) = loader.load(values, context.workspace()?, found) {
        unchecked_setup(context, found).resolve(&requirements(&config), &mut problems);
    } else {
        problems.extend(found.iter().filter(|it| it.summary == "Module not installed").cloned());
    }
    if problems.has_errors() { Err(problems) } else { Ok(()) }
}

/// Loads the child modules. Their problems are reported together with `of_values`, the problems of
/// the variable values, which are mostly ignored if only static values are needed.
fn load_tree(
    context: &Context,
    loader: &mut Loader,
    values: &RootValues,
    of_values: Diagnostics,
    needs: NeededValues,
) -> Result<Config> {
    let workspace = context.workspace()?;
    context.checked(|problems| {
        context.evaluate_encryption(&*loader.root(problems)?, values);
        let config = loader.load(values, workspace, problems);
        let all_matter = needs != NeededValues::Static || config.is_none();
        problems.extend(of_values.into_iter().filter(|it| all_matter || is_flag_error(it)));
        config
    })
}
