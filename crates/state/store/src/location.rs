//! Where a state is, and how it is encrypted.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use trueup_diagnostic::Diagnostic;

use crate::cipher::OptionalCipher;
use crate::files::{self, Files};
use crate::format::{CORRUPT, Document, StateHeader, decode};
use crate::remote::{BASE_DELAY, NoticeSink, RetryingClient};
use crate::snapshot_id::content_hash;
use crate::{Cipher, Result, StateClient};

#[derive(Clone)]
pub struct StateLocation {
    pub(crate) kind: LocationKind,
    pub(crate) cipher: OptionalCipher,
    pub(crate) notify: NoticeSink,
    /// The delay before the first retry of a backend call. Tests shorten it.
    pub(crate) base_delay: Duration,
}

#[derive(Clone)]
pub(crate) enum LocationKind {
    File(PathBuf),
    Backend {
        remote: Arc<dyn StateClient>,
        journal: PathBuf,
        /// Where the whole state is written if the backend does not accept it.
        errored: PathBuf,
    },
}

const ERRORED: &str = "errored.tfstate";

impl StateLocation {
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::of(LocationKind::File(path.into()))
    }

    /// A state on a backend. Its journal is kept under `folder`, which is created when needed.
    pub fn remote(remote: Arc<dyn StateClient>, folder: impl AsRef<Path>) -> Self {
        let name = format!("{:.32}.journal", content_hash(remote.display_name().as_bytes()));
        let journal = folder.as_ref().join("journals").join(name);
        let kind =
            LocationKind::Backend { remote: remote.clone(), journal, errored: ERRORED.into() };
        Self::of(kind).naming_journal(&*remote)
    }

    fn of(kind: LocationKind) -> Self {
        Self {
            kind,
            cipher: OptionalCipher::default(),
            notify: Arc::new(|_| {}),
            base_delay: BASE_DELAY,
        }
    }

    pub fn encrypted(self, cipher: Option<Arc<dyn Cipher>>) -> Self {
        Self { cipher: OptionalCipher(cipher), ..self }
    }

    pub fn reporting(self, notify: NoticeSink) -> Self {
        Self { notify, ..self }
    }

    /// The state file's path, or `None` for a remote state.
    pub fn path(&self) -> Option<&Path> {
        match &self.kind {
            LocationKind::File(path) => Some(path),
            LocationKind::Backend { .. } => None,
        }
    }

    /// Whether this is an unencrypted state file, with no journal beside it that might need a key.
    pub fn is_plain_file(&self) -> bool {
        let bytes = self.path().and_then(|path| files::read_if_present(path).ok()?);
        let is_plain = |bytes: Vec<u8>| {
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            StateHeader::of(text).is_some_and(|label| !label.is_encrypted())
        };
        bytes.is_some_and(is_plain) && !self.journal().exists()
    }

    /// Removes the backend's lock if it has this id. This call blocks. A file's lock ends with its
    /// process, so for a local state it always fails.
    pub fn force_unlock(&self, id: &str) -> Result<()> {
        if let LocationKind::Backend { remote, .. } = &self.kind {
            return self.retrying_client(remote).unlock(id);
        }
        let detail = format!(
            "Local state cannot be unlocked by another process, so the lock {id:?} on {self} was \
             not touched."
        );
        Err(Diagnostic::error("Failed to unlock state", detail)
            .hint("The lock ends with the process that holds it. Wait for that, or stop it."))
    }

    pub(crate) fn retrying_client(&self, remote: &Arc<dyn StateClient>) -> RetryingClient {
        RetryingClient::new(remote.clone(), self.notify.clone(), self.base_delay)
    }

    pub(crate) fn journal(&self) -> PathBuf {
        match &self.kind {
            LocationKind::File(path) => Files::of(path).journal,
            LocationKind::Backend { journal, .. } => journal.clone(),
        }
    }

    /// The path for a second copy of a journal whose results the backend did not accept. It is
    /// beside `errored.tfstate`, because people often delete `.terraform` to fix a backend problem.
    pub(crate) fn journal_copy(&self) -> Option<PathBuf> {
        let LocationKind::Backend { journal, errored, .. } = &self.kind else { return None };
        Some(errored.with_added_extension(journal.file_name()?))
    }

    pub(crate) fn errored(&self) -> PathBuf {
        match &self.kind {
            LocationKind::File(path) => path.with_file_name(ERRORED),
            LocationKind::Backend { errored, .. } => errored.clone(),
        }
    }

    pub(crate) fn decode(&self, plain: &[u8]) -> Result<Document> {
        decode(plain, Path::new(&self.to_string())).map_err(|problem| {
            let has_no_backup = self.path().is_none() && problem.summary == CORRUPT;
            let hint = "Restore an earlier version on the backend. It has not been changed.";
            problem.maybe_hint(has_no_backup.then(|| hint.into()))
        })
    }
}

impl fmt::Display for StateLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            LocationKind::File(path) => path.display().fmt(f),
            LocationKind::Backend { remote, .. } => remote.display_name().fmt(f),
        }
    }
}
