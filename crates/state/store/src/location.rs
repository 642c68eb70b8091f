//! Where a state is, and how it is encrypted.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use trueup_diagnostic::Diagnostic;

use crate::cipher::Sealing;
use crate::files::{self, Files};
use crate::format::{CORRUPT, Document, Label, decode};
use crate::remote::{BEAT, Link};
use crate::snapshot_id::content_hash;
use crate::{Cipher, StateClient};

/// Takes a line about a wait or a retry, on any thread.
pub type NoticeSink = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct StateLocation {
    pub(crate) place: Place,
    pub(crate) sealing: Sealing,
    pub(crate) report: NoticeSink,
    /// The unit of the pauses between attempts.
    pub(crate) beat: Duration,
}

#[derive(Clone)]
pub(crate) enum Place {
    File(PathBuf),
    Backend {
        remote: Arc<dyn StateClient>,
        journal: PathBuf,
        /// Where the whole state goes if it cannot be saved.
        errored: PathBuf,
    },
}

const ERRORED: &str = "errored.tfstate";

impl StateLocation {
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::of(Place::File(path.into()))
    }

    /// Its journal is kept under `folder`, which is made when it is needed.
    pub fn remote(remote: Arc<dyn StateClient>, folder: impl AsRef<Path>) -> Self {
        let name = format!("{:.32}.journal", content_hash(remote.place().as_bytes()));
        let journal = folder.as_ref().join("journals").join(name);
        Self::of(Place::Backend { remote, journal, errored: ERRORED.into() })
    }

    fn of(place: Place) -> Self {
        Self { place, sealing: Sealing::default(), report: Arc::new(|_| {}), beat: BEAT }
    }

    pub fn encrypted(self, cipher: Option<Arc<dyn Cipher>>) -> Self {
        Self { sealing: Sealing(cipher), ..self }
    }

    pub fn reporting(self, report: NoticeSink) -> Self {
        Self { report, ..self }
    }

    /// `None` for a remote state.
    pub fn path(&self) -> Option<&Path> {
        match &self.place {
            Place::File(path) => Some(path),
            Place::Backend { .. } => None,
        }
    }

    /// Whether this is a file with a state in clear, and no journal that may need a key.
    pub fn is_plain_file(&self) -> bool {
        let bytes = self.path().and_then(|path| files::read_if_present(path).ok()?);
        let is_plain = |bytes: Vec<u8>| {
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            Label::of(text).is_some_and(|label| !label.is_encrypted())
        };
        bytes.is_some_and(is_plain) && !self.journal().exists()
    }

    /// Blocks, and takes away the lock with this id. A file's lock ends with its process, so there
    /// is never one to take.
    pub fn force_unlock(&self, id: &str) -> Result<(), Diagnostic> {
        if let Place::Backend { remote, .. } = &self.place {
            return Link::new(remote, self).unlock(id);
        }
        let detail = format!(
            "Local state cannot be unlocked by another process, so the lock {id:?} on {self} was \
             not touched."
        );
        Err(Diagnostic::error("Failed to unlock state", detail)
            .hint("The lock ends with the process that holds it. Wait for that, or stop it."))
    }

    pub(crate) fn journal(&self) -> PathBuf {
        match &self.place {
            Place::File(path) => Files::of(path).journal,
            Place::Backend { journal, .. } => journal.clone(),
        }
    }

    /// A copy of a journal whose results the backend did not take. It lies beside the errored
    /// state, since people delete the journal's folder to cure a backend.
    pub(crate) fn spare_journal(&self) -> Option<PathBuf> {
        let Place::Backend { journal, errored, .. } = &self.place else { return None };
        Some(errored.with_added_extension(journal.file_name()?))
    }

    pub(crate) fn errored(&self) -> PathBuf {
        match &self.place {
            Place::File(path) => path.with_file_name(ERRORED),
            Place::Backend { errored, .. } => errored.clone(),
        }
    }

    pub(crate) fn decode(&self, plain: &[u8]) -> Result<Document, Diagnostic> {
        decode(plain, Path::new(&self.to_string())).map_err(|problem| {
            let has_no_backup = self.path().is_none() && problem.summary == CORRUPT;
            let hint = "Restore an earlier version on the backend. It has not been changed.";
            problem.maybe_hint(has_no_backup.then(|| hint.into()))
        })
    }
}

impl fmt::Display for StateLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::File(path) => path.display().fmt(f),
            Place::Backend { remote, .. } => remote.place().fmt(f),
        }
    }
}
