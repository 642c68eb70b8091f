//! Preparing a working directory: installing modules and providers, and setting up the backend.

mod from_module;
mod platforms;

use std::cell::Cell;

use trueup_config::Loader;
use trueup_diagnostic::Diagnostics;
use trueup_model::state::State;
use trueup_module_install::ModuleInstaller;
use trueup_provider_install::{InstallOptions, ProviderSetup};

pub use crate::backend::{Initialization, OnChange};
use crate::context::Context;
use crate::project::{Project, Values};
use crate::providers::{setup, with_state};
use crate::user_interface::Notice;
pub use platforms::{lock_providers, mirror_providers};

pub struct InitOptions<'a> {
    /// The source of a module to copy into the working directory first.
    pub from_module: Option<&'a str>,
    pub installs_modules: bool,
    /// With `None`, the backend and the state are left alone.
    pub backend: Option<Initialization<'a>>,
    /// Its `upgrade` applies to modules too.
    pub providers: InstallOptions,
}

/// What `init` found in the working directory.
#[derive(PartialEq, Eq)]
pub enum Initialized {
    EmptyDirectory,
    Configuration,
    PulumiProgram,
}

pub async fn init(
    context: &Context,
    options: &InitOptions<'_>,
) -> Result<Initialized, Diagnostics> {
    let (ui, setup) = (&context.ui, setup(context)?);
    if let Some(source) = options.from_module {
        from_module::copy(context, &setup, source)?;
    }
    let heading = Some("Initializing modules...");
    let project = match options.installs_modules {
        true => load_installing(context, &setup, options.providers.upgrade, heading).await?,
        false => Project::load(context, Values::Static).await?,
    };
    let mut found = Initialized::PulumiProgram;
    if let Some(configuration) = project.as_configuration() {
        configuration.config.record_local_modules(&context.options.data_dir)?;
        found = Initialized::Configuration;
    }
    let mut state = State::default();
    if let Some(backend) = &options.backend {
        ui.show(Notice::Heading("Initializing the backend..."));
        state = backend.run(context, project.backend()).await?;
    }
    if project.is_empty() && state.instances.is_empty() {
        return Ok(Initialized::EmptyDirectory);
    }
    ui.show(Notice::Heading("Initializing provider plugins..."));
    let required = with_state(project.requirements(), &state);
    let report = &mut |step| ui.show(Notice::ProviderInstall(step));
    let change = context.checked(|it| setup.install(&required, &options.providers, report, it))?;
    if let Some(notice) = change.notice() {
        ui.show(Notice::Paragraph(notice));
    }
    Ok(found)
}

/// Does the part of `init` that concerns modules. `upgrade` fetches installed modules again.
pub async fn install_modules(context: &Context, upgrade: bool) -> Result<(), Diagnostics> {
    let project = load_installing(context, &setup(context)?, upgrade, None).await?;
    Ok(project.config(context)?.record_local_modules(&context.options.data_dir)?)
}

/// Loads the project, and installs each missing remote module when the loader reaches its call.
async fn load_installing(
    context: &Context,
    setup: &ProviderSetup,
    upgrade: bool,
    heading: Option<&'static str>,
) -> Result<Project, Diagnostics> {
    let installer = Box::new(module_installer(context, setup, heading));
    let prepare = |loader: &mut Loader| loader.fetch_with(installer, upgrade);
    Project::load_with(context, Values::Static, prepare).await
}

/// `heading` is shown before the first download, if there is any.
fn module_installer(
    context: &Context,
    setup: &ProviderSetup,
    heading: Option<&'static str>,
) -> ModuleInstaller {
    let (ui, heading) = (context.ui.clone(), Cell::new(heading));
    ModuleInstaller::new(setup.config.client(), context.options.may_ask, move |step| {
        heading.take().into_iter().for_each(|it| ui.show(Notice::Heading(it)));
        ui.show(Notice::ModuleInstall(step));
    })
}
