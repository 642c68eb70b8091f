//! Locks a local state as OpenTofu does: with a lock on the file itself, and a note beside it that
//! says who holds the lock.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use trueup_diagnostic::{Diagnostic, not_special};
use trueup_os::{parent_folder, private_file, try_lock, unlock};

use crate::lock_info::{LockInfo, LockRequest, lock_error};
use crate::{Result, files};

const RETRY_EVERY: Duration = Duration::from_millis(100);

/// The open state file, locked unless locking is off. Dropping it releases the lock.
pub(crate) struct StateFile {
    pub(crate) file: File,
    /// The path of the lock's note. The note is only for information, so one that a killed process
    /// left behind blocks nobody.
    note: Option<PathBuf>,
}

impl StateFile {
    pub(crate) fn unlocked(path: &Path) -> Result<Self> {
        Ok(Self { file: open(path).map_err(files::cannot("open", path))?, note: None })
    }

    pub(crate) async fn locked(path: &Path, request: &LockRequest) -> Result<Self> {
        let started = Instant::now();
        let file = loop {
            let file = open(path).map_err(|error| cannot_lock(path, &error))?;
            match try_lock(&file).map_err(|error| cannot_lock(path, &error))? {
                // OpenTofu deletes an empty state when it unlocks, so this file may be a deleted one.
                true if files::is_at(&file, path) => break file,
                _ if started.elapsed() >= request.timeout => return Err(already_locked(path)),
                _ => tokio::time::sleep(RETRY_EVERY).await,
            }
            request.waited.set(started.elapsed());
        };
        let note = note_path(path);
        write_note(&note, path, request.operation).map_err(|error| cannot_lock(&note, &error))?;
        Ok(Self { file, note: Some(note) })
    }
}

impl Drop for StateFile {
    fn drop(&mut self) {
        if let Some(note) = &self.note {
            _ = fs::remove_file(note);
            unlock(&self.file);
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    fs::create_dir_all(parent_folder(path))?;
    private_file().read(true).create(true).open(files::not_a_pipe(path)?)
}

pub(crate) fn is_locked(path: &Path) -> bool {
    not_special(path).and_then(File::open).is_ok_and(|file| trueup_os::is_locked(&file))
}

fn note_path(state: &Path) -> PathBuf {
    let name = state.file_name().unwrap_or_default();
    let mut note = OsString::from(if name.as_encoded_bytes().starts_with(b".") { "" } else { "." });
    note.extend([name, ".lock.info".as_ref()]);
    state.with_file_name(note)
}

fn write_note(note: &Path, state: &Path, operation: &str) -> io::Result<()> {
    let content = LockInfo::new(operation, state.display().to_string());
    let mut file = private_file().create(true).truncate(true).open(not_special(note)?)?;
    io::Write::write_all(&mut file, &serde_json::to_vec(&content)?)
}

fn cannot_lock(path: &Path, error: &io::Error) -> Diagnostic {
    lock_error(format!("Cannot use {}: {error}.", path.display()))
        .hint("Check its permissions. Where files cannot be locked, pass -lock=false.")
}

fn already_locked(state: &Path) -> Diagnostic {
    let mut detail = format!("Another process is using {}.", state.display());
    let note = not_special(&note_path(state)).and_then(fs::read).ok();
    let holder = note.and_then(|bytes| serde_json::from_slice::<LockInfo>(&bytes).ok());
    detail.extend(holder.map(|it| it.describe(jiff::Timestamp::now())));
    lock_error(detail)
        .hint("The lock ends with that process. To wait for it, pass -lock-timeout=5m.")
}
