//! Where packages lie in a mirror, a plugin cache or `.terraform/providers`.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use trueup_diagnostic::Diagnostic;
use trueup_model::{ProviderSource, Version};
pub(crate) use trueup_os::platform;

use crate::remote::Server;

/// One version of a provider, built for one platform.
#[derive(Clone, Debug)]
pub(crate) struct Package {
    /// Spelt as where it was found.
    pub(crate) source: ProviderSource,
    pub(crate) version: Version,
    pub(crate) platform: String,
    pub(crate) location: Location,
}

#[derive(Clone, Debug)]
pub(crate) enum Location {
    Unpacked(PathBuf),
    Zipped(PathBuf),
    /// It lists the version, and may yet lack the platform.
    Server {
        server: Server,
        retries: Option<u32>,
    },
}

impl Package {
    pub(crate) fn broken(&self) -> impl Fn(io::Error) -> Diagnostic {
        |error| {
            Diagnostic::error(crate::install::FAILED, format!("{}: {error}.", self.place()))
                .hint("Replace this package with a good copy.")
        }
    }

    pub(crate) fn place(&self) -> String {
        match &self.location {
            Location::Unpacked(path) | Location::Zipped(path) => path.display().to_string(),
            Location::Server { server: Server::Registry, .. } => self.source.to_string(),
            Location::Server { server: Server::Mirror(base), .. } => {
                base.below(&self.source.to_string()).to_string()
            }
        }
    }
}

/// `source` itself, then the same provider under the other public host, if it has one.
pub(crate) fn spellings(source: &ProviderSource) -> Vec<ProviderSource> {
    let hosts = [ProviderSource::OPENTOFU_HOST, ProviderSource::TERRAFORM_HOST].into_iter();
    let others = hosts.filter(|host| source.is_public() && **host != *source.host);
    let others = others.map(|host| ProviderSource { host: host.into(), ..source.clone() });
    [source.clone()].into_iter().chain(others).collect()
}

pub(crate) fn unpacked(base: &Path, source: &ProviderSource, version: &Version) -> PathBuf {
    base.join(source.to_string()).join(version.to_string()).join(platform())
}

/// What `base` holds under exactly this spelling, unpacked or zipped.
pub(crate) fn packages(
    base: &Path,
    source: &ProviderSource,
    platform: &str,
) -> io::Result<Vec<Package>> {
    let folder = base.join(source.to_string());
    let prefix = format!("terraform-provider-{}_", source.name);
    let suffix = format!("_{platform}.zip");
    let packages = names_in(&folder)?.into_iter().filter_map(|name| {
        let zipped = name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(&suffix));
        let version = zipped.unwrap_or(&name).parse().ok()?;
        let path = folder.join(&name);
        let location = match zipped {
            Some(_) => Location::Zipped(Some(path).filter(|it| it.is_file())?),
            None => Location::Unpacked(Some(path.join(platform)).filter(|it| it.is_dir())?),
        };
        Some(Package { source: source.clone(), version, platform: platform.into(), location })
    });
    Ok(packages.collect())
}

/// The provider's binary among the files of a package.
pub(crate) fn executable(package: &Path, source: &ProviderSource) -> io::Result<PathBuf> {
    let prefix = format!("terraform-provider-{}", source.name);
    let is_named = |name: &String| {
        name.strip_prefix(&prefix).is_some_and(|it| it.is_empty() || it.starts_with(['_', '.']))
    };
    let mut paths = names_in(package)?.into_iter().filter(is_named).map(|it| package.join(it));
    let missing = || io::Error::other(format!("there is no file whose name starts with {prefix}"));
    std::path::absolute(paths.find(|path| path.is_file()).ok_or_else(missing)?)
}

/// Sorted. A missing folder is an empty one.
pub(crate) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    match std::fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
        entries => {
            for entry in entries? {
                names.extend(entry?.file_name().into_string());
            }
        }
    }
    names.sort();
    Ok(names)
}
