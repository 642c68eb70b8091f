//! The network mirror protocol.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use trueup_http::{Error, Url, Watcher, host_key};
use trueup_model::ProviderSource;

use super::{Download, Listing, Network, Refusal};
use crate::layout::Package;
use crate::{Trust, hash};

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

impl Network {
    pub(super) fn list_mirror(
        &self,
        base: &Url,
        source: &ProviderSource,
        watch: Watcher,
    ) -> Result<Listing, Error> {
        let service = self.client.service_at(base.clone())?;
        let index: Index =
            self.client.ask(&service, &format!("{}/index.json", folder(source)), watch)?.json()?;
        let versions = index.versions.into_iter().flatten().filter_map(|(it, _)| it.parse().ok());
        Ok(Listing { versions: versions.collect(), warnings: Vec::new() })
    }

    pub(super) fn download_mirror(
        &self,
        base: &Url,
        package: &Package,
        retries: Option<u32>,
        watch: Watcher,
    ) -> Result<Download, Refusal> {
        let service = self.client.service_at(base.clone())?;
        let path = format!("{}/{}.json", folder(&package.source), package.version);
        let document = self.client.ask(&service, &path, watch)?;
        let archive =
            document.json::<Release>()?.archives.unwrap_or_default().remove(&package.platform);
        let Archive { url, hashes } = archive.ok_or(Refusal::NoPlatform)?;
        let file = self.client.download_retrying(&document.url.join(&url)?, retries, watch)?;
        let Some(listed) = hashes.filter(|it| !it.is_empty()) else {
            return Ok(Download { file, vouched: BTreeSet::new(), trust: Trust::Unauthenticated });
        };
        // Nobody signed the mirror's list, so only what was checked here may be locked.
        let own = BTreeSet::from([hash::of_zip(&file)?, hash::of_zip_contents(&file)?]);
        match &own & &listed {
            none if none.is_empty() => {
                Err(Refusal::Inauthentic("it matches no checksum that the mirror lists".into()))
            }
            vouched => Ok(Download { file, vouched, trust: Trust::Checksum }),
        }
    }
}

fn folder(source: &ProviderSource) -> String {
    format!("{}/{}/{}", host_key(&source.host), source.namespace, source.name)
}
