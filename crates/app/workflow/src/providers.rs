//! The providers that `init` installed, ready for one command.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::future::try_join_all;
use trueup_builtin_provider::WithBuiltin;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::Plan;
use trueup_model::state::State;
use trueup_model::{ProviderSource, Providers};
use trueup_plugin::{Binary, Plugins};
use trueup_provider_install::{
    CliConfig, Environment, ProviderSetup, Requirement, Requirements, ResolvedProvider,
};
use trueup_report::Schemas;
use trueup_report::timings::Phase;

use crate::backend::OtherStates;
use crate::context::Context;
use crate::system::setting;
use crate::user_interface::Notice;

/// Dropping this ends their processes.
pub struct Installed {
    pub providers: Rc<dyn Providers>,
    plugins: Rc<Plugins>,
    /// The verified hash of each package. An overridden provider has none.
    pub(crate) hashes: Hashes,
}

pub(crate) type Hashes = BTreeMap<ProviderSource, Option<String>>;

/// Providers that were started before the project had said which it needs.
#[derive(Default)]
pub struct HeadStart(Option<Installed>);

impl HeadStart {
    /// Starts those in the lock file. Any problem comes up again once it is known to matter.
    pub fn begin(context: &Context) -> Self {
        let _lap = context.stopwatch.phase(Phase::Providers);
        let ignored = &mut Diagnostics::new();
        let setup = setup_with(context, ignored);
        let locked = setup.locked().unwrap_or_default().into_iter();
        let requirements = locked.map(|(source, _)| (source, Requirement::default())).collect();
        let found = setup.resolve(&requirements, ignored);
        Self(found.map(|found| Installed::new(context, found)).inspect(Installed::warm_up))
    }
}

impl Installed {
    /// Verifies every required provider. It starts none that `head_start` has not.
    pub fn find(
        context: &Context,
        requirements: &Requirements,
        head_start: HeadStart,
    ) -> Result<Self, Diagnostics> {
        let _lap = context.stopwatch.phase(Phase::Providers);
        let setup = setup(context)?;
        let found = context.checked(|problems| setup.resolve(requirements, problems))?;
        for ResolvedProvider { source, path, .. } in &found {
            context.ui.show(Notice::Debug(&format!("{source} is {}", path.display())));
        }
        let hashes = hashes(&found);
        let covers =
            |early: &Installed| hashes.iter().all(|(it, hash)| early.hashes.get(it) == Some(hash));
        Ok(match head_start.0.filter(covers) {
            Some(early) => Self { hashes, ..early },
            None => Self::new(context, found),
        })
    }

    fn new(context: &Context, found: Vec<ResolvedProvider>) -> Self {
        let hashes = hashes(&found);
        let binaries =
            found.into_iter().map(|it| (it.source, Binary { path: it.path, hash: it.hash }));
        let plugins = Rc::new(Plugins::new(binaries, context.options.plugins.clone()));
        let providers =
            Rc::new(WithBuiltin::new(plugins.clone(), Rc::new(OtherStates::new(context))));
        Self { providers: context.stopwatch.providers(providers), plugins, hashes }
    }

    /// Starts every provider, side by side.
    pub(crate) fn warm_up(&self) {
        self.hashes.keys().for_each(|source| self.plugins.warm_up(source));
    }

    /// Lets the processes end while the command prints its result.
    pub fn dismiss(&self) {
        self.plugins.begin_shutdown();
    }

    /// Shows a plan, loading only the schemas that it needs.
    pub async fn show_plan(&self, context: &Context, plan: &Plan) -> Result<(), Diagnostic> {
        let changed = plan.changes.iter().map(|change| &change.provider.source);
        let drifted = plan.drift.iter().map(|drift| &drift.provider.source);
        context.ui.show_plan(plan, Box::pin(self.schemas(changed.chain(drifted)))).await
    }

    /// Keyed by each source as it is installed.
    pub async fn schemas(
        &self,
        sources: impl IntoIterator<Item = &ProviderSource>,
    ) -> Result<Schemas, Diagnostic> {
        let load = async |source| {
            Ok((self.providers.spelling(source), self.providers.catalog(source).await?))
        };
        let distinct: BTreeSet<_> = sources.into_iter().collect();
        try_join_all(distinct.into_iter().map(load)).await.map(Schemas::from_iter)
    }
}

/// The schemas of the given providers, from the cache if possible.
pub async fn load_schemas(context: &Context, of: &Requirements) -> Result<Schemas, Diagnostics> {
    Ok(Installed::find(context, of, HeadStart::default())?.schemas(of.keys()).await?)
}

/// The version of each provider in the lock file. A damaged lock file counts as empty.
pub fn locked_versions(context: &Context) -> BTreeMap<String, String> {
    let locked = setup_with(context, &mut Diagnostics::new()).locked().unwrap_or_default();
    locked.iter().map(|(source, version)| (source.to_string(), version.to_string())).collect()
}

pub(crate) fn setup(context: &Context) -> Result<ProviderSetup, Diagnostics> {
    context.checked(|problems| Some(setup_with(context, problems)))
}

pub(crate) fn setup_with(context: &Context, problems: &mut Diagnostics) -> ProviderSetup {
    if setting("TF_REATTACH_PROVIDERS").is_some() {
        problems.push(
            Diagnostic::unsupported("TF_REATTACH_PROVIDERS")
                .hint("Unset it, and use dev_overrides."),
        );
    }
    let sources = context.sources.clone();
    let environment = Environment::of_process(context.options.launch_dir.clone());
    ProviderSetup {
        root: ".".into(),
        data_dir: context.options.data_dir.clone(),
        cache_dir: context.options.plugins.cache_dir.clone(),
        config: CliConfig::load(&environment, &sources, problems),
        sources,
    }
}

/// Adds the providers that the state's objects need, if only to be destroyed.
pub fn with_state(mut requirements: Requirements, state: &State) -> Requirements {
    for instance in state.instances.values() {
        requirements.entry(instance.provider.source.clone()).or_default();
    }
    requirements
}

fn hashes(found: &[ResolvedProvider]) -> Hashes {
    found.iter().map(|it| (it.source.clone(), it.hash.clone())).collect()
}
