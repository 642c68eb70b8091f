//! The record of the backend that `init` last set up. It has the same path
//! (`.terraform/terraform.tfstate`) and format as OpenTofu's, so that either tool can follow the
//! other.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trueup_backends::Dialect;
use trueup_diagnostic::Diagnostic;
use trueup_os::StagedFile;

use super::DEFAULT_PATH;
use super::declared::BackendBlock;
use super::settings::Settings;
use crate::system::{cannot, has_content, is_same_path, read_if_present};

/// The format version that OpenTofu writes. The file was originally a version 3 state.
const VERSION: u32 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct InitRecord {
    /// The block's arguments, together with those from `-backend-config`.
    #[serde(flatten)]
    pub(super) settings: Settings,
    /// The hash of the block without `-backend-config`. The first release of trueup wrote none.
    pub(super) hash: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct RecordFile {
    version: u32,
    /// Terraform writes this since 1.10, and OpenTofu does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    terraform_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    backend: Option<InitRecord>,
}

/// Whether Terraform has set up the backend in this data directory.
pub(crate) fn has_terraforms_record(data_dir: &Path) -> bool {
    terraform_version(data_dir).is_some()
}

fn terraform_version(data_dir: &Path) -> Option<String> {
    let text = read_if_present(&InitRecord::path(data_dir)).ok()??;
    serde_json::from_str::<RecordFile>(&text).ok()?.terraform_version
}

impl InitRecord {
    pub(super) fn new(settings: Settings, block: &BackendBlock, dialect: Dialect) -> Self {
        Self { settings: settings.only_set(), hash: Some(block.builder.hash(dialect)) }
    }

    pub(super) fn path(data_dir: &Path) -> PathBuf {
        data_dir.join(DEFAULT_PATH)
    }

    /// Returns `None` if `init` has not run, or if the project had no backend when it last did.
    pub(super) fn read(data_dir: &Path) -> Result<Option<Self>, Diagnostic> {
        let path = Self::path(data_dir);
        let Some(text) = read_if_present(&path)?.filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let file = serde_json::from_str::<RecordFile>(text.trim_start_matches('\u{feff}'));
        let file = file.ok().filter(|it| it.version <= VERSION).ok_or_else(|| {
            let detail = format!("{} is damaged, or was not written by init.", path.display());
            Diagnostic::error(NOT_INITIALIZED, detail).hint("Run `trueup init -reconfigure`.")
        })?;
        Ok(file.backend.filter(|it| !it.settings.kind.is_empty()))
    }

    /// The file is readable only by its owner, since the settings may be secret.
    pub(super) fn write(
        data_dir: &Path,
        backend: Option<Self>,
        dialect: Dialect,
    ) -> Result<(), Diagnostic> {
        let path = Self::path(data_dir);
        let terraform_version =
            terraform_version(data_dir).filter(|_| dialect == Dialect::Terraform);
        let file = RecordFile { version: VERSION, terraform_version, backend };
        let write = || -> io::Result<()> {
            let text = serde_json::to_string_pretty(&file)?;
            StagedFile::beside(&path, 0o600)?.fill((text + "\n").as_bytes())?.commit()
        };
        write().map_err(cannot("write", &path))
    }

    /// Whether the recorded hash is that of `block`, computed as by the tool that wrote the record.
    pub(super) fn has_hash_of(&self, block: &BackendBlock) -> bool {
        let known = Dialect::BOTH.map(|it| block.builder.hash(it));
        let recorded = block.builder.hash_as_recorded(&self.settings);
        self.hash.is_some_and(|hash| known.contains(&hash) || hash == recorded)
    }

    /// Whether the recorded hash of `block` is the other engine's, and not that of `dialect`.
    pub(super) fn is_foreign_to(&self, dialect: Dialect, block: &BackendBlock) -> bool {
        let has_hash = |dialect| self.hash == Some(block.builder.hash(dialect));
        !has_hash(dialect) && Dialect::BOTH.into_iter().any(has_hash)
    }

    /// Whether `block` is unchanged since this record was written.
    pub(super) fn matches(&self, block: &BackendBlock) -> Result<bool, Diagnostic> {
        let written = block.builder.settings()?;
        let leaves_out = |name: &String| !block.builder.is_set(name);
        Ok(self.settings.kind == written.kind
            && match self.hash {
                Some(_) => self.has_hash_of(block) || self.settings.is_equivalent(&written),
                None => self.settings.differences(&written).iter().all(leaves_out),
            })
    }
}

const NOT_INITIALIZED: &str = "Backend initialization required";
pub(super) const CHANGED_BACKEND_HINT: &str = "Run `trueup init -migrate-state` to copy the state, or \
    `trueup init -reconfigure` to use the new backend as it is.";

/// The settings for any command other than `init`. This fails if `init` must run first, because
/// reading an empty state from the wrong place would lead to a plan that creates everything again.
pub(super) fn settings_in_use(
    block: Option<&BackendBlock>,
    data_dir: &Path,
) -> Result<Settings, Diagnostic> {
    let written = block.map(|it| it.builder.settings()).transpose()?.unwrap_or_default();
    let problem = match (InitRecord::read(data_dir)?, block) {
        (None, None) => return Ok(written),
        (None, Some(_)) if needs_no_init(&written) => return Ok(written),
        (None, Some(_)) => {
            let detail =
                format!("This directory is not set up for the {:?} backend.", written.kind);
            Diagnostic::error(NOT_INITIALIZED, detail).hint("Run `trueup init`.")
        }
        (Some(record), Some(block)) if record.matches(block)? => return Ok(record.settings),
        (Some(record), None) if record.settings.is_equivalent(&written) => return Ok(written),
        (Some(record), _) => {
            let detail = format!(
                "Backend configuration changed. {}",
                describe_change(&record.settings, &written)
            );
            Diagnostic::error(NOT_INITIALIZED, detail).hint(CHANGED_BACKEND_HINT)
        }
    };
    Err(problem.at(block.map(|it| it.span)).hiding_source())
}

/// Whether a backend can be used without `init`. A local backend can, unless that would abandon an
/// existing state at the default path.
pub(super) fn needs_no_init(written: &Settings) -> bool {
    let default = Settings::default();
    written.is_local()
        && is_same_path(written.workspace_dir(), default.workspace_dir())
        && (has_content(written.path()) || !has_content(default.path()))
}

/// Describes how the backend has changed. For a remote backend it gives only the names of the
/// settings, since their values may be secret.
pub(super) fn describe_change(old: &Settings, new: &Settings) -> String {
    if old.kind != new.kind {
        let (old, new) = (&old.kind, &new.kind);
        return format!(
            "The state was kept in the {old:?} backend, and is now configured for {new:?}."
        );
    }
    if old.is_local() && !is_same_path(old.path(), new.path()) {
        let (old, new) = (old.path().display(), new.path().display());
        return format!("The state was kept in {old}, and the configuration now puts it in {new}.");
    }
    let names = old.differences(new).join(", ");
    format!("These settings of the {:?} backend differ from the last init's: {names}.", old.kind)
}
