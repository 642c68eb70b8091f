//! The provider registry protocol.

use std::time::SystemTime;

use serde::Deserialize;
use trueup_http::{Error, OnProgress, Url};
use trueup_model::ProviderSource;
use trueup_registry_client::parse_json;

use super::{Download, DownloadError, Downloader, VersionListing};
use crate::package::Package;
use crate::{Authentication, hash, openpgp};

const SERVICE: &str = "providers.v1";

/// The lists are optional because servers written in Go send `null` for an empty one.
#[derive(Deserialize)]
struct Versions {
    versions: Option<Vec<Listed>>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

#[derive(Deserialize)]
struct Release {
    protocols: Option<Vec<String>>,
    os: String,
    arch: String,
    filename: String,
    download_url: String,
    shasums_url: String,
    shasums_signature_url: Option<String>,
    shasum: String,
    signing_keys: Option<Keys>,
}

#[derive(Deserialize)]
struct Keys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

impl Downloader {
    pub(super) fn list_registry(
        &self,
        source: &ProviderSource,
        on_progress: OnProgress,
    ) -> Result<VersionListing, Error> {
        let service = self.client.discover(&source.host, SERVICE, on_progress)?;
        let path = format!("{}/{}/versions", source.namespace, source.name);
        let Versions { versions, warnings } =
            parse_json(&self.client.query(&service, &path, on_progress)?)?;
        let versions = versions.into_iter().flatten().filter_map(|it| it.version.parse().ok());
        Ok(VersionListing { versions: versions.collect(), warnings: warnings.unwrap_or_default() })
    }

    /// Verifies the signature of the list of checksums, and then the zip against that list.
    pub(super) fn download_registry(
        &self,
        package: &Package,
        retries: Option<u32>,
        on_progress: OnProgress,
    ) -> Result<Download, DownloadError> {
        let (url, release) = self.look_up(package, on_progress)?;
        let list = self.client.document(&url.join(&release.shasums_url)?, on_progress)?.body;
        let authentication =
            self.authenticate(&package.source, &url, &release, &list, on_progress)?;
        let list = String::from_utf8_lossy(&list);
        let checksums: Vec<_> = list.lines().filter_map(checksum_line).collect();
        let expected = format!("{}{}", hash::ARCHIVE, release.shasum.to_lowercase());
        if !checksums.contains(&(expected.clone(), &release.filename)) {
            let why =
                format!("the signed list lacks the registry's checksum of {:?}", release.filename);
            return Err(DownloadError::Unverified(why));
        }
        let file = self.client.download(&url.join(&release.download_url)?, retries, on_progress)?;
        let found = hash::of_zip(&file)?;
        if found != expected {
            let why = format!("archive has incorrect checksum {found} (expected {expected})");
            return Err(DownloadError::Unverified(why));
        }
        Ok(Download {
            file,
            lockable: checksums.into_iter().map(|it| it.0).collect(),
            authentication,
        })
    }

    fn look_up(
        &self,
        package: &Package,
        on_progress: OnProgress,
    ) -> Result<(Url, Release), DownloadError> {
        let Package { source, version, platform, .. } = package;
        let service = self.client.discover(&source.host, SERVICE, on_progress)?;
        let target = platform.replace('_', "/");
        let path = format!("{}/{}/{version}/download/{target}", source.namespace, source.name);
        let document =
            self.client.query(&service, &path, on_progress).map_err(DownloadError::of_lookup)?;
        let mut release: Release = parse_json(&document)?;
        let answered = format!("{}_{}", release.os, release.arch);
        if answered != *platform {
            return Err(
                Error::new(format!("the registry offered {answered:?} for {platform}")).into()
            );
        }
        let is_supported =
            |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        match release.protocols.take() {
            Some(versions) if !versions.is_empty() && !versions.iter().any(is_supported) => {
                Err(DownloadError::Protocols(versions))
            }
            _ => Ok((document.url, release)),
        }
    }

    fn authenticate(
        &self,
        source: &ProviderSource,
        url: &Url,
        release: &Release,
        list: &[u8],
        on_progress: OnProgress,
    ) -> Result<Authentication, DownloadError> {
        let keys = release.signing_keys.iter().flat_map(|it| it.gpg_public_keys.iter().flatten());
        let keys: Vec<&str> = keys.map(|it| it.ascii_armor.as_str()).collect();
        let is_excused = &*source.host == ProviderSource::OPENTOFU_HOST && !self.needs_every_key;
        let address = match release.shasums_signature_url.as_deref() {
            _ if keys.is_empty() && is_excused => return Ok(Authentication::Unsigned),
            Some(address) if !keys.is_empty() && !address.is_empty() => url.join(address)?,
            _ => {
                return Err(DownloadError::Unverified(
                    "the registry names no signature or key".into(),
                ));
            }
        };
        let signature = self.client.document(&address, on_progress)?.body;
        let signer = openpgp::verify(list, &signature, &keys).map_err(DownloadError::Unverified)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        if self.refuses_expired_keys && signer.expires.is_some_and(|end| end <= now) {
            return Err(DownloadError::Unverified(format!(
                "its signing key {} has expired",
                signer.id
            )));
        }
        Ok(Authentication::Signed(signer.id))
    }
}

/// Parses a line of `sha256sum` output into a `zh:` hash and a file name.
fn checksum_line(line: &str) -> Option<(String, &str)> {
    let (digest, name) = line.trim().split_once(char::is_whitespace)?;
    hex::decode_to_slice(digest, &mut [0; 32]).ok()?;
    let name = name.trim_start().trim_start_matches('*');
    Some((format!("{}{}", hash::ARCHIVE, digest.to_lowercase()), name))
}
