//! Finds, verifies and starts the providers that `init` installed.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::future::try_join_all;
use trueup_builtin_provider::{WithBuiltin, holds_store};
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

use crate::backend::RemoteStateReader;
use crate::{Context, Notice, Result, env_value};

/// The providers of one command. Their processes end when the last reference to them is dropped.
pub struct InstalledProviders {
    pub providers: Rc<dyn Providers>,
    plugins: Rc<Plugins>,
    builtin: Rc<WithBuiltin>,
    /// The verified hash of each provider's package. A provider from `dev_overrides` has none.
    pub(crate) hashes: ProviderHashes,
}

pub(crate) type ProviderHashes = BTreeMap<ProviderSource, Option<String>>;

/// Providers that were started early, so that they come up while the project is being loaded.
#[derive(Default)]
pub struct Prestarted(Option<InstalledProviders>);

impl Prestarted {
    /// Starts the providers in the lock file. Errors are ignored here, since
    /// [`InstalledProviders::find`] reports them for the providers that turn out to be needed.
    pub fn begin(context: &Context) -> Self {
        let _timer = context.stopwatch.phase(Phase::Providers);
        let ignored = &mut Diagnostics::new();
        let setup = unchecked_setup(context, ignored);
        let locked = setup.locked().unwrap_or_default().into_iter();
        let requirements = locked.map(|(source, _)| (source, Requirement::default())).collect();
        let found = setup.resolve(&requirements, ignored);
        Self(
            found
                .map(|found| InstalledProviders::new(context, found))
                .inspect(InstalledProviders::start_all),
        )
    }
}

impl InstalledProviders {
    /// Finds and verifies the required providers, without starting any. The prestarted ones are
    /// reused if they include all that are required.
    pub fn find(
        context: &Context,
        requirements: &Requirements,
        prestarted: Prestarted,
    ) -> Result<Self> {
        let _timer = context.stopwatch.phase(Phase::Providers);
        refuse_reattached(requirements)?;
        let setup = setup(context)?;
        let found = context.checked(|problems| setup.resolve(requirements, problems))?;
        for ResolvedProvider { source, path, .. } in &found {
            context.ui.show(Notice::Debug(&format!("{source} is {}", path.display())));
        }
        let hashes = hashes(&found);
        let covers = |early: &InstalledProviders| {
            hashes.iter().all(|(it, hash)| early.hashes.get(it) == Some(hash))
        };
        let installed = match prestarted.0.filter(covers) {
            Some(early) => Self { hashes, ..early },
            None => Self::new(context, found),
        };
        if requirements.values().any(|it| it.uses_store) {
            installed.builtin.enable_store();
        }
        Ok(installed)
    }

    fn new(context: &Context, found: Vec<ResolvedProvider>) -> Self {
        let hashes = hashes(&found);
        let binaries =
            found.into_iter().map(|it| (it.source, Binary { path: it.path, hash: it.hash }));
        let plugins = Rc::new(Plugins::new(binaries, context.options.plugins.clone()));
        let builtin =
            Rc::new(WithBuiltin::new(plugins.clone(), Rc::new(RemoteStateReader::new(context))));
        Self { providers: context.stopwatch.providers(builtin.clone()), plugins, builtin, hashes }
    }

    /// Starts all providers concurrently.
    pub(crate) fn start_all(&self) {
        self.hashes.keys().for_each(|source| self.plugins.warm_up(source));
    }

    /// Tells the processes to exit without waiting for them, so that they shut down while the
    /// command prints its result.
    pub fn begin_shutdown(&self) {
        self.plugins.begin_shutdown();
    }

    /// Shows a plan, loading only the schemas that it needs.
    pub async fn show_plan(&self, context: &Context, plan: &Plan) -> Result<(), Diagnostic> {
        let changed = plan.changes.iter().map(|change| &change.provider.source);
        let drifted = plan.drift.iter().map(|drift| &drift.provider.source);
        let invoked = plan.invocations.iter().map(|planned| &planned.provider.source);
        let schemas = self.schemas(changed.chain(drifted).chain(invoked));
        context.ui.show_plan(plan, Box::pin(schemas)).await
    }

    /// Loads schemas concurrently. Each key is the source under which the provider is installed,
    /// which may name a different registry than the one asked for.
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

/// The schemas of the `required` providers and of those in `state`, from the cache if possible.
pub async fn load_schemas(
    context: &Context,
    required: Requirements,
    state: &State,
) -> Result<Schemas> {
    let all = with_state_providers(required, state);
    Ok(InstalledProviders::find(context, &all, Prestarted::default())?.schemas(all.keys()).await?)
}

/// The version of each provider in the lock file. A damaged lock file counts as empty.
pub fn locked_versions(context: &Context) -> BTreeMap<String, String> {
    let locked = unchecked_setup(context, &mut Diagnostics::new()).locked().unwrap_or_default();
    locked.iter().map(|(source, version)| (source.to_string(), version.to_string())).collect()
}

pub(crate) fn setup(context: &Context) -> Result<ProviderSetup> {
    context.checked(|problems| Some(unchecked_setup(context, problems)))
}

pub(crate) fn unchecked_setup(context: &Context, problems: &mut Diagnostics) -> ProviderSetup {
    let sources = context.sources.clone();
    let environment = Environment::of_process(context.options.launch_dir.clone());
    ProviderSetup {
        root: ".".into(),
        data_dir: context.options.data_dir.clone(),
        cache_dir: context.options.plugins.cache_dir.clone(),
        config: CliConfig::load(&environment, &sources, problems),
        sources,
        follows_terraform: false,
    }
}

/// Fails if `TF_REATTACH_PROVIDERS` names a required provider, or cannot be read. Starting the
/// installed provider in its place would run other code than the user asked for.
pub(crate) fn refuse_reattached(required: &Requirements) -> Result<(), Diagnostic> {
    let Some(text) = env_value("TF_REATTACH_PROVIDERS") else { return Ok(()) };
    let is_required = |name: &String| name.parse().map_or(true, |it| required.contains_key(&it));
    match serde_json::from_str::<serde_json::Map<_, _>>(&text.to_string_lossy()) {
        Ok(named) if !named.keys().any(is_required) => Ok(()),
        _ => Err(Diagnostic::unsupported("TF_REATTACH_PROVIDERS")
            .hint("Unset it, and use dev_overrides.")),
    }
}

/// Adds the providers of the objects in the state. They are needed even if the configuration has
/// dropped them, in order to destroy those objects.
pub fn with_state_providers(mut requirements: Requirements, state: &State) -> Requirements {
    for instance in state.instances.values() {
        let source = &instance.provider.source;
        requirements.entry(source.clone()).or_default().uses_store |=
            source.is_builtin() && instance.objects().any(|(_, it)| holds_store(&it.stored));
    }
    requirements
}

fn hashes(found: &[ResolvedProvider]) -> ProviderHashes {
    found.iter().map(|it| (it.source.clone(), it.hash.clone())).collect()
}
