//! Selects which version of a provider to install, and under which registry host.

use std::collections::BTreeSet;

use trueup_diagnostic::Diagnostic;
use trueup_model::{ProviderSource, Version};

use super::Installer;
use super::candidates::Candidates;
use crate::errors::QUERY_FAILED;
use crate::lock_file::LockEntry;
use crate::package::Package;
use crate::{Progress, Result};

const VERSIONS_SHOWN: usize = 10;
const NO_OCI: &str = "trueup does not support installing providers from an oci_mirror";

impl Installer<'_> {
    pub(super) fn select_and_fetch(&mut self) -> Result<LockEntry> {
        let (mut entry, candidates) = self.select()?;
        if self.reuse_existing(&entry)? {
            return Ok(entry);
        }
        let packages = self.packages_of(&entry, candidates)?;
        (self.report)(Progress::Installing(entry.source.clone(), entry.version.clone()));
        let first = self.fetch(&packages[0], &entry);
        let another = || packages[1..].iter().find_map(|it| self.fetch(it, &entry).ok());
        let hashes = first.or_else(|failure| another().ok_or(failure))?;
        entry.hashes.extend(hashes);
        Ok(entry)
    }

    /// Also returns the available packages, if it had to look them up.
    pub(crate) fn select(&mut self) -> Result<(LockEntry, Option<Candidates>)> {
        let Some(locked) = self.locked.filter(|_| !self.job.upgrade) else {
            return self.newest().map(|(entry, candidates)| (entry, Some(candidates)));
        };
        (self.report)(Progress::ReusingLocked(locked.source.clone()));
        if !self.constraints.matches(&locked.version) {
            return Err(Diagnostic::error(QUERY_FAILED, locked.conflict_with(self.constraints))
                .hint("Run `trueup init -upgrade` to select a new version."));
        }
        Ok((LockEntry { constraints: self.constraints.clone(), ..locked.clone() }, None))
    }

    /// Returns at least one package of the selected version. Those under the entry's own host come
    /// first.
    pub(crate) fn packages_of(
        &mut self,
        entry: &LockEntry,
        known: Option<Candidates>,
    ) -> Result<Vec<Package>> {
        let candidates =
            known.map_or_else(|| self.find_candidates(&entry.source, Some(&entry.version)), Ok)?;
        let mut packages = candidates.packages.clone();
        packages.retain(|it| it.version == entry.version);
        packages.sort_by_key(|it| it.source.host != entry.source.host);
        if packages.is_empty() {
            let wanted =
                format!("{} {}, which the lock file selects,", entry.source.short(), entry.version);
            return Err(self.unavailable(&wanted, &candidates));
        }
        Ok(packages)
    }

    fn newest(&mut self) -> Result<(LockEntry, Candidates)> {
        let Self { source, constraints, locked, .. } = *self;
        (self.report)(Progress::Finding(source.clone(), constraints.clone()));
        let preferred = locked.map_or_else(|| self.default_address(source), |it| it.source.clone());
        let candidates = self.find_candidates(&preferred, None)?;
        let allowed = candidates.packages.iter().filter(|it| constraints.matches(&it.version));
        let best = allowed.max_by_key(|it| (it.source.host == preferred.host, &it.version));
        let wanted = match constraints.is_empty() {
            true => source.short(),
            false => format!("{} matching \"{constraints}\"", source.short()),
        };
        let best = best.ok_or_else(|| self.unavailable(&wanted, &candidates))?;
        self.problems
            .extend(candidates.skips_oci.then(|| oci_mirror_warning(source, &best.version)));

        // If a mirror has the provider only under Terraform's host, that host is locked. Its owner
        // uses Terraform, and must be able to go back to it.
        let takes_mirrors_host = locked.is_none()
            && self.has_implied_host()
            && &*preferred.host == ProviderSource::OPENTOFU_HOST;
        let same_release = locked.filter(|it| it.version == best.version);
        let entry = LockEntry {
            source: if takes_mirrors_host { best.source.clone() } else { preferred },
            version: best.version.clone(),
            constraints: constraints.clone(),
            hashes: same_release.map(|it| it.hashes.clone()).unwrap_or_default(),
        };
        Ok((entry, candidates))
    }

    fn default_address(&self, source: &ProviderSource) -> ProviderSource {
        let follows_terraform = self.job.follows_terraform && self.has_implied_host();
        let host = if follows_terraform { ProviderSource::TERRAFORM_HOST } else { &source.host };
        ProviderSource { host: host.into(), ..source.clone() }
    }

    fn has_implied_host(&self) -> bool {
        let requirement = self.job.requirements.get(self.source);
        self.source.is_public() && requirement.is_none_or(|it| !it.names_host)
    }

    fn unavailable(&self, wanted: &str, candidates: &Candidates) -> Diagnostic {
        let places = candidates.searched.join(", ");
        let mut detail = format!("No package of {wanted} was found for {}", self.platform);
        detail += &if places.is_empty() { ".".into() } else { format!(" in {places}.") };
        let versions: BTreeSet<&Version> =
            candidates.packages.iter().map(|it| &it.version).collect();
        let newest = versions.iter().skip(versions.len().saturating_sub(VERSIONS_SHOWN));
        let newest: Vec<_> = newest.map(ToString::to_string).collect();
        if !newest.is_empty() {
            let older = if newest.len() < versions.len() { "..., " } else { "" };
            detail += &format!(" Available versions: {older}{}.", newest.join(", "));
        }
        if candidates.skips_oci {
            detail += &format!(" {NO_OCI}.");
        }
        Diagnostic::error(QUERY_FAILED, detail).hint(
            "Check its source and version. `trueup providers` shows which modules ask for it.",
        )
    }
}

fn oci_mirror_warning(source: &ProviderSource, version: &Version) -> Diagnostic {
    let name = source.short();
    let detail = format!("{name} {version} was selected. {NO_OCI}, which may have a newer one.");
    Diagnostic::warning("Provider selected without asking every mirror", detail)
        .hint("Exclude the provider from that method in the CLI configuration.")
}
