//! Installs remote modules while the tree loads, since only a loaded module says what it calls.

use std::collections::BTreeMap;
use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_model::{Constraints, ModulePath, Version};

use crate::files::join;
use crate::{Remote, Snapshot};

/// Brings packages to the disk.
pub trait Fetcher {
    /// Replaces `wanted.folder`, or fails and leaves it as it was.
    fn fetch(&mut self, wanted: &Wanted) -> Result<Fetched, Diagnostic>;
}

pub struct Wanted<'a> {
    /// The names of the calls that lead to the module, with dots between them.
    pub key: &'a str,
    pub source: &'a Remote,
    pub versions: Option<&'a Constraints>,
    pub folder: &'a Path,
}

pub struct Fetched {
    pub version: Option<Version>,
    /// Where the module is in the package.
    pub subdirectory: String,
}

pub(crate) struct Fetching {
    fetcher: Box<dyn Fetcher>,
    upgrade: bool,
    /// The folder of each remote module's package, by key.
    packages: BTreeMap<String, String>,
}

impl Fetching {
    pub(crate) fn new(fetcher: Box<dyn Fetcher>, upgrade: bool) -> Self {
        Self { fetcher, upgrade, packages: BTreeMap::new() }
    }

    /// Returns the module's directory.
    pub(crate) fn install(
        &mut self,
        snapshot: &mut Snapshot,
        path: &ModulePath,
        source: &Remote,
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
        // If trueup dies during the fetch, the old record must not vouch for the new files.
        let mut after = before.clone();
        after.forget(&key);
        after.write(&data_dir)?;
        let wanted = Wanted { key: &key, source, versions, folder: &root.join(&package) };
        let fetched = self.fetcher.fetch(&wanted).inspect_err(|_| _ = before.write(&data_dir))?;
        let dir = join(&package, &fetched.subdirectory);
        after.add(&key, source, fetched.version, &dir);
        after.write(&data_dir)?;
        snapshot.installed = Some(after);
        Ok(dir)
    }

    /// Refuses a local path that leads from inside a package to outside it.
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
