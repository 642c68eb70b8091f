//! The remote modules that the `init` of OpenTofu or Terraform has installed.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::{Constraints, ModulePath, Version};

use crate::files::join;
use crate::snapshot::read_bounded;
use crate::source::{Remote, Source};

const INSTALL: &str = "trueup does not download modules. Run \"tofu get\" or \"terraform get\" here, \
    or copy the module and give a path that starts with \"./\".";

/// The records of `modules.json`, by the names of the calls that lead to each module.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Installed(BTreeMap<String, Record>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Option<Vec<Record>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    key: String,
    source: String,
    #[serde(default)]
    version: String,
    dir: String,
}

impl Installed {
    pub(crate) fn read(data_dir: &Path) -> Result<Self, Diagnostic> {
        let path = data_dir.join("modules/modules.json");
        let manifest = match read_bounded(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Ok(bytes) if bytes.is_empty() => return Ok(Self::default()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice::<Manifest>(&bytes)?)),
        };
        let manifest = manifest.map_err(|error| {
            let detail = format!("{}: {error}.", path.display());
            Diagnostic::error("Failed to read the module manifest", detail)
                .hint("Remove the file, then run \"tofu get\" or \"terraform get\".")
        })?;
        Ok(Self(manifest.modules.into_iter().flatten().map(|it| (it.key.clone(), it)).collect()))
    }

    /// The directory of a module, if what is installed is what its call asks for. No error quotes
    /// the address, since a URL may hold a password.
    pub(crate) fn directory(
        &self,
        path: &ModulePath,
        source: Remote,
        wanted: Option<&Constraints>,
    ) -> Result<String, Diagnostic> {
        let refuse = |summary, detail| Err(Diagnostic::error(summary, detail).hint(INSTALL));
        let Some(record) = self.0.get(&path.0.join(".")) else {
            let detail = format!("{path} has a remote source, and is not installed.");
            return refuse("Module not installed", detail);
        };
        if Source::parse(&record.source) != Some(Source::Remote(source)) {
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
