//! The network mirror protocol.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use trueup_http::{Error, Response, Url, normalize_host};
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

impl Downloader<'_> {
    pub(super) fn list_mirror(&self, base: &Url) -> Result<VersionListing, Error> {
        let index: Index = parse_json(&self.mirror_document(base, "index")?)?;
        let versions = index.versions.into_iter().flatten().filter_map(|(it, _)| it.parse().ok());
        Ok(VersionListing { versions: versions.collect(), warnings: Vec::new() })
    }

    pub(super) fn download_mirror(
        &self,
        base: &Url,
        package: &Package,
    ) -> Result<Download, DownloadError> {
        let document = self.mirror_document(base, &package.version.to_string())?;
        let mut archives = parse_json::<Release>(&document)?.archives.unwrap_or_default();
        let archive = archives.remove(&package.platform).ok_or(DownloadError::NoPlatform)?;
        let file = self.zip_at(&document.url.join(&archive.url)?, package)?;
        let Some(listed) = archive.hashes.filter(|it| !it.is_empty()) else {
            return Ok(Download::unauthenticated(file));
        };
        // A mirror's list is not signed, so only the hashes that were checked against this zip may
        // be locked.
        let own = BTreeSet::from([hash::of_zip(&file)?, hash::of_zip_contents(&file)?]);
        let lockable = &own & &listed;
        if lockable.is_empty() {
            let why = "it matches no checksum that the mirror lists";
            return Err(DownloadError::Unverified(why.into()));
        }
        Ok(Download { file, lockable, authentication: Authentication::Checksum })
    }

    fn mirror_document(&self, base: &Url, document: &str) -> Result<Response, Error> {
        let ProviderSource { host, namespace, name } = self.source;
        let path = format!("{}/{namespace}/{name}/{document}.json", normalize_host(host));
        self.query(&self.client.service_at(base.clone())?, &path)
    }
}
