//! The places that packages come from, and what each offers.

use std::path::PathBuf;

use trueup_diagnostic::Diagnostic;
use trueup_http::Url;
use trueup_model::{ProviderSource, Version};

use crate::file_error;
use crate::install::Installer;
use crate::layout::{self, Location, Package};
use crate::remote::{self, Server};

pub(crate) const QUERY_FAILED: &str = "Failed to query available provider packages";

#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub(crate) origin: Origin,
    /// Empty for every provider.
    pub(crate) include: Vec<Pattern>,
    pub(crate) exclude: Vec<Pattern>,
    /// Of a package's download.
    pub(crate) retries: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Folder(PathBuf),
    Server(Server),
    /// The provider's own registry, if no folder holds the provider.
    ImpliedRegistry,
    OciMirror,
}

impl Origin {
    pub(crate) fn network_mirror(url: &str) -> Option<Self> {
        Some(Self::Server(Server::Mirror(Url::parse(url).ok().filter(Url::is_secure)?)))
    }
}

/// A source whose last parts may be `*`.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// Without one, it stands for either public registry.
    host: Option<String>,
    namespace: String,
    name: String,
}

/// What all methods together have of one provider.
#[derive(Default)]
pub(crate) struct Offer {
    /// In the order of the methods.
    pub(crate) packages: Vec<Package>,
    pub(crate) searched: Vec<String>,
    /// An `oci_mirror` applies too.
    pub(crate) skips_oci: bool,
}

impl Installer<'_> {
    /// Given the one `version` that will do, it asks no server once that has been found.
    pub(crate) fn gather(
        &mut self,
        wanted: &ProviderSource,
        version: Option<&Version>,
    ) -> Result<Offer, Diagnostic> {
        let mut offer = Offer::default();
        for method in self.job.methods {
            let mut spellings = layout::spellings(wanted);
            spellings.retain(|spelling| method.serves(wanted, spelling));
            let is_met = offer
                .packages
                .iter()
                .any(|it| Some(&it.version) == version && it.source.host == wanted.host);
            match &method.origin {
                _ if spellings.is_empty() => {}
                Origin::Folder(folder) => {
                    offer.searched.push(folder.display().to_string());
                    for source in &spellings {
                        let found = layout::packages(
                            &self.job.setup.root.join(folder),
                            source,
                            &self.platform,
                        );
                        offer
                            .packages
                            .extend(found.map_err(|it| file_error(QUERY_FAILED, folder, it))?);
                    }
                }
                _ if is_met => {}
                Origin::ImpliedRegistry if !offer.packages.is_empty() => {}
                // One public registry is never asked in place of the other.
                Origin::ImpliedRegistry | Origin::Server(Server::Registry) => {
                    offer.searched.push(format!("the registry {}", spellings[0].host));
                    offer.packages.extend(self.ask(
                        &Server::Registry,
                        method.retries,
                        &spellings[..1],
                    )?);
                }
                Origin::Server(server @ Server::Mirror(base)) => {
                    offer.searched.push(base.to_string());
                    offer.packages.extend(self.ask(server, method.retries, &spellings)?);
                }
                Origin::OciMirror => offer.skips_oci = true,
            }
        }
        Ok(offer)
    }

    /// What a server has under the first of these spellings that it knows.
    fn ask(
        &mut self,
        server: &Server,
        retries: Option<u32>,
        spellings: &[ProviderSource],
    ) -> Result<Vec<Package>, Diagnostic> {
        for source in spellings {
            let name = source.short();
            let listing =
                self.job.network.list(server, source, &self.watcher(source)).map_err(|error| {
                    let detail = format!("Could not list the versions of {name}: {error}.");
                    Diagnostic::error(QUERY_FAILED, detail).hint(remote::hint(&error))
                })?;
            self.problems.extend(listing.warnings.iter().map(|text| {
                let text = text.replace(|c: char| c.is_control() && c != '\n', " ");
                let detail = format!("The registry says of {name}: {text}");
                Diagnostic::warning("Additional provider information from registry", detail)
            }));
            let package = |version| Package {
                source: source.clone(),
                version,
                platform: self.platform.clone(),
                location: Location::Server { server: server.clone(), retries },
            };
            if !listing.versions.is_empty() {
                return Ok(listing.versions.into_iter().map(package).collect());
            }
        }
        Ok(Vec::new())
    }
}

impl From<Origin> for Method {
    fn from(origin: Origin) -> Self {
        Self { origin, include: Vec::new(), exclude: Vec::new(), retries: None }
    }
}

impl Method {
    /// Whether a request for `wanted` may be met by what this method holds under `spelling`.
    fn serves(&self, wanted: &ProviderSource, spelling: &ProviderSource) -> bool {
        let matches = |pattern: &Pattern| pattern.matches(wanted) || pattern.matches(spelling);
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
    }
}

impl Pattern {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let parts: Vec<&str> = text.split('/').collect();
        let ends_in_stars = parts.iter().skip_while(|it| **it != "*").all(|it| *it == "*");
        let example: Vec<&str> = parts.iter().map(|it| if *it == "*" { "x" } else { it }).collect();
        example.join("/").parse::<ProviderSource>().ok().filter(|_| ends_in_stars)?;
        let [host @ .., namespace, name] = &parts[..] else { return None };
        let host = host.first().map(|host| host.to_string());
        Some(Self { host, namespace: namespace.to_string(), name: name.to_string() })
    }

    fn matches(&self, source: &ProviderSource) -> bool {
        let fits = |pattern: &str, part: &str| pattern == "*" || pattern == part;
        self.host.as_ref().map_or(source.is_public(), |host| fits(host, &source.host))
            && fits(&self.namespace, &source.namespace)
            && fits(&self.name, &source.name)
    }
}
