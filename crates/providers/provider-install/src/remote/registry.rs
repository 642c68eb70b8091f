//! The provider registry protocol.

use std::time::SystemTime;

use serde::Deserialize;
use trueup_http::{Error, Url, Watcher};
use trueup_model::ProviderSource;

use super::{Download, Listing, Network, Refusal};
use crate::layout::Package;
use crate::{Trust, hash, openpgp};

const SERVICE: &str = "providers.v1";

/// Servers that are written in Go send `null` for an empty list.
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

impl Network {
    pub(super) fn list_registry(
        &self,
        source: &ProviderSource,
        watch: Watcher,
    ) -> Result<Listing, Error> {
        let service = self.client.discover(&source.host, SERVICE, watch)?;
        let path = format!("{}/{}/versions", source.namespace, source.name);
        let Versions { versions, warnings } = self.client.ask(&service, &path, watch)?.json()?;
        let versions = versions.into_iter().flatten().filter_map(|it| it.version.parse().ok());
        Ok(Listing { versions: versions.collect(), warnings: warnings.unwrap_or_default() })
    }

    /// The signature covers a list of checksums, which covers the zip.
    pub(super) fn download_registry(
        &self,
        package: &Package,
        retries: Option<u32>,
        watch: Watcher,
    ) -> Result<Download, Refusal> {
        let (url, release) = self.look_up(package, watch)?;
        let list = self.client.document(&url.join(&release.shasums_url)?, watch)?.body;
        let trust = self.authenticate(&package.source, &url, &release, &list, watch)?;
        let list = String::from_utf8_lossy(&list);
        let checksums: Vec<_> = list.lines().filter_map(checksum_line).collect();
        let expected = format!("{}{}", hash::ARCHIVE, release.shasum.to_lowercase());
        if !checksums.contains(&(expected.clone(), &release.filename)) {
            let why =
                format!("the signed list lacks the registry's checksum of {:?}", release.filename);
            return Err(Refusal::Inauthentic(why));
        }
        let file =
            self.client.download_retrying(&url.join(&release.download_url)?, retries, watch)?;
        let found = hash::of_zip(&file)?;
        if found != expected {
            let why = format!("archive has incorrect checksum {found} (expected {expected})");
            return Err(Refusal::Inauthentic(why));
        }
        Ok(Download { file, vouched: checksums.into_iter().map(|it| it.0).collect(), trust })
    }

    fn look_up(&self, package: &Package, watch: Watcher) -> Result<(Url, Release), Refusal> {
        let Package { source, version, platform, .. } = package;
        let service = self.client.discover(&source.host, SERVICE, watch)?;
        let target = platform.replace('_', "/");
        let path = format!("{}/{}/{version}/download/{target}", source.namespace, source.name);
        let document = self.client.ask(&service, &path, watch).map_err(Refusal::of_lookup)?;
        let mut release: Release = document.json()?;
        let answered = format!("{}_{}", release.os, release.arch);
        if answered != *platform {
            return Err(
                Error::new(format!("the registry offered {answered:?} for {platform}")).into()
            );
        }
        let is_spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        match release.protocols.take() {
            Some(spoken) if !spoken.is_empty() && !spoken.iter().any(is_spoken) => {
                Err(Refusal::Protocols(spoken))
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
        watch: Watcher,
    ) -> Result<Trust, Refusal> {
        let keys = release.signing_keys.iter().flat_map(|it| it.gpg_public_keys.iter().flatten());
        let keys: Vec<&str> = keys.map(|it| it.ascii_armor.as_str()).collect();
        let is_excused = &*source.host == ProviderSource::OPENTOFU_HOST && !self.needs_every_key;
        let address = match release.shasums_signature_url.as_deref() {
            _ if keys.is_empty() && is_excused => return Ok(Trust::Unsigned),
            Some(address) if !keys.is_empty() && !address.is_empty() => url.join(address)?,
            _ => return Err(Refusal::Inauthentic("the registry names no signature or key".into())),
        };
        let signature = self.client.document(&address, watch)?.body;
        let signer = openpgp::verify(list, &signature, &keys).map_err(Refusal::Inauthentic)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        if self.refuses_expired_keys && signer.expires.is_some_and(|end| end <= now) {
            return Err(Refusal::Inauthentic(format!("its signing key {} has expired", signer.id)));
        }
        Ok(Trust::Signed(signer.id))
    }
}

/// A line of `sha256sum`'s, as a hash for the lock file and a file's name.
fn checksum_line(line: &str) -> Option<(String, &str)> {
    let (digest, name) = line.trim().split_once(char::is_whitespace)?;
    hex::decode_to_slice(digest, &mut [0; 32]).ok()?;
    let name = name.trim_start().trim_start_matches('*');
    Some((format!("{}{}", hash::ARCHIVE, digest.to_lowercase()), name))
}
