//! Finds the installed binaries for a command that is about to run them.

use std::path::{Path, PathBuf};
use std::thread;

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::{ProviderSource, Version};

use crate::errors::file_error;
use crate::lock_file::{self, LockEntry, LockFile};
use crate::{ProviderSetup, Requirement, Requirements, Result, layout};

const INCONSISTENT: &str = "Inconsistent dependency lock file";
const NOT_INSTALLED: &str = "Required plugins are not installed";
const RUN_INIT: &str = "Run `trueup init` to install it.";

#[derive(Clone, Debug)]
pub struct ResolvedProvider {
    /// The provider's address, with the host that the lock file uses.
    pub source: ProviderSource,
    /// This and `hash` are `None` for a development override.
    pub version: Option<Version>,
    pub path: PathBuf,
    /// The `h1:` hash of the package.
    pub hash: Option<String>,
}

/// Why a provider cannot be run. The first two variants hold its name, and are reported together
/// for all providers.
enum Unresolved {
    NotLocked(String),
    NotInstalled(String),
    Other(Diagnostic),
}

impl From<Diagnostic> for Unresolved {
    fn from(problem: Diagnostic) -> Self {
        Self::Other(problem)
    }
}

impl ProviderSetup {
    /// Finds each required provider's binary, and verifies it against the lock file. Returns `None`
    /// after an error.
    pub fn resolve(
        &self,
        requirements: &Requirements,
        problems: &mut Diagnostics,
    ) -> Option<Vec<ResolvedProvider>> {
        problems.extend(self.config.override_warning());
        let lock = &problems.keep(self.read_lock())?;
        let plugins = requirements.iter().filter(|(source, _)| !source.is_builtin());
        // One hash cannot be computed in parallel, but those of different providers can.
        let results: Vec<_> = thread::scope(|scope| {
            let threads = plugins.map(|(source, requirement)| {
                scope.spawn(move || (self.find(source, requirement, lock), requirement.span))
            });
            let results = threads.collect::<Vec<_>>().into_iter().map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            results.collect()
        });
        let (wanted, mut found) = (results.len(), Vec::new());
        let (mut unlocked, mut absent) = (Vec::new(), Vec::new());
        for (result, span) in results {
            match result {
                Ok(resolved) => found.push(resolved),
                Err(Unresolved::NotLocked(name)) => unlocked.push((name, span)),
                Err(Unresolved::NotInstalled(name)) => absent.push((name, span)),
                Err(Unresolved::Other(problem)) => problems.push(problem.at(span)),
            }
        }
        problems.extend(needs_init(INCONSISTENT, &unlocked, |names| {
            format!("{} selects no version of {names}.", lock_file::NAME)
        }));
        problems.extend(needs_init(NOT_INSTALLED, &absent, |names| {
            format!("There is no package for {names} in {}.", self.providers_dir().display())
        }));
        (found.len() == wanted).then_some(found)
    }

    fn find(
        &self,
        source: &ProviderSource,
        requirement: &Requirement,
        lock: &LockFile,
    ) -> Result<ResolvedProvider, Unresolved> {
        let entry = lock.entries_of(source).next();
        if let Some(folder) = self.config.dev_overrides.get(source) {
            let source = entry.map_or(source, |it| &it.source);
            return Ok(overridden(source, &self.root.join(folder))?);
        }
        let entry = entry.ok_or_else(|| Unresolved::NotLocked(source.short()))?;
        let constraints = &requirement.constraints;
        if !constraints.is_empty() && !constraints.matches(&entry.version) {
            return Err(Diagnostic::error(INCONSISTENT, entry.conflict_with(constraints))
                .hint("Run `trueup init -upgrade` to select a new version.")
                .into());
        }
        self.verify(entry)
    }

    fn verify(&self, entry: &LockEntry) -> Result<ResolvedProvider, Unresolved> {
        let (base, LockEntry { source, version, .. }) = (self.providers_dir(), entry);
        let name = source.short();
        let mut folders = layout::host_aliases(source)
            .into_iter()
            .map(|it| layout::unpacked(&base, &it, version));
        let folder = folders.find(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| Unresolved::NotInstalled(format!("{name} {version}")))?;
        let unreadable = |error| file_error(NOT_INSTALLED, &folder, error).hint(RUN_INIT);
        let hash = self.hasher().contents(&folder).map_err(unreadable)?;
        if entry.is_hashed() && !entry.hashes.contains(&hash) {
            let detail = format!(
                "The package for {name} {version} in {} does not match any of the checksums in the lock file.",
                base.display()
            );
            return Err(Diagnostic::error(NOT_INSTALLED, detail)
                .hint("Run `trueup init` to install it afresh.")
                .into());
        }
        let path = layout::executable(&folder, source).map_err(unreadable)?;
        Ok(ResolvedProvider {
            source: source.clone(),
            version: Some(version.clone()),
            path,
            hash: Some(hash),
        })
    }
}

/// Reports all these providers in one error, since one `init` fixes them all. The error has a
/// source location only if there is just one provider.
fn needs_init(
    summary: &str,
    providers: &[(String, Option<Span>)],
    detail: impl FnOnce(&str) -> String,
) -> Option<Diagnostic> {
    let ((last, span), others) = providers.split_last()?;
    if others.is_empty() {
        return Some(Diagnostic::error(summary, detail(last)).hint(RUN_INIT).at(*span));
    }
    let others: Vec<_> = others.iter().map(|(name, _)| name.as_str()).collect();
    let detail = detail(&format!("{} or {last}", others.join(", ")));
    Some(Diagnostic::error(summary, detail).hint("Run `trueup init` to install them."))
}

fn overridden(source: &ProviderSource, folder: &Path) -> Result<ResolvedProvider> {
    let path = layout::executable(folder, source).map_err(|error| {
        file_error(NOT_INSTALLED, folder, error)
            .hint("Build the provider there, or correct dev_overrides in the CLI configuration.")
    })?;
    Ok(ResolvedProvider { source: source.clone(), version: None, path, hash: None })
}
