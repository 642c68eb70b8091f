//! Preparing a working directory: installing modules and providers, and setting up the backend.

mod from_module;
mod platforms;

use std::cell::Cell;

use trueup_model::state::State;
use trueup_module_install::ModuleInstaller;
use trueup_provider_install::{InstallOptions, ProviderSetup};

pub use crate::backend::{BackendInit, OnBackendChange};
use crate::providers::{refuse_reattached, setup, with_state_providers};
use crate::{Context, NeededValues, Notice, Project, Result};
pub use platforms::{lock_providers, mirror_providers};

pub struct InitOptions<'a> {
    /// The source of a module to copy into the working directory first.
    pub from_module: Option<&'a str>,
    pub installs_modules: bool,
    /// With `None`, the backend and the state are left alone.
    pub backend: Option<BackendInit<'a>>,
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

pub async fn init(context: &Context, options: &InitOptions<'_>) -> Result<Initialized> {
    let (ui, setup) = (&context.ui, setup(context)?);
    if let Some(source) = options.from_module {
        from_module::copy(context, &setup, source)?;
    }
    let project = match options.installs_modules {
        true => {
            let installer = module_installer(context, &setup, Some("Initializing modules..."));
            Project::load_with(
                context,
                NeededValues::Static,
                Some((installer, options.providers.upgrade)),
            )
            .await?
        }
        false => Project::load(context, NeededValues::Static).await?,
    };
    let mut found = Initialized::PulumiProgram;
    if let Some(config) = project.as_config() {
        config.record_local_modules(&context.options.data_dir)?;
        found = Initialized::Configuration;
    }
    let mut state = State::default();
    if let Some(backend) = &options.backend {
        ui.show(Notice::Heading("Initializing the backend..."));
        state = backend.run(context, project.as_config()).await?;
    }
    if project.is_empty() && state.instances.is_empty() {
        return Ok(Initialized::EmptyDirectory);
    }
    ui.show(Notice::Heading("Initializing provider plugins..."));
    let required = with_state_providers(project.requirements(), &state);
    refuse_reattached(&required)?;
    let report = &mut |step| ui.show(Notice::ProviderInstall(step));
    let change = context.checked(|it| setup.install(&required, &options.providers, report, it))?;
    if let Some(notice) = change.notice() {
        ui.show(Notice::Paragraph(notice));
    }
    Ok(found)
}

/// Does the part of `init` that concerns modules. `upgrade` fetches installed modules again.
pub async fn install_modules(context: &Context, upgrade: bool) -> Result<()> {
    let installer = module_installer(context, &setup(context)?, None);
    let project =
        Project::load_with(context, NeededValues::Static, Some((installer, upgrade))).await?;
    Ok(project.config(context)?.record_local_modules(&context.options.data_dir)?)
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
