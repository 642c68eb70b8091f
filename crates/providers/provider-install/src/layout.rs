//! The folder layout of packages in a filesystem mirror, a plugin cache or `.terraform/providers`.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use trueup_model::{ProviderSource, Version};
pub(crate) use trueup_os::platform;

use crate::package::{Package, PackageLocation};

/// Returns `source`, and then the same provider's address on the other public registry if it is on
/// one of the two.
pub(crate) fn host_aliases(source: &ProviderSource) -> Vec<ProviderSource> {
    let hosts = [ProviderSource::OPENTOFU_HOST, ProviderSource::TERRAFORM_HOST].into_iter();
    let others = hosts.filter(|host| source.is_public() && **host != *source.host);
    let others = others.map(|host| ProviderSource { host: host.into(), ..source.clone() });
    [source.clone()].into_iter().chain(others).collect()
}

pub(crate) fn unpacked(base: &Path, source: &ProviderSource, version: &Version) -> PathBuf {
    base.join(source.to_string()).join(version.to_string()).join(platform())
}

/// Lists the unpacked and zipped packages that `base` holds under exactly this address.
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
            Some(_) => PackageLocation::Zipped(Some(path).filter(|it| it.is_file())?),
            None => PackageLocation::Unpacked(Some(path.join(platform)).filter(|it| it.is_dir())?),
        };
        let (source, platform) = (source.clone(), platform.into());
        Some(Package { source, version, platform, location, retries: None })
    });
    Ok(packages.collect())
}

/// Finds the provider's binary among the files of a package.
pub(crate) fn executable(package: &Path, source: &ProviderSource) -> io::Result<PathBuf> {
    let prefix = format!("terraform-provider-{}", source.name);
    let is_named = |name: &String| {
        name.strip_prefix(&prefix).is_some_and(|it| it.is_empty() || it.starts_with(['_', '.']))
    };
    let mut paths = names_in(package)?.into_iter().filter(is_named).map(|it| package.join(it));
    let missing = || io::Error::other(format!("there is no file whose name starts with {prefix}"));
    std::path::absolute(paths.find(|path| path.is_file()).ok_or_else(missing)?)
}

/// Lists a folder's entries in sorted order. A missing folder counts as empty.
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
