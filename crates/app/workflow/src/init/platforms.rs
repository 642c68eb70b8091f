//! Fetching provider packages for other platforms, to lock their hashes or to fill a mirror.

use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_model::ProviderSource;
use trueup_provider_install::{LockChange, PlatformOptions, ProviderSetup, Requirements};

use super::{follows_terraform, installed_modules, signs_of_terraform};
use crate::providers::setup;
use crate::{Context, NeededValues, Notice, Project, Result};

/// Adds hashes to the lock file for the providers in `names`, or for all if `names` is empty.
pub async fn lock_providers(
    context: &Context,
    options: &PlatformOptions,
    names: &[String],
) -> Result<LockChange> {
    let (setup, all) = requirements(context).await?;
    let wanted = select_providers(all, names)?;
    let report = &mut |step| context.ui.show(Notice::ProviderInstall(step));
    context.checked(|problems| setup.lock_platforms(&wanted, options, report, problems))
}

pub async fn mirror_providers(
    context: &Context,
    options: &PlatformOptions,
    folder: &Path,
) -> Result<()> {
    let (setup, wanted) = requirements(context).await?;
    let report = &mut |step| context.ui.show(Notice::ProviderInstall(step));
    context.checked(|problems| setup.mirror(&wanted, (options, folder), report, problems))
}

async fn requirements(context: &Context) -> Result<(ProviderSetup, Requirements)> {
    let mut setup = setup(context)?;
    let project = Project::load(context, NeededValues::Static).await?;
    project.require_files()?;
    let signs = signs_of_terraform(context, &setup, &project, &installed_modules(context));
    setup.follows_terraform = follows_terraform(context, &project, &signs);
    Ok((setup, signs.required))
}

/// Keeps only the providers in `names`, or all of them if `names` is empty.
fn select_providers(all: Requirements, names: &[String]) -> Result<Requirements, Diagnostic> {
    let pick = |name: &String| {
        let found = name.parse::<ProviderSource>().ok().and_then(|it| all.get_key_value(&it));
        found.map(|(source, it)| (source.clone(), it.clone())).ok_or_else(|| {
            let detail = format!("The configuration requires no provider {name:?}.");
            Diagnostic::error("Invalid provider argument", detail)
                .hint("`trueup providers` lists them.")
        })
    };
    if names.is_empty() { Ok(all) } else { names.iter().map(pick).collect() }
}
