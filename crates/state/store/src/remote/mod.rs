//! What a backend must do to keep a state on another machine.

mod link;
mod lock;
mod state;

use std::sync::Arc;

pub use link::retrying;
pub(crate) use link::{BEAT, Link};
pub(crate) use lock::RemoteLock;
pub(crate) use state::RemoteState;
use trueup_diagnostic::Diagnostic;

use crate::LockInfo;

/// One state of one workspace.
///
/// Calls block, and each makes one attempt with a time limit. The store makes them on threads of
/// its own, and retries those whose fault is passing.
pub trait StateClient: Send + Sync {
    /// Names the state in messages, and names its local journal. It never holds a secret.
    fn place(&self) -> String;

    /// `None` if there is no state.
    fn get(&self) -> Result<Option<StoredState>, BackendError>;

    /// The tag that `get` would give, if the service tells it without sending the state.
    fn tag(&self) -> Result<Option<String>, BackendError> {
        Ok(None)
    }

    /// Writes over `over`, which was found there just now, and gives the new tag. Where the
    /// service can tell, it fails if the state is no longer that.
    fn put(&self, bytes: &[u8], over: Option<&StoredState>)
    -> Result<Option<String>, BackendError>;

    /// Succeeds if there is no state.
    fn delete(&self) -> Result<(), BackendError>;

    /// Does not wait. It is called again with the same `info` after a fault.
    fn lock(&self, info: &LockInfo) -> Result<LockOutcome, BackendError>;

    /// Whether the lock still has this id. True where the service cannot tell.
    fn holds(&self, id: &str) -> Result<bool, BackendError>;

    /// Releases the lock if it has this id, and otherwise fails. Any process may call it.
    fn unlock(&self, id: &str) -> Result<(), BackendError>;
}

/// A configured backend.
pub trait RemoteBackend: Send + Sync {
    fn state(&self, workspace: &str) -> Result<Arc<dyn StateClient>, Diagnostic>;

    /// All but the default one.
    fn workspaces(&self) -> Result<Vec<String>, BackendError>;
}

#[derive(Clone, PartialEq, Eq)]
pub struct StoredState {
    pub bytes: Vec<u8>,
    /// An ETag or the like.
    pub tag: Option<String>,
}

/// Whether two texts are one state, since some servers keep the JSON and not its layout.
pub fn is_same_state(one: &[u8], other: &[u8]) -> bool {
    let parsed = |bytes| serde_json::from_slice::<serde_json::Value>(bytes).ok();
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
    /// With the holder, if the service tells.
    HeldBy(Option<LockInfo>),
}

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
    fn from(fault: BackendError) -> Self {
        fault.diagnostic
    }
}
