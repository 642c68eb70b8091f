//! The module manifest, `modules.json`. It lists the installed remote modules, and also the local
//! ones, because OpenTofu and Terraform expect to find those there too.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::{Constraints, ModulePath, ProviderSource, Version};
use trueup_os::StagedFile;

use crate::files::{join, read_bounded};
use crate::source::RemoteSource;

const MANIFEST: &str = "modules/modules.json";
const INSTALL: &str = "Run `trueup init` to install the modules that this configuration needs.";

/// The records of `modules.json`, by key. A key is the names of the calls that lead to a module,
/// joined with dots.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct InstalledModules(BTreeMap<String, Record>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Option<Vec<Record>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    key: String,
    source: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    version: String,
    dir: String,
}

/// Spells a local source as OpenTofu records it. The root module's source is empty.
fn local_spelling(source: &str) -> String {
    match join(".", &source.replace('\\', "/")) {
        _ if source.is_empty() => String::new(),
        path if path.starts_with("../") => path,
        path => format!("./{path}"),
    }
}

impl InstalledModules {
    pub(crate) fn write(&self, data_dir: &Path) -> Result<(), Diagnostic> {
        let path = data_dir.join(MANIFEST);
        let manifest = Manifest { modules: Some(self.0.values().cloned().collect()) };
        let write = || {
            StagedFile::beside(&path, 0o666)?.fill(&serde_json::to_vec(&manifest)?[..])?.commit()
        };
        write().map_err(|error: io::Error| {
            let detail = format!("{}: {error}.", path.display());
            Diagnostic::error("Failed to update the module manifest", detail)
                .hint("Check that the folder can be written to.")
        })
    }

    /// Removes the records of a module and of all the modules below it.
    pub(crate) fn forget(&mut self, key: &str) {
        let below = format!("{key}.");
        self.0.retain(|it, _| it != key && !it.starts_with(&below));
    }

    pub(crate) fn add(
        &mut self,
        key: &str,
        source: &RemoteSource,
        version: Option<Version>,
        dir: &str,
    ) {
        let (source, version) =
            (source.to_string(), version.map(|it| it.to_string()).unwrap_or_default());
        self.0.insert(key.into(), Record { key: key.into(), source, version, dir: dir.into() });
    }

    /// Changes how an installed module's source is spelt. Another source is left as it is.
    pub(crate) fn respell(&mut self, key: &str, source: &RemoteSource) {
        let is_same = |record: &&mut Record| {
            RemoteSource::parse(&record.source).is_some_and(|it| it.identity() == source.identity())
        };
        if let Some(record) = self.0.get_mut(key).filter(is_same) {
            record.source = source.to_string();
        }
    }

    /// The keys of the modules that are recorded under Terraform's registry host.
    pub(crate) fn under_terraforms_host(&self) -> impl Iterator<Item = &String> {
        let has_host =
            |it: &&Record| it.source.split('/').next() == Some(ProviderSource::TERRAFORM_HOST);
        self.0.values().filter(has_host).map(|it| &it.key)
    }

    pub(crate) fn add_local(&mut self, key: String, source: &str, dir: &str) {
        let (source, version, dir) = (local_spelling(source), String::new(), dir.into());
        self.0.insert(key.clone(), Record { key, source, version, dir });
    }

    pub fn read(data_dir: &Path) -> Result<Self, Diagnostic> {
        let path = data_dir.join(MANIFEST);
        let manifest = match trueup_diagnostic::not_special(&path).and_then(read_bounded) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Ok(bytes) if bytes.is_empty() => return Ok(Self::default()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice::<Manifest>(&bytes)?)),
        };
        let manifest = manifest.map_err(|error| {
            let detail = format!("{}: {error}.", path.display());
            Diagnostic::error("Failed to read the module manifest", detail)
                .hint("Remove the file, then run `trueup init`.")
        })?;
        Ok(Self(manifest.modules.into_iter().flatten().map(|it| (it.key.clone(), it)).collect()))
    }

    /// Returns the directory of the module at `path`, provided that the installed source and
    /// version match its call. Errors do not quote the source, because a URL may contain a
    /// password.
    pub(crate) fn directory(
        &self,
        path: &ModulePath,
        source: &RemoteSource,
        wanted: Option<&Constraints>,
    ) -> Result<String, Diagnostic> {
        let refuse = |summary, detail| Err(Diagnostic::error(summary, detail).hint(INSTALL));
        let Some(record) = self.0.get(&path.0.join(".")) else {
            let detail = format!("{path} has a remote source, and is not installed.");
            return refuse("Module not installed", detail);
        };
        if RemoteSource::parse(&record.source).is_none_or(|it| it.identity() != source.identity()) {
            let detail = format!("{path} was installed from another address than this.");
            return refuse("Module source has changed", detail);
        }
        let version = record.version.trim_start_matches('v').parse::<Version>().ok();
        if wanted.is_some_and(|wanted| !version.is_some_and(|it| wanted.matches(&it))) {
            let version = &record.version;
            let detail = format!("{path} is installed at version {version:?}, which is ruled out.");
            return refuse("Module version requirements have changed", detail);
        }
        Ok(join(".", &record.dir.replace('\\', "/")))
    }
}
