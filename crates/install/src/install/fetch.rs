//! Brings a selected package into the working directory, through the plugin cache if there is one.

use std::io;
use std::path::{Path, PathBuf};

use trueup_diagnostic::Diagnostic;

use super::Installer;
use crate::layout::{self, Package};
use crate::lock_file::Entry;
use crate::place::Slot;
use crate::{Progress, file_error, hash};

const FAILED: &str = "Failed to install provider";

impl Installer<'_> {
    /// Whether the locked package was already here or in the plugin cache.
    pub(super) fn adopt_existing(&mut self, entry: &Entry) -> Result<bool, Diagnostic> {
        let (source, version) = (entry.source.clone(), entry.version.clone());
        let is_locked = |folder: &PathBuf| {
            !entry.hashes.is_empty()
                && self.hash_of(folder).is_some_and(|it| entry.hashes.contains(&it))
        };
        if is_locked(&self.own_folder(entry)) {
            (self.report)(Progress::AlreadyInstalled(source, version));
            return Ok(true);
        }
        let Some(cached) = self.cache_folder(entry).filter(is_locked) else { return Ok(false) };
        (self.report)(Progress::UsingCached(source, version));
        self.link(&cached, entry).map(|()| true)
    }

    /// Returns the hash of the package's contents.
    pub(super) fn fetch(
        &mut self,
        package: &Package,
        entry: &Entry,
        announce: bool,
    ) -> Result<String, Diagnostic> {
        if announce {
            (self.report)(Progress::Installing(entry.source.clone(), entry.version.clone()));
        }
        let cached = self.cache_folder(entry);
        let target = cached.clone().unwrap_or_else(|| self.own_folder(entry));
        let unwritable = |error| file_error(FAILED, &target, error);
        let slot = Slot::claim(&target, self.report).map_err(unwritable)?;
        let hash = self.stage(package, entry, &slot)?;
        // Another run may be using the same files right now.
        if self.hash_of(&target).as_ref() != Some(&hash) {
            slot.commit().map_err(unwritable)?;
        }
        cached.map_or(Ok(()), |cached| self.link(&cached, entry))?;
        (self.report)(Progress::Installed(entry.source.clone(), entry.version.clone()));
        Ok(hash)
    }

    /// Checks the package against the lock file, before it replaces anything.
    fn stage(&self, package: &Package, entry: &Entry, slot: &Slot) -> Result<String, Diagnostic> {
        let hasher = self.setup.hasher();
        let check = || -> io::Result<Option<String>> {
            match package.is_zipped {
                true => slot.stage_zip(&package.path)?,
                false => slot.stage_link(&package.path)?,
            }
            layout::executable(&slot.staged(), &entry.source)?;
            let hash = hasher.contents(&slot.staged())?;
            let is_allowed = entry.hashes.contains(&hash)
                || match package.is_zipped {
                    true => {
                        !entry.is_hashed() || entry.hashes.contains(&hasher.archive(&package.path)?)
                    }
                    // The hash of a zip says nothing about a folder, and OpenTofu lets that pass.
                    false => !entry.has_scheme(hash::CONTENTS),
                };
            Ok(is_allowed.then_some(hash))
        };
        let broken = |error| {
            file_error(FAILED, &package.path, error).hint("Replace this package with a good copy.")
        };
        check().map_err(broken)?.ok_or_else(|| mismatch(package))
    }

    fn link(&mut self, package: &Path, entry: &Entry) -> Result<(), Diagnostic> {
        let target = self.own_folder(entry);
        let slot = Slot::claim(&target, self.report);
        let linked = slot.and_then(|slot| slot.stage_link(package).and_then(|()| slot.commit()));
        linked.map_err(|error| file_error(FAILED, &target, error))
    }

    fn hash_of(&self, folder: &Path) -> Option<String> {
        self.setup.hasher().contents(folder).ok()
    }

    fn own_folder(&self, entry: &Entry) -> PathBuf {
        layout::unpacked(&self.setup.providers_dir(), &entry.source, &entry.version)
    }

    fn cache_folder(&self, entry: &Entry) -> Option<PathBuf> {
        let cache = self.setup.root.join(self.setup.config.plugin_cache.as_ref()?);
        Some(layout::unpacked(&cache, &entry.source, &entry.version))
    }
}

fn mismatch(package: &Package) -> Diagnostic {
    let detail = format!(
        "The package of {} {} at {} does not match any of the checksums in the lock file.",
        package.source.short(),
        package.version,
        package.path.display()
    );
    Diagnostic::error(FAILED, detail).hint(
        "It was altered, or the lock file has only other platforms' or the other registry's \
         hashes. If you trust it, remove the provider from the lock file and run `trueup init`.",
    )
}
