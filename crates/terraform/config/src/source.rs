//! The addresses that a module's `source` may hold.

use std::fmt;

use trueup_model::ProviderSource;

use crate::files::join;

pub(crate) enum Source {
    /// With forward slashes.
    Local(String),
    Remote(Remote),
}

/// An address with its shorthands written out. It displays as `init` records it, with any secret.
#[derive(Clone)]
pub struct Remote {
    pub package: Package,
    /// `.` for the whole package.
    pub subdirectory: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Package {
    Registry {
        host: String,
        /// `NAMESPACE/NAME/SYSTEM`.
        path: String,
    },
    Url {
        /// What is written before `::`, or implied by a shorthand. It may be empty.
        getter: String,
        url: String,
        /// As written.
        query: String,
    },
}

impl Source {
    /// `None` for what is no address.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let path = text.replace('\\', "/");
        if path.starts_with("./") || path.starts_with("../") {
            return Some(Self::Local(path));
        }
        Remote::parse(text).map(Self::Remote)
    }
}

impl Remote {
    pub fn parse(text: &str) -> Option<Self> {
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let (package, subdirectory) = split_subdirectory(address);
        let registry = registry_package(package).filter(|_| query.is_empty());
        let (package, inner) = registry.map(|it| (it, "")).or_else(|| expand(package, query))?;
        Some(Self { package, subdirectory: join(".", &format!("./{inner}/{subdirectory}")) })
    }

    /// The query's names and values, decoded.
    pub fn arguments(&self) -> Vec<(String, String)> {
        let Package::Url { query, .. } = &self.package else { return Vec::new() };
        let decoded = |text| String::from_utf8_lossy(&percent_decoded(text)).into_owned();
        let pairs = query.split('&').filter(|it| !it.is_empty());
        let pairs = pairs.map(|it| it.split_once('=').unwrap_or((it, "")));
        pairs.map(|(name, value)| (decoded(name), decoded(value))).collect()
    }

    /// Equal for all spellings, since each engine records its own. The two public registries count
    /// as one.
    pub(crate) fn identity(&self) -> impl Eq {
        let package = match &self.package {
            Package::Registry { host, path } => {
                let host = if host == ProviderSource::TERRAFORM_HOST {
                    ProviderSource::OPENTOFU_HOST
                } else {
                    host
                };
                format!("{host}/{}", path.to_lowercase())
            }
            Package::Url { getter, url, .. } => format!("{getter}::{url}"),
        };
        let mut arguments = self.arguments();
        arguments.sort();
        (package, arguments, &self.subdirectory)
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.package {
            Package::Registry { host, path } => write!(f, "{host}/{path}")?,
            Package::Url { getter, url, .. } if getter.is_empty() => f.write_str(url)?,
            Package::Url { getter, url, .. } => write!(f, "{getter}::{url}")?,
        }
        if self.subdirectory != "." {
            write!(f, "//{}", self.subdirectory)?;
        }
        match &self.package {
            Package::Url { query, .. } if !query.is_empty() => write!(f, "?{query}"),
            _ => Ok(()),
        }
    }
}

fn split_subdirectory(address: &str) -> (&str, &str) {
    let start = address.find("://").map_or(0, |at| at + "://".len());
    match address[start..].find("//") {
        Some(at) => (&address[..start + at], &address[start + at + "//".len()..]),
        None => (address, ""),
    }
}

/// `[HOST/]NAMESPACE/NAME/SYSTEM`.
fn registry_package(package: &str) -> Option<Package> {
    let parts: Vec<_> = package.split('/').collect();
    let (host, names) = match &parts[..] {
        ["github.com" | "bitbucket.org", ..] => return None,
        [host, names @ ..] if host.contains('.') && !host.contains('@') => (*host, names),
        names => (ProviderSource::OPENTOFU_HOST, names),
    };
    let is_name = |name: &&str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let is_valid = names.len() == 3 && names.iter().all(is_name) && !host.contains("::");
    is_valid.then(|| Package::Registry { host: host.to_lowercase(), path: names.join("/") })
}

/// The URL that a shorthand stands for, and any directory that the shorthand names inside it.
fn expand<'a>(package: &'a str, query: &str) -> Option<(Package, &'a str)> {
    let (getter, address) = match package.split_once("::") {
        Some((getter, address)) if getter.chars().all(char::is_alphanumeric) => {
            (Some(getter), address)
        }
        _ => (None, package),
    };
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    let mut inner = "";
    let (implied, url) = if address.contains("://") {
        ("", address.to_owned())
    } else if address.starts_with('/') {
        ("", format!("file://{address}"))
    } else if host == "github.com" || host == "bitbucket.org" {
        let mut parts = path.splitn(3, '/');
        let (owner, name) = (parts.next()?, parts.next()?.trim_end_matches(".git"));
        inner = parts.next().unwrap_or_default();
        ("git", format!("https://{host}/{owner}/{name}.git"))
    } else if let Some((login, path)) = address.split_once(':').filter(|_| host.starts_with("git@"))
    {
        ("git", format!("ssh://{login}/{}", path.trim_start_matches('/')))
    } else if getter == Some("git") && host.contains('@') && host.contains(':') {
        ("git", address.to_owned())
    } else if host.ends_with(".googleapis.com") {
        ("gcs", format!("https://{address}"))
    } else {
        ("s3", s3_url(host, path)?)
    };
    Some((
        Package::Url { getter: getter.unwrap_or(implied).into(), url, query: query.into() },
        inner,
    ))
}

fn s3_url(host: &str, path: &str) -> Option<String> {
    let labels: Vec<_> = host.strip_suffix(".amazonaws.com")?.split('.').collect();
    match labels[..] {
        [region] => Some(format!("https://{region}.amazonaws.com/{path}")),
        [bucket, region] => Some(format!("https://{region}.amazonaws.com/{bucket}/{path}")),
        [bucket, "s3", region] => {
            Some(format!("https://s3.{region}.amazonaws.com/{bucket}/{path}"))
        }
        _ => None,
    }
}

fn percent_decoded(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    bytes
}
