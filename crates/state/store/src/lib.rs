//! Stores state in a file or on a backend: the version 4 format, locks, the journal and snapshots.
//!
//! A [`StateLocation`] says where a state is, and reads it without locking or writing anything. A
//! [`Store`] holds the lock and is the [`Journal`](trueup_model::state::Journal) of an apply. It
//! appends each result to a journal at once, locally and on the backend, and from time to time
//! writes the whole state, called a snapshot. A [`SnapshotId`] identifies one exact snapshot.
//!
//! Backends implement [`StateClient`], and encryption implements [`Cipher`]. This crate knows no
//! schema, plan, configuration or network protocol. `docs/state/storage.md` describes the files.

mod cipher;
mod files;
mod format;
mod journal;
mod local;
mod location;
mod lock;
mod lock_info;
mod opening;
mod options;
mod other_journals;
mod portable;
mod reading;
mod recovery;
mod remote;
mod size_limit;
mod snapshot;
mod snapshot_id;
mod snapshot_writer;
mod store;
#[cfg(test)]
mod tests;
mod threads;
mod writing;

pub use cipher::{Cipher, Decrypted};
pub use location::StateLocation;
pub use lock_info::{LockInfo, LockWait};
pub use options::{Access, Backup, LEAST_PERSIST_INTERVAL, StoreOptions};
pub use portable::PortableState;
pub use recovery::LoadedState;
pub use remote::{
    BackendError, BackendResult, JournalClient, LockOutcome, NoticeSink, RemoteBackend,
    StateClient, StoredState, is_same_state, retrying,
};
pub use snapshot_id::SnapshotId;
pub use store::Store;
pub use threads::off_thread;
pub use writing::{JournalPosition, SnapshotProgress, with_closing_failure};

type Result<T, E = trueup_diagnostic::Diagnostic> = std::result::Result<T, E>;
