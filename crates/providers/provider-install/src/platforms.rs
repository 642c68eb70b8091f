//! The work of `providers lock` and `providers mirror`, which fetch packages for any platform
//! without installing them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use trueup_diagnostic::{Diagnostic, Diagnostics};

use trueup_os::StagedFile;

use crate::download::Download;
use crate::errors::file_error;
use crate::install::Installer;
use crate::lock_file::{LockEntry, LockFile};
use crate::method::{Method, MethodKind};
use crate::package::{Package, PackageLocation, Server};
use crate::{
    Authentication, LockChange, Progress, ProviderSetup, Requirements, Result, hash, layout,
};

/// Which packages to fetch, and from where. The CLI configuration's installation methods are not
/// used.
#[derive(Clone, Debug, Default)]
pub struct PlatformOptions {
    /// Platforms such as `linux_amd64`. An empty list stands for this machine's.
    pub platforms: Vec<String>,
    /// Without a mirror, each provider comes from its own registry.
    pub mirror: Option<Mirror>,
}

#[derive(Clone, Debug)]
pub enum Mirror {
    Folder(PathBuf),
    Network(String),
}

impl ProviderSetup {
    /// Adds each platform's hashes to the lock file. Returns `None` after an error, and then
    /// changes nothing.
    pub fn lock_platforms(
        &self,
        requirements: &Requirements,
        options: &PlatformOptions,
        report: &mut dyn FnMut(Progress),
        problems: &mut Diagnostics,
    ) -> Option<LockChange> {
        let old = problems.keep(self.read_lock())?;
        let entries =
            self.visit(requirements, options, &old, report, problems, |it, package| {
                it.hashes_of(package)
            })?;
        let mut new = old.clone();
        new.is_from_terraform =
            old.is_for_terraform(requirements).unwrap_or(self.follows_terraform);
        entries.into_iter().for_each(|entry| _ = new.insert(entry));
        if new.has_same_selections(&old) {
            return Some(LockChange::Unchanged);
        }
        problems.keep(new.write(&self.root)).map(|()| LockChange::Updated)
    }

    /// Fills a folder that can serve as a filesystem mirror or a network mirror.
    pub fn mirror(
        &self,
        requirements: &Requirements,
        (options, folder): (&PlatformOptions, &Path),
        report: &mut dyn FnMut(Progress),
        problems: &mut Diagnostics,
    ) -> Option<()> {
        let (lock, folder) = (problems.keep(self.read_lock())?, self.root.join(folder));
        let unwritable = |error| file_error("Failed to write the mirror", &folder, error);
        let copy = |installer: &Installer, package: &Package| {
            let Download { file, authentication, .. } = installer.zip_of(package)?;
            store(&file, package, &folder).map_err(unwritable)?;
            Ok((BTreeSet::new(), authentication))
        };
        self.visit(requirements, options, &lock, report, problems, copy).map(drop)
    }

    /// Selects a version of each provider and calls `act` on its package for each platform. Returns
    /// lock entries with the hashes that `act` gave.
    fn visit(
        &self,
        requirements: &Requirements,
        options: &PlatformOptions,
        lock: &LockFile,
        report: &mut dyn FnMut(Progress),
        problems: &mut Diagnostics,
        act: impl Fn(&Installer, &Package) -> Result<(BTreeSet<String>, Authentication)> + Sync,
    ) -> Option<Vec<LockEntry>> {
        let platforms = problems.keep(options.checked_platforms())?;
        let methods = [problems.keep(options.method())?];
        let mut requirements = requirements.clone();
        requirements.retain(|source, _| !source.is_builtin());
        let job = self.job(&methods, &requirements, lock);
        job.run(report, problems, |installer| {
            installer.platform = platforms[0].clone();
            let (mut entry, _) = installer.select()?;
            for platform in &platforms {
                installer.platform = platform.clone();
                let package = installer.packages_of(&entry, None)?.swap_remove(0);
                let (hashes, authentication) = act(installer, &package)?;
                entry.hashes.extend(hashes);
                let (source, version) = (entry.source.clone(), entry.version.clone());
                (installer.report)(Progress::Retrieved(
                    source,
                    version,
                    platform.clone(),
                    authentication,
                ));
            }
            Ok(entry)
        })
    }
}

impl PlatformOptions {
    fn checked_platforms(&self) -> Result<Vec<String>> {
        let is_word = |it: &str| !it.is_empty() && it.chars().all(|c| c.is_ascii_alphanumeric());
        let is_valid = |it: &str| it.split_once('_').is_some_and(|(a, b)| is_word(a) && is_word(b));
        match self.platforms.iter().find(|it| !is_valid(it)) {
            Some(wrong) => {
                let detail = format!("{wrong:?} is not a platform.");
                let problem = Diagnostic::error("Invalid target platform", detail);
                Err(problem.hint("Write it as OS_ARCH, such as linux_amd64."))
            }
            None if self.platforms.is_empty() => Ok(vec![layout::platform()]),
            None => Ok(self.platforms.clone()),
        }
    }

    fn method(&self) -> Result<Method> {
        let kind = match &self.mirror {
            None => MethodKind::Server(Server::Registry),
            Some(Mirror::Folder(folder)) => MethodKind::Folder(folder.clone()),
            Some(Mirror::Network(url)) => MethodKind::network_mirror(url).ok_or_else(|| {
                Diagnostic::error("Invalid network mirror URL", "A mirror's URL must use https.")
                    .hint("Correct -net-mirror.")
            })?,
        };
        Ok(kind.into())
    }
}

impl Installer<'_> {
    fn hashes_of(&self, package: &Package) -> Result<(BTreeSet<String>, Authentication)> {
        if let PackageLocation::Unpacked(folder) = &package.location {
            let hash = self.job.setup.hasher().contents(folder);
            return Ok((
                [hash.map_err(package.read_error())?].into(),
                Authentication::Unauthenticated,
            ));
        }
        let Download { file, mut lockable, authentication } = self.zip_of(package)?;
        lockable.insert(hash::of_zip_contents(&file).map_err(package.read_error())?);
        Ok((lockable, authentication))
    }
}

/// Adds a zip to a mirror, and to the index files that make the folder a network mirror.
fn store(mut zip: &File, package: &Package, mirror: &Path) -> io::Result<()> {
    let Package { source, version, platform, .. } = package;
    let folder = mirror.join(source.to_string());
    let name = format!("terraform-provider-{}_{version}_{platform}.zip", source.name);
    let archive = json!({ "url": name, "hashes": [hash::of_zip_contents(zip)?] });
    zip.rewind()?;
    replace(&folder.join(&name), zip)?;
    extend_index(&folder.join(format!("{version}.json")), "archives", platform, archive)?;
    extend_index(&folder.join("index.json"), "versions", &version.to_string(), json!({}))
}

fn extend_index(path: &Path, list: &str, key: &str, value: Value) -> io::Result<()> {
    let old = fs::read(path).ok().and_then(|it| serde_json::from_slice::<Value>(&it).ok());
    let mut entries = old.and_then(|it| it.get(list)?.as_object().cloned()).unwrap_or_default();
    entries.insert(key.into(), value);
    replace(path, &serde_json::to_vec_pretty(&json!({ list: entries }))?[..])
}

/// Replaces a file atomically, since the mirror may be in use.
fn replace(path: &Path, content: impl io::Read) -> io::Result<()> {
    StagedFile::beside(path, 0o644)?.fill(content)?.commit()
}
