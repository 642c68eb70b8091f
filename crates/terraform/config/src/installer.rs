//! Installs remote modules. This happens while the tree is loading, because the modules that a
//! module calls are known only once it is loaded.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_model::{Constraints, ModulePath, ProviderSource, Version};

use crate::files::join;
use crate::manifest::InstalledModules;
use crate::source::Source;
use crate::{Config, ModuleNode, Package, RemoteSource, Snapshot};

/// Downloads module packages.
pub trait Fetcher {
    /// Replaces the contents of `wanted.folder` with the package. On failure, the folder must be
    /// left unchanged.
    fn fetch(&mut self, wanted: &FetchRequest) -> Result<FetchedPackage, Diagnostic>;
}

pub struct FetchRequest<'a> {
    /// The module's key in the manifest: the names of the calls that lead to it, joined with dots.
    pub key: &'a str,
    pub source: &'a RemoteSource,
    pub versions: Option<&'a Constraints>,
    pub folder: &'a Path,
}

pub struct FetchedPackage {
    pub version: Option<Version>,
    /// The module's directory within the package.
    pub subdirectory: String,
}

pub(crate) struct Installer {
    fetcher: Box<dyn Fetcher>,
    upgrade: bool,
    /// The folder of each remote module's package, by manifest key.
    packages: BTreeMap<String, String>,
}

impl Installer {
    pub(crate) fn new(fetcher: Box<dyn Fetcher>, upgrade: bool) -> Self {
        Self { fetcher, upgrade, packages: BTreeMap::new() }
    }

    /// Installs the module at `path` unless it is up to date, and returns its directory.
    pub(crate) fn install(
        &mut self,
        snapshot: &mut Snapshot,
        path: &ModulePath,
        source: &RemoteSource,
        versions: Option<&Constraints>,
    ) -> Result<String, Diagnostic> {
        let (key, root) = (path.0.join("."), snapshot.base_dir());
        let data_dir = root.join(&snapshot.data_dir);
        let package = join(".", &format!("{}/modules/{key}", snapshot.data_dir.display()));
        self.packages.insert(key.clone(), package.clone());
        let before = snapshot.installed()?;
        let present = before.directory(path, source, versions).ok();
        if let Some(dir) = present.filter(|dir| !self.upgrade && root.join(dir).is_dir()) {
            return Ok(dir);
        }
        // Remove the old record first. If trueup dies during the download, that record must not
        // make the new files look like the old version.
        let mut after = before.clone();
        after.forget(&key);
        after.write(&data_dir)?;
        let wanted = FetchRequest { key: &key, source, versions, folder: &root.join(&package) };
        let fetched = self.fetcher.fetch(&wanted).inspect_err(|_| _ = before.write(&data_dir))?;
        let dir = join(&package, &fetched.subdirectory);
        after.add(&key, source, fetched.version, &dir);
        after.write(&data_dir)?;
        snapshot.installed = Some(after);
        Ok(dir)
    }

    /// Checks that the local call at `path`, from the directory `from` to `to`, does not leave the
    /// remote package that it is in.
    pub(crate) fn check_enclosed(
        &self,
        path: &ModulePath,
        from: &str,
        to: &str,
    ) -> Result<(), Diagnostic> {
        let mut callers = (1..path.0.len()).rev().map(|depth| path.0[..depth].join("."));
        let Some(package) = callers.find_map(|key| self.packages.get(&key)) else { return Ok(()) };
        if Path::new(to).starts_with(package) || !Path::new(from).starts_with(package) {
            return Ok(());
        }
        let detail = format!("The source of {path} leads out of the package that calls it.");
        Err(Diagnostic::error("Local module path escapes module package", detail)
            .hint("Install the package from higher up, and name the module in it after \"//\"."))
    }
}

impl Config {
    /// Completes the manifest, so that OpenTofu or Terraform can use the directory without running
    /// its own `init`. Each expects the local modules there, and expects a registry source that names
    /// no host under its own registry, which is `default_host`.
    pub fn record_modules(&self, data_dir: &Path, default_host: &str) -> Result<(), Diagnostic> {
        let (before, nodes) = (InstalledModules::read(data_dir)?, self.modules_by_key());
        let mut records = before.clone();
        for (key, node) in &nodes {
            match Source::parse(&node.source) {
                Some(Source::Remote(mut source)) => {
                    let Package::Registry { host, .. } = &mut source.package else { continue };
                    if !names_host(&node.source, host) {
                        *host = default_host.into();
                    }
                    records.respell(key, &source);
                }
                _ => records.add_local(key.clone(), &node.source, &node.module.dir),
            }
        }
        if records == before || nodes.len() == 1 {
            return Ok(());
        }
        records.write(data_dir)
    }

    /// Whether `installed` has a module under Terraform's registry host that this configuration
    /// does not put there. Only Terraform's `init` begins to record modules that way.
    pub fn has_modules_from_terraform(&self, installed: &InstalledModules) -> bool {
        let nodes = self.modules_by_key().into_iter();
        let written = nodes.filter(|it| names_host(&it.1.source, ProviderSource::TERRAFORM_HOST));
        let written: BTreeSet<_> = written.map(|it| it.0).collect();
        installed.under_terraforms_host().any(|key| !written.contains(key))
    }

    /// Every module with its key in the manifest, including those that tests run.
    fn modules_by_key(&self) -> Vec<(String, &ModuleNode)> {
        let runs = self.tests.iter().flat_map(|file| file.runs.iter().map(move |run| (file, run)));
        let trees = runs.filter_map(|(file, run)| Some((file.install_path(run), &**run.tree()?)));
        let mut found = Vec::new();
        for (at, tree) in trees.chain([(ModulePath::default(), self)]) {
            let key = |node: &ModuleNode| [&at.0[..], &node.path.0].concat().join(".");
            found.extend(tree.modules.iter().map(|node| (key(node), node)));
        }
        found
    }
}

/// Whether a module's source, as it is written, starts with this host.
fn names_host(source: &str, host: &str) -> bool {
    source.split('/').next().is_some_and(|it| it.eq_ignore_ascii_case(host))
}
