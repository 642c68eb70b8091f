//! The provider registry protocol.

use std::time::SystemTime;

use serde::Deserialize;
use trueup_http::{Error, Response, Url};
use trueup_model::ProviderSource;
use trueup_registry_client::{Service, parse_json};

use super::{Download, DownloadError, Downloader, VersionListing};
use crate::package::Package;
use crate::{Authentication, hash, openpgp};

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

impl Downloader<'_> {
    pub(super) fn list_registry(&self) -> Result<VersionListing, Error> {
        let Versions { versions, warnings } =
            parse_json(&self.query_provider(&self.service()?, "versions")?)?;
        let versions = versions.into_iter().flatten().filter_map(|it| it.version.parse().ok());
        Ok(VersionListing { versions: versions.collect(), warnings: warnings.unwrap_or_default() })
    }

    /// Verifies the signature of the list of checksums, and then the zip against that list.
    pub(super) fn download_registry(&self, package: &Package) -> Result<Download, DownloadError> {
        let (url, release) = self.look_up(package)?;
        let list =
            self.client.document(&url.join(&release.shasums_url)?, &self.on_progress())?.body;
        let authentication = self.authenticate(&url, &release, &list)?;
        let list = String::from_utf8_lossy(&list);
        let checksums: Vec<_> = list.lines().filter_map(checksum_line).collect();
        let expected = format!("{}{}", hash::ARCHIVE, release.shasum.to_lowercase());
        if !checksums.contains(&(expected.clone(), &release.filename)) {
            let why =
                format!("the signed list lacks the registry's checksum of {:?}", release.filename);
            return Err(DownloadError::Unverified(why));
        }
        let file = self.zip_at(&url.join(&release.download_url)?, package)?;
        let found = hash::of_zip(&file)?;
        if found != expected {
            let why = format!("archive has incorrect checksum {found} (expected {expected})");
            return Err(DownloadError::Unverified(why));
        }
        let lockable = checksums.into_iter().map(|it| it.0).collect();
        Ok(Download { file, lockable, authentication })
    }

    fn service(&self) -> Result<Service, Error> {
        self.client.discover(&self.source.host, "providers.v1", &self.on_progress())
    }

    fn query_provider(&self, service: &Service, endpoint: &str) -> Result<Response, Error> {
        self.query(service, &format!("{}/{}/{endpoint}", self.source.namespace, self.source.name))
    }

    fn look_up(&self, package: &Package) -> Result<(Url, Release), DownloadError> {
        let Package { version, platform, .. } = package;
        let endpoint = format!("{version}/download/{}", platform.replace('_', "/"));
        let document = match self.query_provider(&self.service()?, &endpoint) {
            Err(error) if error.is_not_found() => return Err(DownloadError::NoPlatform),
            document => document?,
        };
        let mut release: Release = parse_json(&document)?;
        let answered = format!("{}_{}", release.os, release.arch);
        if answered != *platform {
            let why = format!("the registry offered {answered:?} for {platform}");
            return Err(Error::new(why).into());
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
        url: &Url,
        release: &Release,
        list: &[u8],
    ) -> Result<Authentication, DownloadError> {
        let keys = release.signing_keys.iter().flat_map(|it| it.gpg_public_keys.iter().flatten());
        let keys: Vec<&str> = keys.map(|it| it.ascii_armor.as_str()).collect();
        let is_on = |name: &str| self.settings.variables.get(name).is_some_and(|it| it == "true");
        // OpenTofu's registry lacks the keys of some providers, so by default they need none.
        let is_excused = &*self.source.host == ProviderSource::OPENTOFU_HOST
            && !is_on("OPENTOFU_ENFORCE_GPG_VALIDATION");
        let address = match release.shasums_signature_url.as_deref() {
            _ if keys.is_empty() && is_excused => return Ok(Authentication::Unsigned),
            Some(address) if !keys.is_empty() && !address.is_empty() => url.join(address)?,
            _ => {
                return Err(DownloadError::Unverified(
                    "the registry names no signature or key".into(),
                ));
            }
        };
        let signature = self.client.document(&address, &self.on_progress())?.body;
        let signer = openpgp::verify(list, &signature, &keys).map_err(DownloadError::Unverified)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        if is_on("OPENTOFU_ENFORCE_GPG_EXPIRATION") && signer.expires.is_some_and(|end| end <= now)
        {
            let why = format!("its signing key {} has expired", signer.id);
            return Err(DownloadError::Unverified(why));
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
