//! Which version of a provider to install, and under which host.

use std::collections::BTreeSet;

use trueup_diagnostic::Diagnostic;
use trueup_model::{Constraints, ProviderSource, Version};

use super::Installer;
use crate::Progress;
use crate::layout::Package;
use crate::lock_file::Entry;
use crate::origin::{Offer, QUERY_FAILED};

const VERSIONS_SHOWN: usize = 10;
const NO_OCI: &str = "trueup does not support installing providers from an oci_mirror";

impl Installer<'_> {
    pub(super) fn select_and_fetch(
        &mut self,
        source: &ProviderSource,
        constraints: &Constraints,
        locked: Option<&Entry>,
    ) -> Result<Entry, Diagnostic> {
        let (mut entry, offer) = self.select(source, constraints, locked)?;
        if self.adopt_existing(&entry)? {
            return Ok(entry);
        }
        let packages = self.packages_of(&entry, offer)?;
        (self.report)(Progress::Installing(entry.source.clone(), entry.version.clone()));
        let first = self.fetch(&packages[0], &entry);
        let another = || packages[1..].iter().find_map(|it| self.fetch(it, &entry).ok());
        let hashes = first.or_else(|failure| another().ok_or(failure))?;
        entry.hashes.extend(hashes);
        Ok(entry)
    }

    /// Also gives what is on offer, if it had to find out.
    pub(crate) fn select(
        &mut self,
        source: &ProviderSource,
        constraints: &Constraints,
        locked: Option<&Entry>,
    ) -> Result<(Entry, Option<Offer>), Diagnostic> {
        let (entry, offer) = match locked.filter(|_| !self.job.upgrade) {
            Some(locked) => (self.reuse(locked, constraints)?, None),
            None => {
                self.newest(source, constraints, locked).map(|(it, offer)| (it, Some(offer)))?
            }
        };
        Ok((Entry { constraints: constraints.clone(), ..entry }, offer))
    }

    /// At least one, the best first.
    pub(crate) fn packages_of(
        &mut self,
        entry: &Entry,
        known: Option<Offer>,
    ) -> Result<Vec<Package>, Diagnostic> {
        let offer = known.map_or_else(|| self.gather(&entry.source, Some(&entry.version)), Ok)?;
        let mut packages = offer.packages.clone();
        packages.retain(|it| it.version == entry.version);
        packages.sort_by_key(|it| it.source.host != entry.source.host);
        if packages.is_empty() {
            let wanted =
                format!("{} {}, which the lock file selects,", entry.source.short(), entry.version);
            return Err(self.unavailable(&wanted, &offer));
        }
        Ok(packages)
    }

    fn reuse(&mut self, locked: &Entry, constraints: &Constraints) -> Result<Entry, Diagnostic> {
        (self.report)(Progress::ReusingLocked(locked.source.clone()));
        if constraints.matches(&locked.version) {
            return Ok(locked.clone());
        }
        Err(Diagnostic::error(QUERY_FAILED, locked.conflict_with(constraints))
            .hint("Run `trueup init -upgrade` to select a new version."))
    }

    fn newest(
        &mut self,
        source: &ProviderSource,
        constraints: &Constraints,
        locked: Option<&Entry>,
    ) -> Result<(Entry, Offer), Diagnostic> {
        (self.report)(Progress::Finding(source.clone(), constraints.clone()));
        let preferred = locked.map_or_else(|| self.usual_spelling(source), |it| it.source.clone());
        let offer = self.gather(&preferred, None)?;
        let allowed = offer.packages.iter().filter(|it| constraints.matches(&it.version));
        let best = allowed.max_by_key(|it| (it.source.host == preferred.host, &it.version));
        let best = best.ok_or_else(|| match constraints.is_empty() {
            true => self.unavailable(&source.short(), &offer),
            false => {
                self.unavailable(&format!("{} matching \"{constraints}\"", source.short()), &offer)
            }
        })?;
        self.problems.extend(offer.skips_oci.then(|| not_asked(source, &best.version)));

        // A mirror of Terraform's packages alone is a Terraform user's, who must be able to go back.
        let takes_mirrors_host =
            locked.is_none() && &*preferred.host == ProviderSource::OPENTOFU_HOST;
        let same_release = locked.filter(|it| it.version == best.version);
        let entry = Entry {
            source: if takes_mirrors_host { best.source.clone() } else { preferred },
            version: best.version.clone(),
            constraints: Constraints::default(),
            hashes: same_release.map(|it| it.hashes.clone()).unwrap_or_default(),
        };
        Ok((entry, offer))
    }

    fn usual_spelling(&self, source: &ProviderSource) -> ProviderSource {
        match self.job.follows_terraform && source.is_public() {
            true => {
                ProviderSource { host: ProviderSource::TERRAFORM_HOST.into(), ..source.clone() }
            }
            false => source.clone(),
        }
    }

    fn unavailable(&self, wanted: &str, offer: &Offer) -> Diagnostic {
        let places = offer.searched.join(", ");
        let mut detail = format!("No package of {wanted} was found for {}", self.platform);
        detail += &if places.is_empty() { ".".into() } else { format!(" in {places}.") };
        let versions: BTreeSet<&Version> = offer.packages.iter().map(|it| &it.version).collect();
        let newest = versions.iter().skip(versions.len().saturating_sub(VERSIONS_SHOWN));
        let newest: Vec<_> = newest.map(ToString::to_string).collect();
        if !newest.is_empty() {
            let older = if newest.len() < versions.len() { "..., " } else { "" };
            detail += &format!(" Available versions: {older}{}.", newest.join(", "));
        }
        if offer.skips_oci {
            detail += &format!(" {NO_OCI}.");
        }
        Diagnostic::error(QUERY_FAILED, detail).hint(
            "Check its source and version. `trueup providers` shows which modules ask for it.",
        )
    }
}

fn not_asked(source: &ProviderSource, version: &Version) -> Diagnostic {
    let name = source.short();
    let detail = format!("{name} {version} was selected. {NO_OCI}, which may have a newer one.");
    Diagnostic::warning("Provider selected without asking every mirror", detail)
        .hint("Exclude the provider from that method in the CLI configuration.")
}
