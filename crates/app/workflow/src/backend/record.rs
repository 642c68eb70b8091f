//! The backend that a directory was initialised for, kept where and as OpenTofu keeps it.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_os::StagedFile;

use super::DEFAULT_PATH;
use super::declared::Block;
use super::settings::Settings;
use crate::system::{cannot, has_content, is_same_path, read_if_present};

/// OpenTofu's number for this file, which was once a state.
const VERSION: u32 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    /// With what `-backend-config` added.
    #[serde(flatten)]
    pub(super) settings: Settings,
    /// Of the block alone. The first release of trueup wrote none.
    pub(super) hash: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct RecordFile {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    backend: Option<Record>,
}

impl Record {
    pub(super) fn path(data_dir: &Path) -> PathBuf {
        data_dir.join(DEFAULT_PATH)
    }

    /// `None` if the project had no backend at the last `init`, or there was none.
    pub(super) fn read(data_dir: &Path) -> Result<Option<Self>, Diagnostic> {
        let path = Self::path(data_dir);
        let Some(text) = read_if_present(&path)?.filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let file = serde_json::from_str::<RecordFile>(text.trim_start_matches('\u{feff}'));
        let file = file.ok().filter(|it| it.version <= VERSION).ok_or_else(|| {
            let detail = format!("{} is damaged, or is not a backend's record.", path.display());
            Diagnostic::error(NOT_INITIALIZED, detail).hint("Run `trueup init -reconfigure`.")
        })?;
        Ok(file.backend.filter(|it| !it.settings.kind.is_empty()))
    }

    /// Only its owner may read the file, since settings may be secret.
    pub(super) fn write(data_dir: &Path, backend: Option<Self>) -> Result<(), Diagnostic> {
        let path = Self::path(data_dir);
        let write = || -> io::Result<()> {
            let text = serde_json::to_string_pretty(&RecordFile { version: VERSION, backend })?;
            StagedFile::beside(&path, 0o600)?.fill((text + "\n").as_bytes())?.commit()
        };
        write().map_err(cannot("write", &path))
    }

    /// By the reckoning of whichever engine wrote it.
    pub(super) fn has_hash_of(&self, block: &Block) -> bool {
        let own = [block.draft.hash(), block.draft.hash_beside(&self.settings)];
        self.hash.is_some_and(|hash| own.contains(&hash))
    }

    /// Whether this was made from the block as it now is.
    pub(super) fn is_of(&self, block: &Block) -> Result<bool, Diagnostic> {
        let written = block.draft.settings()?;
        let leaves_out = |name: &String| !block.draft.is_set(name);
        Ok(self.settings.kind == written.kind
            && match self.hash {
                Some(_) => self.has_hash_of(block) || self.settings.is_same_as(&written),
                None => self.settings.differences(&written).iter().all(leaves_out),
            })
    }
}

const NOT_INITIALIZED: &str = "Backend initialization required";
pub(super) const WAYS_ON: &str = "Run `trueup init -migrate-state` to copy the state, or \
    `trueup init -reconfigure` to use the new backend as it is.";

/// The settings that a command is to use. It refuses to go on where `init` has work to do, since
/// an empty state in the wrong place would plan to create everything again.
pub(super) fn settled(block: Option<&Block>, data_dir: &Path) -> Result<Settings, Diagnostic> {
    let written = block.map(|it| it.draft.settings()).transpose()?.unwrap_or_default();
    let problem = match (Record::read(data_dir)?, block) {
        (None, None) => return Ok(written),
        (None, Some(_)) if needs_no_init(&written) => return Ok(written),
        (None, Some(_)) => {
            let detail =
                format!("This directory is not set up for the {:?} backend.", written.kind);
            Diagnostic::error(NOT_INITIALIZED, detail).hint("Run `trueup init`.")
        }
        (Some(record), Some(block)) if record.is_of(block)? => return Ok(record.settings),
        (Some(record), None) if record.settings.is_same_as(&written) => return Ok(written),
        (Some(record), _) => {
            let detail =
                format!("Backend configuration changed. {}", change(&record.settings, &written));
            Diagnostic::error(NOT_INITIALIZED, detail).hint(WAYS_ON)
        }
    };
    Err(problem.at(block.map(|it| it.span)).hiding_source())
}

/// A local backend works at once, unless that would leave a state behind.
pub(super) fn needs_no_init(written: &Settings) -> bool {
    let default = Settings::default();
    written.is_local()
        && is_same_path(written.workspace_dir(), default.workspace_dir())
        && (has_content(written.path()) || !has_content(default.path()))
}

/// It names no value of a remote backend, since any may be secret.
pub(super) fn change(old: &Settings, new: &Settings) -> String {
    if old.kind != new.kind {
        let (old, new) = (&old.kind, &new.kind);
        return format!("The state was kept in the {old:?} backend, and is now to be in {new:?}.");
    }
    if old.is_local() && !is_same_path(old.path(), new.path()) {
        let (old, new) = (old.path().display(), new.path().display());
        return format!("The state was kept in {old}, and the configuration now puts it in {new}.");
    }
    let names = old.differences(new).join(", ");
    format!("These settings of the {:?} backend differ from the last init's: {names}.", old.kind)
}
