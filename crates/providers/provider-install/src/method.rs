//! The installation methods of a `provider_installation` block, and which providers each one
//! serves.

use std::path::PathBuf;

use trueup_http::Url;
use trueup_model::ProviderSource;

use crate::package::Server;

#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub(crate) kind: MethodKind,
    /// An empty list includes every provider.
    pub(crate) include: Vec<Pattern>,
    pub(crate) exclude: Vec<Pattern>,
    /// How often to retry a package's download, from `download_retry_count`.
    pub(crate) retries: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MethodKind {
    Folder(PathBuf),
    Server(Server),
    /// The provider's own registry, which is asked only if no earlier method has the provider. It
    /// is the last method when none is configured.
    ImpliedRegistry,
    OciMirror,
}

impl MethodKind {
    pub(crate) fn network_mirror(url: &str) -> Option<Self> {
        Some(Self::Server(Server::Mirror(Url::parse(url).ok().filter(Url::is_https)?)))
    }
}

/// A provider address whose trailing parts may be `*`.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// A pattern without a host matches both public registries.
    host: Option<String>,
    namespace: String,
    name: String,
}

impl From<MethodKind> for Method {
    fn from(kind: MethodKind) -> Self {
        Self { kind, include: Vec::new(), exclude: Vec::new(), retries: None }
    }
}

impl Method {
    /// Whether this method may supply `wanted` from the packages that it has under the address
    /// `alias`.
    pub(crate) fn serves(&self, wanted: &ProviderSource, alias: &ProviderSource) -> bool {
        let matches = |pattern: &Pattern| pattern.matches(wanted) || pattern.matches(alias);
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
