//! OpenTofu's lock on a local state: an `fcntl` write lock on the whole file, and a note beside it.
//!
//! Ours belongs to the open file and not to the process (`F_OFD_SETLK`). It excludes OpenTofu's
//! all the same, and it survives the closing of other descriptors, as when a configuration reads
//! its own state.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use trueup_diagnostic::{Diagnostic, not_special};

use crate::files;
use crate::lock_info::{LockInfo, lock_error};

const RETRY_EVERY: Duration = Duration::from_millis(100);

/// The open state file, locked unless locking is off. Dropping it releases the lock.
pub(crate) struct StateFile {
    pub(crate) file: File,
    /// It only informs: one left by a killed process stops nobody.
    note: Option<PathBuf>,
}

impl StateFile {
    pub(crate) fn unlocked(path: &Path) -> Result<Self, Diagnostic> {
        Ok(Self { file: open(path).map_err(files::cannot("open", path))?, note: None })
    }

    pub(crate) async fn locked(
        path: &Path,
        options: &crate::StoreOptions,
        timeout: Duration,
    ) -> Result<Self, Diagnostic> {
        let started = Instant::now();
        let file = loop {
            let file = open(path).map_err(|error| unlockable(path, &error))?;
            match try_lock(&file).map_err(|error| unlockable(path, &error))? {
                // OpenTofu removes an empty state as it unlocks, so the file may have lost its name.
                true if files::is_at(&file, path) => break file,
                _ if started.elapsed() >= timeout => return Err(refusal(path)),
                _ => tokio::time::sleep(RETRY_EVERY).await,
            }
            options.lock_wait.set(started.elapsed());
        };
        let note = note_path(path);
        write_note(&note, path, options.access.operation())
            .map_err(|error| unlockable(&note, &error))?;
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
    fs::create_dir_all(files::folder(path))?;
    files::private().read(true).create(true).open(files::not_a_pipe(path)?)
}

/// `false` if someone else has the lock.
pub(crate) fn try_lock(file: &File) -> io::Result<bool> {
    match control(file, libc::F_OFD_SETLK, libc::F_WRLCK as _) {
        Ok(_) => Ok(true),
        Err(error)
            if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::PermissionDenied) =>
        {
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// Closing is not enough while a child between fork and exec shares the descriptor.
pub(crate) fn unlock(file: &File) {
    _ = control(file, libc::F_OFD_SETLK, libc::F_UNLCK as _);
}

pub(crate) fn is_locked(path: &Path) -> bool {
    let file = not_special(path).and_then(File::open);
    let found = file.and_then(|it| control(&it, libc::F_OFD_GETLK, libc::F_WRLCK as _));
    found.is_ok_and(|kind| kind != libc::F_UNLCK as libc::c_short)
}

/// Runs a locking command on the whole file, and gives the kind of lock that it reports.
fn control(file: &File, command: libc::c_int, kind: libc::c_short) -> io::Result<libc::c_short> {
    // SAFETY: `flock` holds only integers, and zeroes mean the range from the start to the end.
    let mut range: libc::flock = unsafe { std::mem::zeroed() };
    range.l_type = kind;
    // SAFETY: the descriptor is open, and these commands take a pointer to one `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut range) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(range.l_type),
    }
}

fn note_path(state: &Path) -> PathBuf {
    let name = state.file_name().unwrap_or_default();
    let mut note = OsString::from(if name.as_bytes().starts_with(b".") { "" } else { "." });
    note.extend([name, ".lock.info".as_ref()]);
    state.with_file_name(note)
}

fn write_note(note: &Path, state: &Path, operation: &str) -> io::Result<()> {
    let content = LockInfo::new(operation, state.display().to_string());
    let mut file = files::private().create(true).truncate(true).open(not_special(note)?)?;
    io::Write::write_all(&mut file, &serde_json::to_vec(&content)?)
}

fn unlockable(path: &Path, error: &io::Error) -> Diagnostic {
    lock_error(format!("Cannot use {}: {error}.", path.display()))
        .hint("Check its permissions. Where files cannot be locked, pass -lock=false.")
}

fn refusal(state: &Path) -> Diagnostic {
    let mut detail = format!("Another process is using {}.", state.display());
    let note = not_special(&note_path(state)).and_then(fs::read).ok();
    let holder = note.and_then(|bytes| serde_json::from_slice::<LockInfo>(&bytes).ok());
    detail.extend(holder.map(|it| it.describe(jiff::Timestamp::now())));
    lock_error(detail)
        .hint("The lock ends with that process. To wait for it, pass -lock-timeout=5m.")
}
