//! Preparing a working directory: installing modules and providers, and setting up the backend.

mod from_module;
mod platforms;

use std::cell::Cell;

use trueup_config::InstalledModules;
use trueup_model::ProviderSource;
use trueup_model::state::State;
use trueup_module_install::ModuleInstaller;
use trueup_provider_install::{InstallOptions, ProviderSetup, Requirements};

use crate::backend::has_terraforms_record;
pub use crate::backend::{BackendInit, OnBackendChange};
use crate::other_engine::SignsOfTerraform;
use crate::providers::{refuse_reattached, setup, with_state_providers};
use crate::{Backend, Context, NeededValues, Notice, Project, Result};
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
    let (ui, mut setup) = (&context.ui, setup(context)?);
    if let Some(source) = options.from_module {
        from_module::copy(context, &setup, source)?;
    }
    let earlier = installed_modules(context);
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
    let signs = signs_of_terraform(context, &setup, &project, &earlier);
    setup.follows_terraform = match options.backend {
        Some(_) => signs.is_terraform([]),
        None => follows_terraform(context, &project, &signs),
    };
    record_modules(context, &project, setup.follows_terraform)?;
    let mut state = State::default();
    if let Some(backend) = &options.backend {
        ui.show(Notice::Heading("Initializing the backend..."));
        (state, setup.follows_terraform) =
            backend.run(context, project.as_config(), &signs).await?;
        record_modules(context, &project, setup.follows_terraform)?;
    }
    if project.is_empty() && state.instances.is_empty() {
        return Ok(Initialized::EmptyDirectory);
    }
    ui.show(Notice::Heading("Initializing provider plugins..."));
    let required = all_requirements(&setup, signs.required, &state);
    refuse_reattached(&required)?;
    let report = &mut |step| ui.show(Notice::ProviderInstall(step));
    let change = context.checked(|it| setup.install(&required, &options.providers, report, it))?;
    if let Some(notice) = change.notice() {
        ui.show(Notice::Paragraph(notice));
    }
    Ok(project.as_config().map_or(Initialized::PulumiProgram, |_| Initialized::Configuration))
}

/// Does the part of `init` that concerns modules. `upgrade` fetches installed modules again.
pub async fn install_modules(context: &Context, upgrade: bool) -> Result<()> {
    let (setup, earlier) = (setup(context)?, installed_modules(context));
    let installer = module_installer(context, &setup, None);
    let project =
        Project::load_with(context, NeededValues::Static, Some((installer, upgrade))).await?;
    project.config(context)?;
    let signs = signs_of_terraform(context, &setup, &project, &earlier);
    record_modules(context, &project, follows_terraform(context, &project, &signs))
}

/// A damaged manifest counts as empty here. Loading the modules reports it.
fn installed_modules(context: &Context) -> InstalledModules {
    InstalledModules::read(&context.options.data_dir).unwrap_or_default()
}

/// `earlier` holds the modules that were installed before this command.
fn signs_of_terraform(
    context: &Context,
    setup: &ProviderSetup,
    project: &Project,
    earlier: &InstalledModules,
) -> SignsOfTerraform {
    let required = project.requirements();
    let in_data_dir = has_terraforms_record(&context.options.data_dir)
        || project.as_config().is_some_and(|it| it.has_modules_from_terraform(earlier));
    SignsOfTerraform {
        in_lock_file: setup.is_locked_for_terraform(&required),
        in_data_dir,
        required,
    }
}

/// Whether the project is used with Terraform, as far as that is known without a remote backend.
fn follows_terraform(context: &Context, project: &Project, signs: &SignsOfTerraform) -> bool {
    let local = || signs.in_state(&Backend::plain_local_state(context, project.as_config())?);
    signs.is_terraform(std::iter::once_with(local))
}

fn record_modules(context: &Context, project: &Project, follows_terraform: bool) -> Result<()> {
    let host = match follows_terraform {
        true => ProviderSource::TERRAFORM_HOST,
        false => ProviderSource::OPENTOFU_HOST,
    };
    let Some(config) = project.as_config() else { return Ok(()) };
    Ok(config.record_modules(&context.options.data_dir, host)?)
}

/// Adds the providers that only the state names. OpenTofu looks for those in its own registry, even
/// if Terraform wrote the state, so one that is not locked yet counts as written without a host.
fn all_requirements(setup: &ProviderSetup, written: Requirements, state: &State) -> Requirements {
    let locked = setup.locked().unwrap_or_default();
    let all = with_state_providers(written.clone(), state).into_iter().map(|(mut source, it)| {
        let is_settled = written.contains_key(&source) || locked.iter().any(|it| it.0 == source);
        if source.is_public() && !is_settled {
            source.host = ProviderSource::OPENTOFU_HOST.into();
        }
        (source, it)
    });
    all.collect()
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
