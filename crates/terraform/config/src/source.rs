//! Parses the `source` address of a module call.
//!
//! This is hand-written because the addresses follow Go's go-getter and are not URLs: they have
//! `git::` prefixes, `//` subdirectories and shorthands such as `git@host:path`. The `url` crate
//! would also normalize the text, which must be recorded as OpenTofu records it.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use trueup_model::ProviderSource;

use crate::files::join;

const ESCAPED_IN_QUERIES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(crate) enum Source {
    /// A path that starts with `./` or `../`. Backslashes have been replaced by slashes.
    Local(String),
    Remote(RemoteSource),
}

/// The address of a remote module, with shorthands expanded. It displays in the form that `init`
/// records, which includes any password.
#[derive(Clone)]
pub struct RemoteSource {
    pub package: Package,
    /// The module's directory within the package, or `.` for its top.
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
        /// The download method, such as `git`. It is written before `::` or implied by a shorthand,
        /// and may be empty.
        getter: String,
        url: String,
        /// The query string, not decoded.
        query: String,
    },
}

impl Source {
    /// Returns `None` if `text` is not a valid address.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let path = text.replace('\\', "/");
        if path.starts_with("./") || path.starts_with("../") {
            return Some(Self::Local(path));
        }
        RemoteSource::parse(text).map(Self::Remote)
    }
}

impl RemoteSource {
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
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let pairs = query.split('&').filter(|it| !it.is_empty());
        let pairs = pairs.map(|it| it.split_once('=').unwrap_or((it, "")));
        pairs.map(|(name, value)| (decoded(name), decoded(value))).collect()
    }

    /// A key that is equal for all spellings of the same address, because trueup, OpenTofu and
    /// Terraform each record their own. The two public registries count as the same.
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

impl fmt::Display for RemoteSource {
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

/// Parses a registry address, `[HOST/]NAMESPACE/NAME/SYSTEM`.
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

/// Expands a shorthand to a URL. Also returns the subdirectory that the shorthand names, if any.
fn expand<'a>(package: &'a str, query: &str) -> Option<(Package, &'a str)> {
    let (getter, address) = match package.split_once("::") {
        Some((getter, address)) if getter.chars().all(char::is_alphanumeric) => {
            (Some(getter), address)
        }
        _ => (None, package),
    };
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    let (mut inner, mut query) = ("", query.to_owned());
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
        query = canonical_query(&query);
        ("git", format!("ssh://{login}/{}", path.trim_start_matches('/')))
    } else if getter == Some("git") && host.contains('@') && host.contains(':') {
        ("git", address.to_owned())
    } else if host.ends_with(".googleapis.com") {
        // The host and the first part of the path are replaced, whatever they are.
        let (_, version_bucket_and_object) = path.split_once('/')?;
        ("gcs", format!("https://www.googleapis.com/storage/{version_bucket_and_object}"))
    } else {
        ("s3", s3_url(host, path)?)
    };
    let getter = getter.unwrap_or(implied).into();
    Some((Package::Url { getter, url, query }, inner))
}

/// OpenTofu and Terraform sort and escape the arguments of a `git@HOST:PATH` source. They take a
/// module that is recorded with another spelling to have changed its source.
fn canonical_query(query: &str) -> String {
    let escaped = |text: &str| {
        let parts = text.split('+').map(|part| {
            let bytes: Vec<u8> = percent_decode_str(part).collect();
            percent_encode(&bytes, ESCAPED_IN_QUERIES).to_string()
        });
        parts.collect::<Vec<_>>().join("+")
    };
    let pairs = query.split('&').filter(|it| !it.is_empty());
    let mut pairs: Vec<_> = pairs.map(|it| it.split_once('=').unwrap_or((it, ""))).collect();
    pairs.sort_by_key(|it| it.0);
    let pairs = pairs.iter().map(|(name, value)| format!("{}={}", escaped(name), escaped(value)));
    pairs.collect::<Vec<_>>().join("&")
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
