//! The interface that a backend implements, and the locking and retries that the store adds to it.

mod lock;
mod pieces;
mod retrying;
mod state;

use std::sync::Arc;

pub(crate) use lock::RemoteLock;
pub(crate) use pieces::Pieces;
pub use retrying::retrying;
pub(crate) use retrying::{BASE_DELAY, RetryingClient};
pub(crate) use state::{Fetched, RemoteState};
use trueup_diagnostic::Diagnostic;

use crate::{LockInfo, Result};

/// Receives one-line notices about waits and retries. It may be called on any thread.
pub type NoticeSink = Arc<dyn Fn(&str) + Send + Sync>;

/// Reads, writes and locks the state of one workspace.
///
/// Each call blocks, and makes one attempt with a time limit. The store makes the calls on threads
/// of its own, and retries those that fail with a transient error.
pub trait StateClient: Send + Sync {
    /// Names the state in messages. The local journal's file name is derived from it too, so it
    /// must stay the same between releases. It never contains a secret.
    fn display_name(&self) -> String;

    /// The state's address without any token, if it is of a kind that may have one. It stays the
    /// same when the token is renewed, but several states may share it. It is never shown.
    fn name_without_token(&self) -> Option<String> {
        None
    }

    /// Returns `None` if there is no state.
    fn get(&self) -> BackendResult<Option<StoredState>>;

    /// The tag that `get` would return, if the service can tell it without sending the whole state.
    fn tag(&self) -> BackendResult<Option<String>> {
        Ok(None)
    }

    /// Replaces `expected`, which was read just now, and returns the new tag. If the service has
    /// conditional writes, this fails when the state has changed since.
    fn put(&self, bytes: &[u8], expected: Option<&StoredState>) -> BackendResult<Option<String>>;

    /// Succeeds if there is no state.
    fn delete(&self) -> BackendResult<()>;

    /// Tries once to take the lock, without waiting. After an error it may be called again with the
    /// same `info`.
    fn lock(&self, info: &LockInfo) -> BackendResult<LockOutcome>;

    /// Whether the lock still has this id. Returns true if the service cannot tell.
    fn holds_lock(&self, id: &str) -> BackendResult<bool>;

    /// The id with which `holder` asked for the lock. It differs from the one that users are shown
    /// where the service gives each lock an id of its own.
    fn requested_lock_id(&self, holder: &LockInfo) -> BackendResult<String> {
        Ok(holder.id.clone())
    }

    /// Releases the lock if it has this id, and otherwise fails. Any process may call it.
    fn unlock(&self, id: &str) -> BackendResult<()>;

    /// Where the journal can be kept beside this state, if the service has such a place.
    fn journal(&self) -> Option<&dyn JournalClient> {
        None
    }
}

/// Keeps the pieces of one state's journal, where OpenTofu does not take them for workspaces.
///
/// The calls block and make one attempt, like those of a [`StateClient`], and several may run at
/// once. A piece gets the same access rules and encryption from the service as the state. Its name
/// consists of ASCII letters, digits and hyphens.
pub trait JournalClient: Send + Sync {
    /// The names of all stored pieces, in any order.
    fn piece_names(&self) -> BackendResult<Vec<String>>;

    /// Returns `None` if there is no such piece.
    fn get_piece(&self, name: &str) -> BackendResult<Option<Vec<u8>>>;

    /// Reads several pieces, and returns the name and content of each that exists, in the order of
    /// `names`.
    fn get_pieces(&self, names: &[String]) -> BackendResult<Vec<(String, Vec<u8>)>> {
        let get = |name: &String| Ok(self.get_piece(name)?.map(|bytes| (name.clone(), bytes)));
        names.iter().map(get).filter_map(Result::transpose).collect()
    }

    /// Stores a whole piece or nothing. A name is only ever given the same bytes again.
    fn put_piece(&self, name: &str, bytes: &[u8]) -> BackendResult<()>;

    /// Succeeds for pieces that do not exist. The store spreads many names over several calls.
    fn delete_pieces(&self, names: &[String]) -> BackendResult<()>;
}

/// A configured backend.
pub trait RemoteBackend: Send + Sync {
    fn state(&self, workspace: &str) -> Result<Arc<dyn StateClient>>;

    /// Lists the workspaces other than the default one.
    fn workspaces(&self) -> BackendResult<Vec<String>>;

    /// Returns `None` if the credentials may not list workspaces, on a backend where OpenTofu works
    /// without that permission.
    fn workspaces_if_allowed(&self) -> BackendResult<Option<Vec<String>>> {
        self.workspaces().map(Some)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct StoredState {
    pub bytes: Vec<u8>,
    /// An ETag or a similar mark of the stored version.
    pub tag: Option<String>,
}

/// Whether two texts are the same state. They are compared as JSON, since some servers reformat
/// what they store.
pub fn is_same_state(one: &[u8], other: &[u8]) -> bool {
    let parsed = |bytes| trueup_value::json::parse(str::from_utf8(bytes).ok()?).ok();
    one == other || parsed(one).is_some_and(|one| Some(one) == parsed(other))
}

impl std::fmt::Debug for StoredState {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} bytes, tagged {:?}", self.bytes.len(), self.tag)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockOutcome {
    Taken,
    /// The backend is configured without a lock.
    Unsupported,
    /// Someone else holds the lock. Their lock info is included if the service gives it.
    HeldBy(Option<LockInfo>),
}

pub type BackendResult<T> = Result<T, BackendError>;

#[derive(Clone, Debug)]
pub struct BackendError {
    pub diagnostic: Diagnostic,
    /// Whether another attempt may succeed.
    pub is_transient: bool,
}

impl BackendError {
    pub fn transient(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, is_transient: true }
    }

    pub fn permanent(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, is_transient: false }
    }
}

impl From<BackendError> for Diagnostic {
    fn from(error: BackendError) -> Self {
        error.diagnostic
    }
}
