//! The places that packages come from, and what each offers.

use std::path::{Path, PathBuf};

use trueup_diagnostic::Diagnostic;
use trueup_model::ProviderSource;

use crate::file_error;
use crate::layout::{self, Package};

pub(crate) const QUERY_FAILED: &str = "Failed to query available provider packages";

#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub(crate) origin: Origin,
    /// Empty for every provider.
    pub(crate) include: Vec<Pattern>,
    pub(crate) exclude: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Folder(PathBuf),
    /// The provider's own registry.
    Registry,
    /// The same, but only for a provider that no folder holds.
    ImpliedRegistry,
    NetworkMirror,
    OciMirror,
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
    pub(crate) searched: Vec<PathBuf>,
    /// A method that applies too, but needs the network.
    pub(crate) unasked: Option<&'static str>,
}

impl Offer {
    pub(crate) fn gather(
        methods: &[Method],
        root: &Path,
        wanted: &ProviderSource,
    ) -> Result<Self, Diagnostic> {
        let mut offer = Self::default();
        for method in methods {
            let mut spellings = layout::spellings(wanted);
            spellings.retain(|spelling| method.serves(wanted, spelling));
            match &method.origin {
                _ if spellings.is_empty() => {}
                Origin::Folder(folder) => offer.search(root, folder, &spellings)?,
                Origin::ImpliedRegistry if !offer.packages.is_empty() => {}
                Origin::ImpliedRegistry | Origin::Registry => offer.unasked = Some("a registry"),
                Origin::NetworkMirror => offer.unasked = Some("a network_mirror"),
                Origin::OciMirror => offer.unasked = Some("an oci_mirror"),
            }
        }
        Ok(offer)
    }

    fn search(
        &mut self,
        root: &Path,
        folder: &Path,
        spellings: &[ProviderSource],
    ) -> Result<(), Diagnostic> {
        self.searched.push(folder.into());
        for source in spellings {
            let found = layout::packages(&root.join(folder), source);
            self.packages.extend(found.map_err(|error| file_error(QUERY_FAILED, folder, error))?);
        }
        Ok(())
    }
}

impl From<Origin> for Method {
    fn from(origin: Origin) -> Self {
        Self { origin, include: Vec::new(), exclude: Vec::new() }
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
