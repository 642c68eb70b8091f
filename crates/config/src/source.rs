//! The addresses that a module's `source` may hold.

use trueup_model::ProviderSource;

use crate::files::join;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// With forward slashes.
    Local(String),
    Remote(Remote),
}

/// An address in a form that is equal for all its spellings, since `init` records its own.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Remote {
    pub is_registry: bool,
    package: String,
    subdirectory: String,
    /// Decoded and sorted.
    query: Vec<Vec<u8>>,
}

impl Source {
    /// `None` for what is no address.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let path = text.replace('\\', "/");
        if path.starts_with("./") || path.starts_with("../") {
            return Some(Self::Local(path));
        }
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let (package, subdirectory) = split_subdirectory(address);
        let registry = registry_package(package).filter(|_| query.is_empty());
        let is_registry = registry.is_some();
        let (package, inner) = registry.map(|it| (it, "")).or_else(|| expand(package))?;
        let mut query: Vec<_> = query.split('&').map(percent_decoded).collect();
        query.sort();
        let subdirectory = join(".", &format!("./{inner}/{subdirectory}"));
        Some(Self::Remote(Remote { is_registry, package, subdirectory, query }))
    }
}

fn split_subdirectory(address: &str) -> (&str, &str) {
    let start = address.find("://").map_or(0, |at| at + "://".len());
    match address[start..].find("//") {
        Some(at) => (&address[..start + at], &address[start + at + "//".len()..]),
        None => (address, ""),
    }
}

/// `[HOST/]NAMESPACE/NAME/SYSTEM`. The two public registries count as one.
fn registry_package(package: &str) -> Option<String> {
    let lower = package.to_lowercase();
    let parts: Vec<_> = lower.split('/').collect();
    let (host, names) = match &parts[..] {
        ["github.com" | "bitbucket.org", ..] => return None,
        [ProviderSource::TERRAFORM_HOST, names @ ..] => (ProviderSource::OPENTOFU_HOST, names),
        [host, names @ ..] if host.contains('.') && !host.contains('@') => (*host, names),
        names => (ProviderSource::OPENTOFU_HOST, names),
    };
    let is_name = |name: &&str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let is_valid = names.len() == 3 && names.iter().all(is_name) && !host.contains("::");
    is_valid.then(|| format!("{host}/{}", names.join("/")))
}

/// The URL that a shorthand stands for, and any directory that the shorthand names inside it.
fn expand(package: &str) -> Option<(String, &str)> {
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
    } else if host.ends_with(".googleapis.com") {
        ("gcs", format!("https://{address}"))
    } else {
        ("s3", s3_url(host, path)?)
    };
    Some((format!("{}::{url}", getter.unwrap_or(implied)), inner))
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
