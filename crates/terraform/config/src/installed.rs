//! `modules.json`: the remote modules that are installed, and the local ones, which OpenTofu and
//! Terraform too must find there.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::{Constraints, ModulePath, Version};
use trueup_os::StagedFile;

use crate::Config;
use crate::files::join;
use crate::snapshot::read_bounded;
use crate::source::{Remote, Source};

const MANIFEST: &str = "modules/modules.json";
const INSTALL: &str = "Run `trueup init` to install the modules that this configuration needs.";

/// The records of `modules.json`, by the names of the calls that lead to each module.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Installed(BTreeMap<String, Record>);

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

impl Config {
    /// Adds the local modules to the manifest, so that OpenTofu can go on without its own `init`.
    pub fn record_local_modules(&self, data_dir: &Path) -> Result<(), Diagnostic> {
        let Installed(before) = Installed::read(data_dir)?;
        let mut records = before.clone();
        let runs = self.tests.iter().flat_map(|file| file.runs.iter().map(move |run| (file, run)));
        let trees = runs.filter_map(|(file, run)| Some((file.install_path(run), &**run.tree()?)));
        let trees: Vec<_> = trees.chain([(ModulePath::default(), self)]).collect();
        let nodes = trees.iter().flat_map(|(at, tree)| tree.modules.iter().map(move |it| (at, it)));
        for (at, node) in nodes.clone() {
            if !matches!(Source::parse(&node.source), Some(Source::Remote(_))) {
                let (key, source) =
                    ([&at.0[..], &node.path.0].concat().join("."), local_spelling(&node.source));
                let dir = node.module.dir.to_string();
                records.insert(key.clone(), Record { key, source, version: String::new(), dir });
            }
        }
        if records == before || nodes.count() == 1 {
            return Ok(());
        }
        Installed(records).write(data_dir)
    }
}

/// The form in which OpenTofu records a local source. The root module has none.
fn local_spelling(source: &str) -> String {
    match join(".", &source.replace('\\', "/")) {
        _ if source.is_empty() => String::new(),
        path if path.starts_with("../") => path,
        path => format!("./{path}"),
    }
}

impl Installed {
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

    /// Drops a module and those that it calls.
    pub(crate) fn forget(&mut self, key: &str) {
        let below = format!("{key}.");
        self.0.retain(|it, _| it != key && !it.starts_with(&below));
    }

    pub(crate) fn add(&mut self, key: &str, source: &Remote, version: Option<Version>, dir: &str) {
        let (source, version) =
            (source.to_string(), version.map(|it| it.to_string()).unwrap_or_default());
        self.0.insert(key.into(), Record { key: key.into(), source, version, dir: dir.into() });
    }

    pub(crate) fn read(data_dir: &Path) -> Result<Self, Diagnostic> {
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

    /// The directory of a module, if what is installed is what its call asks for. No error quotes
    /// the address, since a URL may hold a password.
    pub(crate) fn directory(
        &self,
        path: &ModulePath,
        source: &Remote,
        wanted: Option<&Constraints>,
    ) -> Result<String, Diagnostic> {
        let refuse = |summary, detail| Err(Diagnostic::error(summary, detail).hint(INSTALL));
        let Some(record) = self.0.get(&path.0.join(".")) else {
            let detail = format!("{path} has a remote source, and is not installed.");
            return refuse("Module not installed", detail);
        };
        if Remote::parse(&record.source).is_none_or(|it| it.identity() != source.identity()) {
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
