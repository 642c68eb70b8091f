//! What an installation reports to the user as it goes.

use std::fmt;
use std::path::PathBuf;

use trueup_http::Transfer;
use trueup_model::{Constraints, ProviderSource, Version};

/// A step of an installation. Each displays as one line.
#[derive(Clone, Debug)]
pub enum Progress {
    BuiltIn(ProviderSource),
    Finding(ProviderSource, Constraints),
    ReusingLocked(ProviderSource),
    AlreadyInstalled(ProviderSource, Version),
    UsingCached(ProviderSource, Version),
    Installing(ProviderSource, Version),
    Installed(ProviderSource, Version, Authentication),
    /// The package for this platform was fetched, but not installed.
    Retrieved(ProviderSource, Version, String, Authentication),
    Transfer(ProviderSource, Transfer),
    /// Another process is installing into this folder.
    Waiting(PathBuf),
}

/// How a package was authenticated, apart from the check against the lock file.
#[derive(Clone, Debug)]
pub enum Authentication {
    Unauthenticated,
    Checksum,
    /// The package matches the registry's checksum, but the registry has no signing key for it.
    Unsigned,
    /// The checksums are signed by the key with this id.
    Signed(String),
}

impl Progress {
    /// Whether the step explains a wait, and so must be shown at once and not after earlier
    /// providers' lines.
    pub(crate) fn is_urgent(&self) -> bool {
        matches!(self, Self::Waiting(_) | Self::Transfer(..))
    }
}

impl fmt::Display for Authentication {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unauthenticated => f.write_str("unauthenticated"),
            Self::Checksum => f.write_str("verified checksum"),
            Self::Unsigned => f.write_str("verified checksum; the registry has no signing key"),
            Self::Signed(id) => write!(f, "signed, key ID {id}"),
        }
    }
}

/// What an installation did to the lock file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockChange {
    Unchanged,
    Created,
    Updated,
}

impl LockChange {
    pub fn notice(self) -> Option<&'static str> {
        match self {
            Self::Unchanged => None,
            Self::Created => Some(
                "trueup has created the lock file .terraform.lock.hcl to record these providers.\n\
                 Commit it, so that everyone's \"trueup init\" selects the same ones.",
            ),
            Self::Updated => Some(
                "trueup has changed the providers recorded in .terraform.lock.hcl.\n\
                 Review the changes, and commit them if you meant them.",
            ),
        }
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let release = |source: &ProviderSource, version| format!("{} v{version}", source.short());
        let line = match self {
            Self::BuiltIn(source) => format!("{source} is built in to trueup"),
            Self::Finding(source, any) if any.is_empty() => {
                format!("Finding latest version of {}...", source.short())
            }
            Self::Finding(source, constraints) => {
                format!("Finding {} versions matching \"{constraints}\"...", source.short())
            }
            Self::ReusingLocked(source) => {
                format!(
                    "Reusing previous version of {} from the dependency lock file",
                    source.short()
                )
            }
            Self::AlreadyInstalled(source, version) => {
                format!("Using previously-installed {}", release(source, version))
            }
            Self::UsingCached(source, version) => {
                format!("Using {} from the shared cache directory", release(source, version))
            }
            Self::Installing(source, version) => {
                format!("Installing {}...", release(source, version))
            }
            Self::Installed(source, version, authentication) => {
                format!("Installed {} ({authentication})", release(source, version))
            }
            Self::Retrieved(source, version, platform, authentication) => {
                format!("Retrieved {} for {platform} ({authentication})", release(source, version))
            }
            Self::Transfer(source, transfer) => format!("{}: {transfer}", source.short()),
            Self::Waiting(folder) => {
                format!("Waiting for another process to finish installing {}...", folder.display())
            }
        };
        write!(f, "- {line}")
    }
}
