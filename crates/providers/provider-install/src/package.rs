//! A provider package, and where it can be fetched from.

use std::io;
use std::path::PathBuf;

use trueup_diagnostic::Diagnostic;
use trueup_http::Url;
use trueup_model::{ProviderSource, Version};

use crate::errors::INSTALL_FAILED;

/// One version of a provider, built for one platform.
#[derive(Clone, Debug)]
pub(crate) struct Package {
    /// The provider's address, with the host under which the package was found.
    pub(crate) source: ProviderSource,
    pub(crate) version: Version,
    pub(crate) platform: String,
    pub(crate) location: PackageLocation,
    /// How often to retry the download, if the installation method says.
    pub(crate) retries: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) enum PackageLocation {
    Unpacked(PathBuf),
    Zipped(PathBuf),
    /// The server lists the version, but may still have no package for the platform.
    Server(Server),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Server {
    /// The registry that the provider's address names.
    Registry,
    Mirror(Url),
}

impl Package {
    /// Returns a function that reports an error in reading this package.
    pub(crate) fn read_error(&self) -> impl Fn(io::Error) -> Diagnostic {
        |error| {
            Diagnostic::error(INSTALL_FAILED, format!("{}: {error}.", self.describe()))
                .hint("Replace this package with a good copy.")
        }
    }

    pub(crate) fn describe(&self) -> String {
        match &self.location {
            PackageLocation::Unpacked(path) | PackageLocation::Zipped(path) => {
                path.display().to_string()
            }
            PackageLocation::Server(Server::Registry) => self.source.to_string(),
            PackageLocation::Server(Server::Mirror(base)) => {
                base.below(&self.source.to_string()).to_string()
            }
        }
    }
}
