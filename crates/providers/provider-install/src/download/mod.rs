//! Lists the versions that a registry or network mirror has, and downloads and authenticates a
//! package.

mod mirror;
mod registry;

use std::collections::BTreeSet;
use std::fs::File;

use trueup_diagnostic::Diagnostic;
use trueup_http::{Error, OnProgress};
use trueup_model::{ProviderSource, Version};
use trueup_registry_client::{NetworkSettings, RegistryClient};

use crate::Authentication;
use crate::errors::{INSTALL_FAILED, network_hint};
use crate::package::{Package, Server};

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

pub(crate) struct Downloader {
    client: RegistryClient,
    /// Whether a package must be signed even on OpenTofu's registry, which lacks the keys of some
    /// providers.
    needs_every_key: bool,
    refuses_expired_keys: bool,
}

impl Downloader {
    pub(crate) fn new(settings: &NetworkSettings) -> Self {
        let is_on = |name: &str| settings.variables.get(name).is_some_and(|it| it == "true");
        Self {
            client: RegistryClient::new(settings.clone()),
            needs_every_key: is_on("OPENTOFU_ENFORCE_GPG_VALIDATION"),
            refuses_expired_keys: is_on("OPENTOFU_ENFORCE_GPG_EXPIRATION"),
        }
    }

    /// A provider that the server does not know has no versions.
    pub(crate) fn list(
        &self,
        server: &Server,
        source: &ProviderSource,
        on_progress: OnProgress,
    ) -> Result<VersionListing, Error> {
        let listing = match server {
            Server::Registry => self.list_registry(source, on_progress),
            Server::Mirror(base) => self.list_mirror(base, source, on_progress),
        };
        listing.or_else(|error| {
            if error.is_not_found() { Ok(VersionListing::default()) } else { Err(error) }
        })
    }

    pub(crate) fn download(
        &self,
        server: &Server,
        package: &Package,
        retries: Option<u32>,
        on_progress: OnProgress,
    ) -> Result<Download, Diagnostic> {
        let download = match server {
            Server::Registry => self.download_registry(package, retries, on_progress),
            Server::Mirror(base) => self.download_mirror(base, package, retries, on_progress),
        };
        download.map_err(|error| error.explain(package))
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
    /// Classifies an error from the request for one platform's package.
    fn of_lookup(error: Error) -> Self {
        if error.is_not_found() { Self::NoPlatform } else { Self::Failed(error) }
    }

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
