//! The only crate that calls the operating system beyond what `std` offers on every platform. It
//! supports Linux and macOS.
//!
//! - [`spawn`] starts a child process that a [`Watchdog`] kills when trueup ends.
//! - [`try_lock`] takes the lock on a state file that OpenTofu honours.
//! - [`StagedFile`] and [`StagedFolder`] replace a file or a folder completely or not at all.
//! - [`FileIdentity`] and [`FileVersion`] tell whether a file is still the same one.
//! - [`private_file`] and its neighbours keep secrets from other users.
//! - [`StopSignals`] and [`HiddenInput`] deal with signals and the terminal.
//!
//! This crate must not know what the files hold or what the programs do, and depends on no other
//! crate of the workspace.

mod activity;
mod child;
mod file_lock;
mod files;
mod machine;
mod permissions;
mod signals;
mod staged_file;
mod staged_folder;
mod terminal;
#[cfg(test)]
mod tests;

pub use activity::is_busy;
pub use child::{ChildKind, Watchdog, output, output_pipe, spawn, spawn_blocking, was_killed};
pub use file_lock::{is_locked, lock_for_process, try_lock, unlock};
pub use files::{
    FileIdentity, FileVersion, has_other_hard_links, is_device, is_pipe, parent_folder,
    path_from_bytes, read_exact_at, symlink, sync_file, sync_parent_folder, write_all_at,
};
pub use machine::{host_name, platform, raise_open_file_limit, user_name};
pub use permissions::{
    create_private_folder, create_with_mode, is_private, make_private, private_file, socket_folder,
};
pub use signals::StopSignals;
pub use staged_file::{StagedFile, partial_path, replace_durably, write_cache};
pub use staged_folder::StagedFolder;
pub use terminal::{HiddenInput, terminal_rows, unbuffered};
