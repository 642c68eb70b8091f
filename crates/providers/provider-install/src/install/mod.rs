//! The work of `init`: selects a version of each provider, installs it, and records it in the lock
//! file.

mod candidates;
mod fetch;
mod registry_terms;
mod select;

use std::path::PathBuf;

use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_model::{Constraints, ProviderSource};
use trueup_registry_client::RegistryClient;

use crate::download::Downloader;
use crate::lock_file::{self, LockEntry, LockFile};
use crate::method::{Method, MethodKind};
use crate::parallel::{self, Reporter};
use crate::{LockChange, Progress, ProviderSetup, Requirements, Result, hash, layout};
use registry_terms::RegistryTerms;

#[derive(Clone, Debug, Default)]
pub struct InstallOptions {
    /// Selects the newest allowed versions, whatever is locked.
    pub upgrade: bool,
    pub readonly_lock: bool,
    /// The folders from `-plugin-dir`. If there are any, providers come only from them.
    pub plugin_dirs: Vec<PathBuf>,
}

/// What the installers of all providers share during one command.
pub(crate) struct InstallJob<'a> {
    pub(crate) setup: &'a ProviderSetup,
    pub(crate) methods: &'a [Method],
    client: RegistryClient,
    lock: &'a LockFile,
    requirements: &'a Requirements,
    upgrade: bool,
    /// Whether new lock entries use Terraform's registry host, because the project is also used
    /// with Terraform.
    follows_terraform: bool,
    terms: RegistryTerms,
}

/// Installs one provider.
pub(crate) struct Installer<'a> {
    pub(crate) job: &'a InstallJob<'a>,
    source: &'a ProviderSource,
    constraints: &'a Constraints,
    /// The provider's entry in the existing lock file.
    locked: Option<&'a LockEntry>,
    pub(crate) platform: String,
    pub(crate) report: Reporter<'a>,
    pub(crate) problems: Diagnostics,
}

impl ProviderSetup {
    /// Returns `None` after an error, and then leaves the lock file as it was.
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
            folders => folders.iter().map(|it| MethodKind::Folder(it.clone()).into()).collect(),
        };
        let job = InstallJob { upgrade: options.upgrade, ..self.job(&methods, requirements, &old) };
        let entries =
            job.run(report, problems, |installer| match installer.source.is_builtin() {
                true => installer.accept_builtin().map(|()| Vec::new()),
                false => installer.install_provider(),
            })?;
        let mut new = LockFile::default();
        new.is_from_terraform = job.follows_terraform;
        entries.into_iter().flatten().for_each(|entry| _ = new.insert(entry));
        if options.readonly_lock {
            return check_unchanged(&old, &new, problems);
        }
        let change = self.record(&old, &new, problems);
        problems.keep(change)
    }

    pub(crate) fn job<'a>(
        &'a self,
        methods: &'a [Method],
        requirements: &'a Requirements,
        lock: &'a LockFile,
    ) -> InstallJob<'a> {
        let follows_terraform =
            lock.is_for_terraform(requirements).unwrap_or(self.follows_terraform);
        let (setup, client) = (self, self.config.client());
        let (upgrade, terms) = Default::default();
        InstallJob { setup, methods, client, lock, requirements, upgrade, follows_terraform, terms }
    }

    fn record(
        &self,
        old: &LockFile,
        new: &LockFile,
        problems: &mut Diagnostics,
    ) -> Result<LockChange> {
        if new.has_same_selections(old) {
            return Ok(LockChange::Unchanged);
        }
        new.write(&self.root)?;
        problems.extend(single_platform_warning(old, new));
        Ok(if old.entries().next().is_none() { LockChange::Created } else { LockChange::Updated })
    }
}

impl InstallJob<'_> {
    /// Does `work` for all the required providers in parallel. Returns `None` if it fails for any.
    pub(crate) fn run<T: Send>(
        &self,
        report: &mut dyn FnMut(Progress),
        problems: &mut Diagnostics,
        work: impl Fn(&mut Installer) -> Result<T> + Sync,
    ) -> Option<Vec<T>> {
        let wanted: Vec<_> = self.requirements.iter().collect();
        let outcomes = parallel::map(&wanted, report, |(source, requirement), report| {
            let mut installer = Installer {
                job: self,
                source,
                constraints: &requirement.constraints,
                locked: self.lock.entries_of(source).next(),
                platform: layout::platform(),
                report,
                problems: Diagnostics::new(),
            };
            let result = work(&mut installer);
            let result = installer.problems.keep(result.map_err(|it| it.at(requirement.span)));
            (result, installer.problems)
        });
        let (results, found): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
        problems.extend(self.terms.warning().into_iter().chain(found.into_iter().flatten()));
        results.into_iter().collect()
    }
}

impl<'a> Installer<'a> {
    fn downloader<'b>(&'b self, source: &'b ProviderSource) -> Downloader<'b> {
        let (client, settings) = (&self.job.client, &self.job.setup.config.network);
        Downloader { client, settings, source, report: self.report }
    }

    fn accept_builtin(&self) -> Result<()> {
        let source = self.source;
        let (detail, hint) = if &*source.name != "terraform" {
            (format!("{source} does not exist."), "The only one is terraform.io/builtin/terraform.")
        } else if !self.constraints.is_empty() {
            (format!("{source} has no versions."), "Remove its version constraint.")
        } else {
            (self.report)(Progress::BuiltIn(source.clone()));
            return Ok(());
        };
        Err(Diagnostic::error("Invalid dependency on built-in provider", detail).hint(hint))
    }

    /// Installs the provider, and returns its entries for the new lock file.
    fn install_provider(&mut self) -> Result<Vec<LockEntry>> {
        let (source, old) = (self.source, self.job.lock);
        let entry = match self.select_and_fetch() {
            // A provider under development may have no release at all.
            Err(_) if self.job.setup.config.dev_overrides.contains_key(source) => {
                return Ok(old.entries_of(source).cloned().collect());
            }
            entry => entry?,
        };
        let alias = old.entries_of(source).nth(1).map(|alias| self.keep_alias_entry(alias));
        Ok([entry].into_iter().chain(alias).collect())
    }

    /// Keeps a provider's second entry, under the other public registry. To OpenTofu that is a
    /// different provider, which it still needs.
    fn keep_alias_entry(&mut self, alias: &'a LockEntry) -> LockEntry {
        (self.source, self.constraints) = (&alias.source, &alias.constraints);
        self.locked = Some(alias);
        self.select_and_fetch().unwrap_or_else(|mut problem| {
            problem.severity = Severity::Warning;
            self.problems.push(problem);
            alias.clone()
        })
    }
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
    let is_fresh = |entry: &&LockEntry| {
        let is_known =
            |it: &LockEntry| it.version == entry.version && it.has_scheme(hash::CONTENTS);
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
        "If you use other platforms, add theirs with `trueup providers lock -platform=OS_ARCH`.";
    (!names.is_empty()).then(|| warning.hint(hint))
}
