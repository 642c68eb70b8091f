//! Lists the versions that a registry or network mirror has, and downloads and authenticates a
//! package.

mod mirror;
mod registry;

use std::collections::BTreeSet;
use std::fs::File;

use trueup_diagnostic::Diagnostic;
use trueup_http::{Error, Response, Transfer, Url};
use trueup_model::{ProviderSource, Version};
use trueup_registry_client::{NetworkSettings, RegistryClient, Service};

use crate::errors::{INSTALL_FAILED, network_hint};
use crate::package::{Package, Server};
use crate::parallel::Reporter;
use crate::{Authentication, Progress, Result};

#[derive(Default)]
pub(crate) struct VersionListing {
    pub(crate) versions: Vec<Version>,
    pub(crate) warnings: Vec<String>,
}

/// A package's zip, which has passed whatever checks its server allows.
pub(crate) struct Download {
    pub(crate) file: File,
    /// The hashes that may be locked, beside that of the zip's contents.
    pub(crate) lockable: BTreeSet<String>,
    pub(crate) authentication: Authentication,
}

impl Download {
    pub(crate) fn unauthenticated(file: File) -> Self {
        Self { file, lockable: BTreeSet::new(), authentication: Authentication::Unauthenticated }
    }
}

/// Makes the requests for one provider, and reports their progress under its name.
pub(crate) struct Downloader<'a> {
    pub(crate) client: &'a RegistryClient,
    pub(crate) settings: &'a NetworkSettings,
    pub(crate) source: &'a ProviderSource,
    pub(crate) report: Reporter<'a>,
}

impl Downloader<'_> {
    /// A provider that the server does not know has no versions.
    pub(crate) fn list(&self, server: &Server) -> Result<VersionListing, Error> {
        let listing = match server {
            Server::Registry => self.list_registry(),
            Server::Mirror(base) => self.list_mirror(base),
        };
        listing.or_else(|error| error.is_not_found().then(Default::default).ok_or(error))
    }

    pub(crate) fn download(&self, server: &Server, package: &Package) -> Result<Download> {
        let download = match server {
            Server::Registry => self.download_registry(package),
            Server::Mirror(base) => self.download_mirror(base, package),
        };
        download.map_err(|error| error.explain(package))
    }

    fn query(&self, service: &Service, path: &str) -> Result<Response, Error> {
        self.client.query(service, path, &self.on_progress())
    }

    fn zip_at(&self, url: &Url, package: &Package) -> Result<File, Error> {
        self.client.download(url, package.retries, &self.on_progress())
    }

    fn on_progress(&self) -> impl Fn(Transfer) {
        |transfer| (self.report)(Progress::Transfer(self.source.clone(), transfer))
    }
}

enum DownloadError {
    Failed(Error),
    /// The package failed a check of its signature or checksum. The phrase says which.
    Unverified(String),
    NoPlatform,
    /// The package supports only these plugin protocol versions.
    Protocols(Vec<String>),
}

impl<T: Into<Error>> From<T> for DownloadError {
    fn from(error: T) -> Self {
        Self::Failed(error.into())
    }
}

impl DownloadError {
    fn explain(self, package: &Package) -> Diagnostic {
        let release = format!("{} v{}", package.source.short(), package.version);
        let incompatible = |detail: String| {
            Diagnostic::error("Incompatible provider version", detail)
                .hint("Choose another version with a constraint in required_providers.")
        };
        let failed = |why: &dyn std::fmt::Display| {
            let detail = format!("Error while installing {release}: {why}.");
            Diagnostic::error(INSTALL_FAILED, detail)
        };
        match self {
            Self::Failed(error) => failed(&error).hint(network_hint(&error)),
            Self::Unverified(why) => failed(&why)
                .hint("Nothing of it was kept. If this repeats, tell the provider's publisher."),
            Self::NoPlatform => {
                incompatible(format!("{release} has no package for {}.", package.platform))
            }
            Self::Protocols(versions) => incompatible(format!(
                "{release} speaks plugin protocol {}, and trueup speaks 5 and 6.",
                versions.join(" and ")
            )),
        }
    }
}
