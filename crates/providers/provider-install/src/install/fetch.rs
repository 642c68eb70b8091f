//! Brings a selected package into the working directory, through the plugin cache if there is one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use trueup_diagnostic::Diagnostic;

use super::{FAILED, Installer};
use crate::layout::{self, Location, Package};
use crate::lock_file::Entry;
use crate::place::Slot;
use crate::remote::Download;
use crate::{Progress, Trust, file_error, hash};

impl Installer<'_> {
    /// Whether the locked package was already here or in the plugin cache.
    pub(super) fn adopt_existing(&self, entry: &Entry) -> Result<bool, Diagnostic> {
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

    /// Returns the hashes to lock. The package is checked before it touches the cache.
    pub(super) fn fetch(
        &self,
        package: &Package,
        entry: &Entry,
    ) -> Result<BTreeSet<String>, Diagnostic> {
        if let Some(hash) = self.adopt_unlocked(entry)? {
            return Ok([hash].into());
        }
        let (hash, mut hashes, trust) = if let Location::Unpacked(folder) = &package.location {
            let hash = self.job.setup.hasher().contents(folder).map_err(package.broken())?;
            // The hash of a zip says nothing about a folder, and OpenTofu lets that pass.
            if entry.has_scheme(hash::CONTENTS) && !entry.hashes.contains(&hash) {
                return Err(mismatch(package));
            }
            let hash = self.put(package, entry, |slot| slot.stage_link(folder))?;
            (hash, BTreeSet::new(), Trust::Unauthenticated)
        } else {
            let Download { file, vouched, trust } = self.zip_of(package)?;
            if !is_allowed(&file, entry).map_err(package.broken())? {
                return Err(mismatch(package));
            }
            (self.put(package, entry, |slot| slot.stage_zip(&file))?, vouched, trust)
        };
        (self.report)(Progress::Installed(entry.source.clone(), entry.version.clone(), trust));
        hashes.insert(hash);
        Ok(hashes)
    }

    /// Takes a cached package on trust, if the user allows that and no hash is locked.
    fn adopt_unlocked(&self, entry: &Entry) -> Result<Option<String>, Diagnostic> {
        let is_allowed = self.job.setup.config.trusts_cache && entry.hashes.is_empty();
        let Some(cached) = self.cache_folder(entry).filter(|it| is_allowed && it.is_dir()) else {
            return Ok(None);
        };
        // OpenTofu may still be unpacking it.
        let slot =
            Slot::claim(&cached, self.report).map_err(|it| file_error(FAILED, &cached, it))?;
        let whole = layout::executable(&cached, &entry.source).ok();
        let Some(hash) = whole.and_then(|_| self.hash_of(&cached)) else { return Ok(None) };
        drop(slot);
        (self.report)(Progress::UsingCached(entry.source.clone(), entry.version.clone()));
        self.link(&cached, entry).map(|()| Some(hash))
    }

    /// Returns the hash of the package's contents.
    fn put(
        &self,
        package: &Package,
        entry: &Entry,
        stage: impl FnOnce(&Slot) -> io::Result<()>,
    ) -> Result<String, Diagnostic> {
        let cached = self.cache_folder(entry);
        let target = cached.clone().unwrap_or_else(|| self.own_folder(entry));
        let unwritable = |error| file_error(FAILED, &target, error);
        let slot = Slot::claim(&target, self.report).map_err(unwritable)?;
        let staged = stage(&slot).and_then(|()| layout::executable(&slot.staged(), &entry.source));
        let hash = staged.and_then(|_| self.job.setup.hasher().contents(&slot.staged()));
        let hash = hash.map_err(package.broken())?;
        // Another run may be using the same files right now.
        if self.hash_of(&target).as_ref() != Some(&hash) {
            slot.commit().map_err(unwritable)?;
        }
        cached.map_or(Ok(()), |cached| self.link(&cached, entry)).map(|()| hash)
    }

    fn link(&self, package: &Path, entry: &Entry) -> Result<(), Diagnostic> {
        let target = self.own_folder(entry);
        let slot = Slot::claim(&target, self.report);
        let linked = slot.and_then(|slot| slot.stage_link(package).and_then(|()| slot.commit()));
        linked.map_err(|error| file_error(FAILED, &target, error))
    }

    fn hash_of(&self, folder: &Path) -> Option<String> {
        self.job.setup.hasher().contents(folder).ok()
    }

    fn own_folder(&self, entry: &Entry) -> PathBuf {
        layout::unpacked(&self.job.setup.providers_dir(), &entry.source, &entry.version)
    }

    fn cache_folder(&self, entry: &Entry) -> Option<PathBuf> {
        let cache = self.job.setup.root.join(self.job.setup.config.plugin_cache.as_ref()?);
        Some(layout::unpacked(&cache, &entry.source, &entry.version))
    }
}

fn is_allowed(zip: &File, entry: &Entry) -> io::Result<bool> {
    Ok(!entry.is_hashed()
        || entry.hashes.contains(&hash::of_zip(zip)?)
        || entry.hashes.contains(&hash::of_zip_contents(zip)?))
}

fn mismatch(package: &Package) -> Diagnostic {
    let detail = format!(
        "The package of {} {} at {} does not match any of the checksums in the lock file.",
        package.source.short(),
        package.version,
        package.place()
    );
    Diagnostic::error(FAILED, detail).hint(
        "It was altered, or the lock file has only other platforms' or the other registry's \
         hashes. If you trust it, add its hashes with `trueup providers lock`.",
    )
}
