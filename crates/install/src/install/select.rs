//! Which version of a provider to install, and under which host.

use std::collections::BTreeSet;

use trueup_diagnostic::Diagnostic;
use trueup_model::{Constraints, ProviderSource, Version};

use super::Installer;
use crate::Progress;
use crate::layout::{self, Package};
use crate::lock_file::Entry;
use crate::origin::{Offer, QUERY_FAILED};

impl Installer<'_> {
    pub(super) fn select_and_fetch(
        &mut self,
        source: &ProviderSource,
        constraints: &Constraints,
        locked: Option<&Entry>,
    ) -> Result<Entry, Diagnostic> {
        let mut entry = match locked.filter(|_| !self.upgrade) {
            Some(locked) => self.reuse(locked, constraints)?,
            None => self.newest(source, constraints, locked)?,
        };
        entry.constraints = constraints.clone();
        if self.adopt_existing(&entry)? {
            return Ok(entry);
        }
        let offer = self.offer(&entry.source)?;
        let mut packages: Vec<&Package> = offer.packages.iter().collect();
        packages.retain(|it| it.version == entry.version);
        packages.sort_by_key(|it| it.source.host != entry.source.host);
        let mut first_failure = None;
        for package in packages {
            match self.fetch(package, &entry, first_failure.is_none()) {
                Ok(hash) => {
                    entry.hashes.insert(hash);
                    return Ok(entry);
                }
                Err(failure) => _ = first_failure.get_or_insert(failure),
            }
        }
        let wanted = format!("{} {}, which the lock file selects,", source.short(), entry.version);
        Err(first_failure.unwrap_or_else(|| unavailable(&wanted, &offer)))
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
    ) -> Result<Entry, Diagnostic> {
        (self.report)(Progress::Finding(source.clone(), constraints.clone()));
        let preferred = locked.map_or_else(|| self.usual_spelling(source), |it| it.source.clone());
        let offer = self.offer(&preferred)?;
        let allowed = offer.packages.iter().filter(|it| constraints.matches(&it.version));
        let best = allowed.max_by_key(|it| (it.source.host == preferred.host, &it.version));
        let best = best.ok_or_else(|| match constraints.is_empty() {
            true => unavailable(&source.short(), &offer),
            false => unavailable(&format!("{} matching \"{constraints}\"", source.short()), &offer),
        })?;
        self.problems.extend(offer.unasked.map(|it| not_asked(it, source, &best.version)));

        // A mirror of Terraform's packages alone is a Terraform user's, who must be able to go back.
        let takes_mirrors_host =
            locked.is_none() && &*preferred.host == ProviderSource::OPENTOFU_HOST;
        let same_release = locked.filter(|it| it.version == best.version);
        Ok(Entry {
            source: if takes_mirrors_host { best.source.clone() } else { preferred },
            version: best.version.clone(),
            constraints: Constraints::default(),
            hashes: same_release.map(|it| it.hashes.clone()).unwrap_or_default(),
        })
    }

    fn usual_spelling(&self, source: &ProviderSource) -> ProviderSource {
        match self.follows_terraform && source.is_public() {
            true => {
                ProviderSource { host: ProviderSource::TERRAFORM_HOST.into(), ..source.clone() }
            }
            false => source.clone(),
        }
    }

    fn offer(&self, source: &ProviderSource) -> Result<Offer, Diagnostic> {
        Offer::gather(&self.methods, &self.setup.root, source)
    }
}

fn unavailable(wanted: &str, offer: &Offer) -> Diagnostic {
    let folders: Vec<_> = offer.searched.iter().map(|it| it.display().to_string()).collect();
    let mut detail = format!("No package of {wanted} was found for {}", layout::platform());
    detail += &if folders.is_empty() { ".".into() } else { format!(" in {}.", folders.join(", ")) };
    let versions: BTreeSet<&Version> = offer.packages.iter().map(|it| &it.version).collect();
    if !versions.is_empty() {
        let versions: Vec<_> = versions.iter().map(ToString::to_string).collect();
        detail += &format!(" Available versions: {}.", versions.join(", "));
    }
    if let Some(origin) = offer.unasked {
        detail += &format!(" trueup does not support installing providers from {origin}.");
    }
    Diagnostic::error(QUERY_FAILED, detail).hint(
        "Check its source and version. Put its package in a filesystem_mirror or a -plugin-dir, \
         or run `tofu init` or `terraform init` first.",
    )
}

fn not_asked(origin: &str, source: &ProviderSource, version: &Version) -> Diagnostic {
    let detail = format!(
        "{} {version} is the newest on disk. trueup does not support installing providers from \
         {origin}, which may have a newer one.",
        source.short()
    );
    Diagnostic::warning("Provider selected from local packages only", detail)
        .hint("Exclude the provider from that method in the CLI configuration.")
}
