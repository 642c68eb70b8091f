//! Finds, verifies and links providers, and keeps the lock file.
//!
//! [`ProviderSetup::install`] does the work of `init`: it selects versions from the installation
//! methods that a [`CliConfig`] names. [`ProviderSetup::resolve`] serves every other command: it
//! finds the installed binaries and checks them against the lock file. The files are laid out as
//! OpenTofu's are, so either engine works after the other's `init`. This crate reads no
//! configuration or state, and starts no provider.

mod cli_config;
mod curves;
mod download;
mod environment;
mod errors;
mod hash;
mod install;
mod layout;
mod lock_file;
mod method;
mod openpgp;
mod package;
mod parallel;
mod platforms;
mod progress;
mod resolve;
mod staging;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

use trueup_diagnostic::{Diagnostics, Sources, Span};
use trueup_model::{Constraints, ProviderSource, Version};

pub use cli_config::CliConfig;
pub use environment::Environment;
pub use install::InstallOptions;
use lock_file::LockFile;
pub use platforms::{Mirror, PlatformOptions};
pub use progress::{Authentication, LockChange, Progress};
pub use resolve::ResolvedProvider;

type Result<T, E = trueup_diagnostic::Diagnostic> = std::result::Result<T, E>;

/// A working directory and the user's settings, which together decide where providers come from and
/// go.
pub struct ProviderSetup {
    /// The folder that holds the lock file. Other relative paths start here.
    pub root: PathBuf,
    /// The data directory, which is usually `.terraform`.
    pub data_dir: PathBuf,
    /// Hashes of large files are cached under this folder, which need not exist or be writable.
    pub cache_dir: PathBuf,
    pub config: CliConfig,
    pub sources: Sources,
    /// Whether new lock entries get Terraform's registry host while there is no lock file.
    pub follows_terraform: bool,
}

/// The providers that the configuration and the state need.
pub type Requirements = BTreeMap<ProviderSource, Requirement>;

#[derive(Clone, Debug, Default)]
pub struct Requirement {
    pub constraints: Constraints,
    /// Where the configuration asks for the provider, if it does.
    pub span: Option<Span>,
    /// Whether the built-in provider's optional `store` block is needed.
    pub uses_store: bool,
    /// Whether the configuration writes the source's host, which a new lock entry then keeps.
    pub names_host: bool,
}

impl ProviderSetup {
    /// The provider versions that the lock file selects, in its order.
    pub fn locked(&self) -> Result<Vec<(ProviderSource, Version)>, Diagnostics> {
        Ok(self.read_lock()?.entries().map(|it| (it.source.clone(), it.version.clone())).collect())
    }

    /// Whether the lock file is one for Terraform. Returns `None` if there is none, or if it cannot
    /// be read.
    pub fn is_locked_for_terraform(&self, requirements: &Requirements) -> Option<bool> {
        self.read_lock().ok()?.is_for_terraform(requirements)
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
