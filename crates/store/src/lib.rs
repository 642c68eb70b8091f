//! Keeps state on disk: the version 4 format, the lock, the journal and snapshots.
//!
//! [`read`] loads a state without locking or writing anything. A [`LocalStore`] holds the lock and
//! is the [`Journal`](trueup_state::Journal) of an apply. A [`Basis`] names one exact snapshot.
//! This crate knows no schema, plan or configuration. `docs/state.md` describes the files.

mod basis;
mod cipher;
mod files;
mod format;
mod journal;
mod local;
mod lock;
mod lock_info;
mod portable;
mod recover;
mod remote;
mod snapshot;
#[cfg(test)]
mod tests;
mod writer;

pub use basis::Basis;
pub use cipher::{Cipher, Opened};
pub use local::{Access, Backup, LocalStore, Options};
pub use lock_info::LockInfo;
pub use portable::{Portable, export};
pub use recover::{Loaded, read};
pub use remote::{Fault, Locking, Remote, Remotes, Stored};
