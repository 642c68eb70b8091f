//! Packages from the network: what a registry or mirror lists, and a checked download.

mod mirror;
mod registry;

use std::collections::BTreeSet;
use std::fs::File;

use trueup_diagnostic::Diagnostic;
use trueup_http::{Client, Error, Url, Watcher};
use trueup_model::{ProviderSource, Version};

use crate::Trust;
use crate::layout::Package;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Server {
    /// The provider's own.
    Registry,
    Mirror(Url),
}

#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) versions: Vec<Version>,
    pub(crate) warnings: Vec<String>,
}

/// A zip that is what its server says it is.
pub(crate) struct Download {
    pub(crate) file: File,
    /// What may be locked beside the hash of its contents.
    pub(crate) vouched: BTreeSet<String>,
    pub(crate) trust: Trust,
}

pub(crate) struct Network {
    client: Client,
    /// OpenTofu's registry lacks the keys of some providers.
    needs_every_key: bool,
    refuses_expired_keys: bool,
}

impl Network {
    pub(crate) fn new(settings: &trueup_http::Settings) -> Self {
        let is_on = |name: &str| settings.variables.get(name).is_some_and(|it| it == "true");
        Self {
            client: Client::new(settings.clone()),
            needs_every_key: is_on("OPENTOFU_ENFORCE_GPG_VALIDATION"),
            refuses_expired_keys: is_on("OPENTOFU_ENFORCE_GPG_EXPIRATION"),
        }
    }

    /// A provider that the server does not know has no versions.
    pub(crate) fn list(
        &self,
        server: &Server,
        source: &ProviderSource,
        watch: Watcher,
    ) -> Result<Listing, Error> {
        let listing = match server {
            Server::Registry => self.list_registry(source, watch),
            Server::Mirror(base) => self.list_mirror(base, source, watch),
        };
        listing
            .or_else(|error| if error.is_not_found() { Ok(Listing::default()) } else { Err(error) })
    }

    pub(crate) fn download(
        &self,
        server: &Server,
        package: &Package,
        retries: Option<u32>,
        watch: Watcher,
    ) -> Result<Download, Diagnostic> {
        let download = match server {
            Server::Registry => self.download_registry(package, retries, watch),
            Server::Mirror(base) => self.download_mirror(base, package, retries, watch),
        };
        download.map_err(|refusal| refusal.explain(package))
    }
}

enum Refusal {
    Failed(Error),
    /// With a phrase that says why it is not.
    Inauthentic(String),
    NoPlatform,
    Protocols(Vec<String>),
}

impl<T: Into<Error>> From<T> for Refusal {
    fn from(error: T) -> Self {
        Self::Failed(error.into())
    }
}

impl Refusal {
    /// Of a request for one platform's package.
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
            Diagnostic::error(crate::install::FAILED, detail)
        };
        match self {
            Self::Failed(error) => failed(&error).hint(hint(&error)),
            Self::Inauthentic(why) => failed(&why)
                .hint("Nothing of it was kept. If this repeats, tell the provider's publisher."),
            Self::NoPlatform => {
                incompatible(format!("{release} has no package for {}.", package.platform))
            }
            Self::Protocols(spoken) => incompatible(format!(
                "{release} speaks plugin protocol {}, and trueup speaks 5 and 6.",
                spoken.join(" and ")
            )),
        }
    }
}

pub(crate) fn hint(error: &Error) -> &'static str {
    error.hint().unwrap_or("Check the provider's source, the network and any proxy, and try again.")
}
