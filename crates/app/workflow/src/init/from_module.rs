//! `init -from-module`, which starts a configuration from a copy of a module.

use std::path::Path;
use std::{fs, io};

use trueup_config::{FetchRequest, Fetcher, RemoteSource};
use trueup_diagnostic::Diagnostic;
use trueup_provider_install::ProviderSetup;

use crate::system::{cannot, visible_names};
use crate::{Context, Notice, Result};

const CONFIGURATION: [&str; 4] = [".tf", ".tofu", ".tf.json", ".tofu.json"];

pub(super) fn copy(context: &Context, setup: &ProviderSetup, source: &str) -> Result<()> {
    let here = Path::new(".");
    let present = visible_names(here).map_err(cannot("read", here))?;
    let is_configuration = |name: &str| CONFIGURATION.iter().any(|end| name.ends_with(end));
    if let Some(name) = present.iter().find(|it| is_configuration(&it.to_string_lossy())) {
        return Err(not_empty(name.as_ref()).into());
    }
    context.ui.show(Notice::Heading("Copying the configuration..."));
    let scratch = tempfile::tempdir().map_err(cannot("create", "a temporary directory"))?;
    let module = match RemoteSource::parse(source).filter(|_| !source.starts_with('.')) {
        None => source.into(),
        Some(remote) => {
            let folder = &scratch.path().join("package");
            let wanted = FetchRequest { key: "root", source: &remote, versions: None, folder };
            folder.join(super::module_installer(context, setup, None).fetch(&wanted)?.subdirectory)
        }
    };
    let names = visible_names(&module).map_err(cannot("read", &module))?;
    if let Some(name) = names.iter().find(|name| present.contains(name)) {
        return Err(not_empty(name.as_ref()).into());
    }
    let own = here.canonicalize().map_err(cannot("read", here))?;
    Ok(copy_folder(&module, here, &own).map_err(cannot("copy", &module))?)
}

/// `own` is the working directory. It is skipped if it lies inside the module, so that the copy
/// does not recurse into itself.
fn copy_folder(from: &Path, to: &Path, own: &Path) -> io::Result<()> {
    for name in visible_names(from)? {
        let (source, target) = (from.join(&name), to.join(&name));
        if source.is_symlink() {
            trueup_os::symlink(fs::read_link(&source)?, target)?;
        } else if !source.is_dir() {
            fs::copy(&source, target)?;
        } else if source.canonicalize()? != own {
            fs::create_dir(&target)?;
            copy_folder(&source, &target, own)?;
        }
    }
    Ok(())
}

fn not_empty(name: &Path) -> Diagnostic {
    let detail = format!("-from-module needs an empty directory, and {} is here.", name.display());
    Diagnostic::error("The working directory already contains files", detail)
        .hint("Leave out -from-module, or use another directory.")
}
