//! Finds the installed binaries for a command that is about to run them.

use std::path::{Path, PathBuf};
use std::thread;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{ProviderSource, Version};

use crate::lock_file::{self, Entry, LockFile};
use crate::{Requirement, Requirements, Setup, file_error, layout};

const INCONSISTENT: &str = "Inconsistent dependency lock file";
const NOT_INSTALLED: &str = "Required plugins are not installed";
const RUN_INIT: &str = "Run `trueup init` to install it.";

#[derive(Clone, Debug)]
pub struct Resolved {
    /// Spelt as in the lock file.
    pub source: ProviderSource,
    /// `None` for a development override, as is `hash`.
    pub version: Option<Version>,
    pub path: PathBuf,
    /// The `h1:` hash of the package.
    pub hash: Option<String>,
}

impl Setup {
    /// Each required provider's binary, verified against the lock file. `None` after an error.
    pub fn resolve(
        &self,
        requirements: &Requirements,
        problems: &mut Diagnostics,
    ) -> Option<Vec<Resolved>> {
        problems.extend(self.config.override_warning());
        let lock = &problems.keep(self.read_lock())?;
        let plugins = requirements.iter().filter(|(source, _)| !source.is_builtin());
        // A hash cannot be split, but those of different providers can be computed side by side.
        let found: Vec<Option<Resolved>> = thread::scope(|scope| {
            let threads = plugins.map(|(source, requirement)| {
                let find = move || {
                    self.find(source, requirement, lock).map_err(|it| it.at(requirement.span))
                };
                scope.spawn(find)
            });
            let results = threads.collect::<Vec<_>>().into_iter().map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            results.map(|result| problems.keep(result)).collect()
        });
        found.into_iter().collect()
    }

    fn find(
        &self,
        source: &ProviderSource,
        requirement: &Requirement,
        lock: &LockFile,
    ) -> Result<Resolved, Diagnostic> {
        let entry = lock.entries_of(source).next();
        if let Some(folder) = self.config.dev_overrides.get(source) {
            return overridden(entry.map_or(source, |it| &it.source), &self.root.join(folder));
        }
        let entry = entry.ok_or_else(|| {
            let detail = format!(
                "{} is required, but {} selects no version of it.",
                source.short(),
                lock_file::NAME
            );
            Diagnostic::error(INCONSISTENT, detail).hint(RUN_INIT)
        })?;
        let constraints = &requirement.constraints;
        if !constraints.is_empty() && !constraints.matches(&entry.version) {
            return Err(Diagnostic::error(INCONSISTENT, entry.conflict_with(constraints))
                .hint("Run `trueup init -upgrade` to select a new version."));
        }
        self.verify(entry)
    }

    fn verify(&self, entry: &Entry) -> Result<Resolved, Diagnostic> {
        let (base, Entry { source, version, .. }) = (self.providers_dir(), entry);
        let name = source.short();
        let mut folders =
            layout::spellings(source).into_iter().map(|it| layout::unpacked(&base, &it, version));
        let folder = folders.find(|folder| folder.is_dir()).ok_or_else(|| {
            let detail = format!("There is no package for {name} {version} in {}.", base.display());
            Diagnostic::error(NOT_INSTALLED, detail).hint(RUN_INIT)
        })?;
        let unreadable = |error| file_error(NOT_INSTALLED, &folder, error).hint(RUN_INIT);
        let hash = self.hasher().contents(&folder).map_err(unreadable)?;
        if entry.is_hashed() && !entry.hashes.contains(&hash) {
            let detail = format!(
                "The package for {name} {version} in {} does not match any of the checksums in the lock file.",
                base.display()
            );
            return Err(Diagnostic::error(NOT_INSTALLED, detail)
                .hint("Run `trueup init` to install it afresh."));
        }
        let path = layout::executable(&folder, source).map_err(unreadable)?;
        Ok(Resolved {
            source: source.clone(),
            version: Some(version.clone()),
            path,
            hash: Some(hash),
        })
    }
}

fn overridden(source: &ProviderSource, folder: &Path) -> Result<Resolved, Diagnostic> {
    let path = layout::executable(folder, source).map_err(|error| {
        file_error(NOT_INSTALLED, folder, error)
            .hint("Build the provider there, or correct dev_overrides in the CLI configuration.")
    })?;
    Ok(Resolved { source: source.clone(), version: None, path, hash: None })
}
