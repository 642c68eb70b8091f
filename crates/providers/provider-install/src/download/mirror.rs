//! The network mirror protocol.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use trueup_http::{Error, OnProgress, Url, normalize_host};
use trueup_model::ProviderSource;
use trueup_registry_client::parse_json;

use super::{Download, DownloadError, Downloader, VersionListing};
use crate::package::Package;
use crate::{Authentication, hash};

#[derive(Deserialize)]
struct Index {
    versions: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
struct Release {
    archives: Option<BTreeMap<String, Archive>>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Option<BTreeSet<String>>,
}

impl Downloader {
    pub(super) fn list_mirror(
        &self,
        base: &Url,
        source: &ProviderSource,
        on_progress: OnProgress,
    ) -> Result<VersionListing, Error> {
        let service = self.client.service_at(base.clone())?;
        let path = format!("{}/index.json", folder(source));
        let index: Index = parse_json(&self.client.query(&service, &path, on_progress)?)?;
        let versions = index.versions.into_iter().flatten().filter_map(|(it, _)| it.parse().ok());
        Ok(VersionListing { versions: versions.collect(), warnings: Vec::new() })
    }

    pub(super) fn download_mirror(
        &self,
        base: &Url,
        package: &Package,
        retries: Option<u32>,
        on_progress: OnProgress,
    ) -> Result<Download, DownloadError> {
        let service = self.client.service_at(base.clone())?;
        let path = format!("{}/{}.json", folder(&package.source), package.version);
        let document = self.client.query(&service, &path, on_progress)?;
        let archive = parse_json::<Release>(&document)?
            .archives
            .unwrap_or_default()
            .remove(&package.platform);
        let Archive { url, hashes } = archive.ok_or(DownloadError::NoPlatform)?;
        let file = self.client.download(&document.url.join(&url)?, retries, on_progress)?;
        let Some(listed) = hashes.filter(|it| !it.is_empty()) else {
            return Ok(Download {
                file,
                lockable: BTreeSet::new(),
                authentication: Authentication::Unauthenticated,
            });
        };
        // A mirror's list is not signed, so only the hashes that were checked against this zip may
        // be locked.
        let own = BTreeSet::from([hash::of_zip(&file)?, hash::of_zip_contents(&file)?]);
        match &own & &listed {
            none if none.is_empty() => Err(DownloadError::Unverified(
                "it matches no checksum that the mirror lists".into(),
            )),
            lockable => Ok(Download { file, lockable, authentication: Authentication::Checksum }),
        }
    }
}

fn folder(source: &ProviderSource) -> String {
    format!("{}/{}/{}", normalize_host(&source.host), source.namespace, source.name)
}
