//! Finds, verifies and links providers, and keeps the lock file.
//!
//! [`ProviderSetup::install`] is `init`: it selects versions from the places that a [`CliConfig`] names.
//! [`ProviderSetup::resolve`] serves every other command: it finds the installed binaries and checks them
//! against the lock file. The files are OpenTofu's, so either engine works after the other's
//! `init`. This crate reads no configuration or state, and starts no provider.

mod cli_config;
mod environment;
mod hash;
mod install;
mod layout;
mod lock_file;
mod openpgp;
mod origin;
mod parallel;
mod place;
mod platforms;
mod progress;
mod remote;
mod resolve;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span};
use trueup_model::{Constraints, ProviderSource, Version};

pub use cli_config::CliConfig;
pub use environment::Environment;
pub use install::InstallOptions;
use lock_file::LockFile;
pub use platforms::{Mirror, PlatformOptions};
pub use progress::{LockChange, Progress, Trust};
pub use resolve::ResolvedProvider;

/// One working directory, and the user's settings.
pub struct ProviderSetup {
    /// The folder that holds the lock file. Other relative paths start here.
    pub root: PathBuf,
    /// Usually `.terraform`.
    pub data_dir: PathBuf,
    /// Hashes are remembered in a folder inside this one, which need not exist or be writable.
    pub cache_dir: PathBuf,
    pub config: CliConfig,
    pub sources: Sources,
}

/// The providers that the configuration and the state need.
pub type Requirements = BTreeMap<ProviderSource, Requirement>;

#[derive(Clone, Debug, Default)]
pub struct Requirement {
    pub constraints: Constraints,
    /// Where the configuration asks for the provider, if it does.
    pub span: Option<Span>,
}

impl ProviderSetup {
    /// The selections in the lock file, in its order.
    pub fn locked(&self) -> Result<Vec<(ProviderSource, Version)>, Diagnostics> {
        Ok(self.read_lock()?.entries().map(|it| (it.source.clone(), it.version.clone())).collect())
    }

    fn read_lock(&self) -> Result<LockFile, Diagnostics> {
        LockFile::read(&self.root, &self.sources)
    }

    fn providers_dir(&self) -> PathBuf {
        self.root.join(&self.data_dir).join("providers")
    }

    fn hasher(&self) -> hash::Hasher {
        hash::Hasher::new(&self.cache_dir)
    }
}

fn file_error(summary: &str, path: &Path, error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(summary, format!("{}: {error}.", path.display()))
        .hint("Check the path and its permissions, and that the disk has room.")
}
