//! `init`: selects a version of each provider, installs it and records it.

mod fetch;
mod select;

use std::path::PathBuf;

use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_model::ProviderSource;

use crate::lock_file::{self, Entry, LockFile};
use crate::origin::{Method, Origin};
use crate::{LockChange, Progress, Requirement, Requirements, Setup, hash, layout};

#[derive(Clone, Debug, Default)]
pub struct InstallOptions {
    /// Selects the newest allowed versions, whatever is locked.
    pub upgrade: bool,
    pub readonly_lock: bool,
    /// If there are any, providers come from these folders alone.
    pub plugin_dirs: Vec<PathBuf>,
}

struct Installer<'a> {
    setup: &'a Setup,
    methods: Vec<Method>,
    upgrade: bool,
    /// New entries take Terraform's host, because the lock file came from Terraform.
    follows_terraform: bool,
    report: &'a mut dyn FnMut(Progress),
    problems: &'a mut Diagnostics,
}

impl Setup {
    /// `None` after an error, which leaves the lock file as it was.
    pub fn install(
        &self,
        requirements: &Requirements,
        options: &InstallOptions,
        report: &mut dyn FnMut(Progress),
        problems: &mut Diagnostics,
    ) -> Option<LockChange> {
        if options.upgrade && options.readonly_lock {
            let detail = "The -upgrade flag conflicts with -lockfile=readonly.";
            problems
                .push(Diagnostic::error("Incompatible flags", detail).hint("Drop one of them."));
            return None;
        }
        problems.extend(self.config.override_warning());
        let old = problems.keep(self.read_lock())?;
        let methods = match &options.plugin_dirs[..] {
            [] => self.config.methods.clone(),
            folders => folders.iter().map(|it| Origin::Folder(it.clone()).into()).collect(),
        };
        let follows_terraform = old.is_terraforms || implies_terraforms_host(&old, requirements);
        let upgrade = options.upgrade;
        let mut installer =
            Installer { setup: self, methods, upgrade, follows_terraform, report, problems };
        let new = installer.install_all(requirements, &old)?;
        if options.readonly_lock {
            return check_unchanged(&old, &new, problems);
        }
        let change = self.record(&old, &new, problems);
        problems.keep(change)
    }

    fn record(
        &self,
        old: &LockFile,
        new: &LockFile,
        problems: &mut Diagnostics,
    ) -> Result<LockChange, Diagnostic> {
        if new.has_same_selections(old) {
            return Ok(LockChange::Unchanged);
        }
        new.write(&self.root)?;
        problems.extend(single_platform_warning(old, new));
        Ok(if old.entries().next().is_none() { LockChange::Created } else { LockChange::Updated })
    }
}

impl Installer<'_> {
    fn install_all(&mut self, requirements: &Requirements, old: &LockFile) -> Option<LockFile> {
        let mut new = LockFile::default();
        new.is_terraforms = old.is_terraforms;
        let mut is_whole = true;
        for (source, requirement) in requirements {
            let entries = match source.is_builtin() {
                true => self.accept_builtin(source, requirement).map(|()| Vec::new()),
                false => self.install_provider(source, requirement, old),
            };
            let entries = self.problems.keep(entries.map_err(|it| it.at(requirement.span)));
            is_whole &= entries.is_some();
            entries.into_iter().flatten().for_each(|entry| _ = new.insert(entry));
        }
        is_whole.then_some(new)
    }

    fn accept_builtin(
        &mut self,
        source: &ProviderSource,
        requirement: &Requirement,
    ) -> Result<(), Diagnostic> {
        let (detail, hint) = if &*source.name != "terraform" {
            (format!("{source} does not exist."), "The only one is terraform.io/builtin/terraform.")
        } else if !requirement.constraints.is_empty() {
            (format!("{source} has no versions."), "Remove its version constraint.")
        } else {
            (self.report)(Progress::BuiltIn(source.clone()));
            return Ok(());
        };
        Err(Diagnostic::error("Invalid dependency on built-in provider", detail).hint(hint))
    }

    /// The provider's entries in the new lock file.
    fn install_provider(
        &mut self,
        source: &ProviderSource,
        requirement: &Requirement,
        old: &LockFile,
    ) -> Result<Vec<Entry>, Diagnostic> {
        let mut locked = old.entries_of(source);
        let entry = match self.select_and_fetch(source, &requirement.constraints, locked.next()) {
            // A provider under development may have no release at all.
            Err(_) if self.setup.config.dev_overrides.contains_key(source) => {
                return Ok(old.entries_of(source).cloned().collect());
            }
            entry => entry?,
        };
        Ok([entry].into_iter().chain(locked.map(|twin| self.keep_twin(twin))).collect())
    }

    /// To OpenTofu an entry under the other public host is another provider, which it still needs.
    fn keep_twin(&mut self, twin: &Entry) -> Entry {
        self.select_and_fetch(&twin.source, &twin.constraints, Some(twin)).unwrap_or_else(
            |mut it| {
                it.severity = Severity::Warning;
                self.problems.push(it);
                twin.clone()
            },
        )
    }
}

/// A source without a host arrives here under OpenTofu's, and only Terraform locks it otherwise.
fn implies_terraforms_host(lock: &LockFile, requirements: &Requirements) -> bool {
    requirements.keys().filter(|it| &*it.host == ProviderSource::OPENTOFU_HOST).any(|source| {
        lock.entries_of(source).next().is_some_and(|entry| entry.source.host != source.host)
    })
}

fn check_unchanged(
    old: &LockFile,
    new: &LockFile,
    problems: &mut Diagnostics,
) -> Option<LockChange> {
    let hint = "To record them, run `trueup init` without -lockfile=readonly.";
    if !new.has_same_providers(old) {
        let detail = "The required providers have changed, but the lock file is read-only.";
        problems.push(Diagnostic::error("Provider dependency changes detected", detail).hint(hint));
        return None;
    }
    if !new.has_same_selections(old) {
        let detail = format!("New provider hashes were not saved in {}.", lock_file::NAME);
        problems.push(Diagnostic::warning("Provider lock file not updated", detail).hint(hint));
    }
    Some(LockChange::Unchanged)
}

fn single_platform_warning(old: &LockFile, new: &LockFile) -> Option<Diagnostic> {
    let is_fresh = |entry: &&Entry| {
        let is_known = |it: &Entry| it.version == entry.version && it.has_scheme(hash::CONTENTS);
        entry.hashes.len() == 1 && !old.entries_of(&entry.source).any(is_known)
    };
    let names: Vec<String> = new.entries().filter(is_fresh).map(|it| it.source.short()).collect();
    let detail = format!(
        "The hashes of {} cover only {}, so installing on another platform will fail.",
        names.join(", "),
        layout::platform()
    );
    let warning = Diagnostic::warning("Incomplete lock file information for providers", detail);
    let hint =
        "If you use other platforms, add theirs with `tofu providers lock -platform=OS_ARCH`.";
    (!names.is_empty()).then(|| warning.hint(hint))
}
