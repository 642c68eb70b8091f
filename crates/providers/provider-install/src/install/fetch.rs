//! Installs a selected package in the working directory, through the plugin cache if there is one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use trueup_diagnostic::Diagnostic;

use super::Installer;
use crate::download::Download;
use crate::errors::{INSTALL_FAILED, file_error};
use crate::lock_file::LockEntry;
use crate::package::{Package, PackageLocation};
use crate::staging::PackageStaging;
use crate::{Authentication, Progress, Result, hash, layout};

impl Installer<'_> {
    /// Uses the locked package if it is already installed or in the plugin cache, and returns
    /// whether it was.
    pub(super) fn reuse_existing(&self, entry: &LockEntry) -> Result<bool> {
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

    /// Installs the package, and returns the hashes to lock. The package is checked before it
    /// enters the cache.
    pub(super) fn fetch(&self, package: &Package, entry: &LockEntry) -> Result<BTreeSet<String>> {
        if let Some(hash) = self.reuse_unchecked(entry)? {
            return Ok([hash].into());
        }
        let (hash, mut hashes, authentication) = if let PackageLocation::Unpacked(folder) =
            &package.location
        {
            let hash = self.job.setup.hasher().contents(folder).map_err(package.read_error())?;
            // A `zh:` hash of a zip cannot be checked against a folder, and OpenTofu accepts the
            // folder then.
            if entry.has_scheme(hash::CONTENTS) && !entry.hashes.contains(&hash) {
                return Err(mismatch(package));
            }
            let hash = self.put(package, entry, |staging| staging.stage_link(folder))?;
            (hash, BTreeSet::new(), Authentication::Unauthenticated)
        } else {
            let Download { file, lockable, authentication } = self.zip_of(package)?;
            if !is_allowed(&file, entry).map_err(package.read_error())? {
                return Err(mismatch(package));
            }
            (
                self.put(package, entry, |staging| staging.stage_zip(&file))?,
                lockable,
                authentication,
            )
        };
        (self.report)(Progress::Installed(
            entry.source.clone(),
            entry.version.clone(),
            authentication,
        ));
        hashes.insert(hash);
        Ok(hashes)
    }

    /// Opens a local zip, or downloads and authenticates one from a server.
    pub(crate) fn zip_of(&self, package: &Package) -> Result<Download> {
        match &package.location {
            PackageLocation::Server(server) => {
                self.downloader(&package.source).download(server, package)
            }
            PackageLocation::Zipped(path) | PackageLocation::Unpacked(path) => {
                let file = File::open(path).map_err(|it| file_error(INSTALL_FAILED, path, it))?;
                Ok(Download::unauthenticated(file))
            }
        }
    }

    /// Uses a cached package without checking it, if the user allows that and no hash is locked.
    /// Returns its hash.
    fn reuse_unchecked(&self, entry: &LockEntry) -> Result<Option<String>> {
        let is_allowed = self.job.setup.config.trusts_cache && entry.hashes.is_empty();
        let Some(cached) = self.cache_folder(entry).filter(|it| is_allowed && it.is_dir()) else {
            return Ok(None);
        };
        // Take the folder's lock, since OpenTofu may still be unpacking into it.
        let staging = PackageStaging::claim(&cached, self.report)
            .map_err(|it| file_error(INSTALL_FAILED, &cached, it))?;
        let whole = layout::executable(&cached, &entry.source).ok();
        let Some(hash) = whole.and_then(|_| self.hash_of(&cached)) else { return Ok(None) };
        drop(staging);
        (self.report)(Progress::UsingCached(entry.source.clone(), entry.version.clone()));
        self.link(&cached, entry).map(|()| Some(hash))
    }

    /// Stages the package and moves it into place. Returns the hash of its contents.
    fn put(
        &self,
        package: &Package,
        entry: &LockEntry,
        stage: impl FnOnce(&PackageStaging) -> io::Result<()>,
    ) -> Result<String> {
        let cached = self.cache_folder(entry);
        let target = cached.clone().unwrap_or_else(|| self.own_folder(entry));
        let unwritable = |error| file_error(INSTALL_FAILED, &target, error);
        let staging = PackageStaging::claim(&target, self.report).map_err(unwritable)?;
        let staged =
            stage(&staging).and_then(|()| layout::executable(&staging.staged(), &entry.source));
        let hash = staged.and_then(|_| self.job.setup.hasher().contents(&staging.staged()));
        let hash = hash.map_err(package.read_error())?;
        // An identical package is left in place, since another run may be using its files.
        if self.hash_of(&target).as_ref() != Some(&hash) {
            staging.commit().map_err(unwritable)?;
        }
        cached.map_or(Ok(()), |cached| self.link(&cached, entry)).map(|()| hash)
    }

    fn link(&self, package: &Path, entry: &LockEntry) -> Result<()> {
        let target = self.own_folder(entry);
        let staging = PackageStaging::claim(&target, self.report);
        let linked =
            staging.and_then(|staging| staging.stage_link(package).and_then(|()| staging.commit()));
        linked.map_err(|error| file_error(INSTALL_FAILED, &target, error))
    }

    fn hash_of(&self, folder: &Path) -> Option<String> {
        self.job.setup.hasher().contents(folder).ok()
    }

    fn own_folder(&self, entry: &LockEntry) -> PathBuf {
        layout::unpacked(&self.job.setup.providers_dir(), &entry.source, &entry.version)
    }

    fn cache_folder(&self, entry: &LockEntry) -> Option<PathBuf> {
        let cache = self.job.setup.root.join(self.job.setup.config.plugin_cache.as_ref()?);
        Some(layout::unpacked(&cache, &entry.source, &entry.version))
    }
}

fn is_allowed(zip: &File, entry: &LockEntry) -> io::Result<bool> {
    Ok(!entry.is_hashed()
        || entry.hashes.contains(&hash::of_zip(zip)?)
        || entry.hashes.contains(&hash::of_zip_contents(zip)?))
}

fn mismatch(package: &Package) -> Diagnostic {
    let detail = format!(
        "The package of {} {} at {} does not match any of the checksums in the lock file.",
        package.source.short(),
        package.version,
        package.describe()
    );
    Diagnostic::error(INSTALL_FAILED, detail).hint(
        "It was altered, or the lock file has only other platforms' or the other registry's \
         hashes. If you trust it, add its hashes with `trueup providers lock`.",
    )
}
