//! Keeps state, in a file or on a backend: the version 4 format, locks, the journal and snapshots.
//!
//! A [`Location`] says where a state is, and reads it without locking or writing anything. A
//! [`Store`] holds the lock and is the [`Journal`](trueup_model::state::Journal) of an apply. A [`Basis`]
//! names one exact snapshot. Backends implement [`Remote`], and encryption implements [`Cipher`].
//! This crate knows no schema, plan, configuration or protocol. `docs/state.md` describes the files.

mod basis;
mod cipher;
mod files;
mod format;
mod journal;
mod keeper;
mod local;
mod location;
mod lock;
mod lock_info;
mod opening;
mod options;
mod portable;
mod reading;
mod recover;
mod remote;
mod snapshot;
mod store;
#[cfg(test)]
mod tests;
mod threads;
mod writer;

pub use basis::Basis;
pub use cipher::{Cipher, Opened};
pub use location::{Location, Report};
pub use lock_info::LockInfo;
pub use options::{Access, Backup, LockWait, Options};
pub use portable::Portable;
pub use reading::Loaded;
pub use remote::{Fault, Locking, Remote, Remotes, Stored, is_same_state, retrying};
pub use store::Store;
pub use threads::off_thread;
pub use writer::with_closing_failure;
