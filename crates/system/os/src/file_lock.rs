//! Exclusive locks on whole files, which conflict with the ones that OpenTofu takes.
//!
//! OpenTofu takes a POSIX record lock (`F_SETLK`) on Linux and macOS alike. Such a lock belongs to
//! the process, which loses it on closing any descriptor of the file. That would happen whenever a
//! configuration reads its own state, through `terraform_remote_state` or `file()`. So a state is
//! locked with `F_OFD_SETLK`, which belongs to one open file. On both systems it conflicts with
//! POSIX locks (see `fcntl(2)`), which `flock` does not on Linux.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;

use libc::{F_OFD_GETLK, F_OFD_SETLK, F_UNLCK, F_WRLCK, c_int, c_short};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

/// Locks a file that is open for writing. Returns `false` if someone else holds the lock.
pub fn try_lock(file: &File) -> io::Result<bool> {
    let is_conflict = |kind| matches!(kind, ErrorKind::WouldBlock | ErrorKind::PermissionDenied);
    match lock_command(file, F_OFD_SETLK, F_WRLCK as _) {
        Err(error) if is_conflict(error.kind()) => Ok(false),
        result => result.map(|_| true),
    }
}

/// Releases the lock of [`try_lock`]. Closing the file is not enough, because a child shares the
/// open file between its fork and its exec.
pub fn unlock(file: &File) {
    _ = lock_command(file, F_OFD_SETLK, F_UNLCK as _);
}

/// Whether the file is locked by anyone, in this process or another, other than through `file`.
pub fn is_locked(file: &File) -> bool {
    lock_command(file, F_OFD_GETLK, F_WRLCK as _).is_ok_and(|kind| kind != F_UNLCK as c_short)
}

/// Keeps other processes out until the file is closed, but not other threads of this one. If
/// another process holds the lock, this calls `on_wait` and blocks until the lock is free.
pub fn lock_for_process(file: &File, on_wait: impl FnOnce()) -> io::Result<()> {
    match fcntl_lock(file, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::AGAIN | Errno::ACCESS) => on_wait(),
        result => return Ok(result?),
    }
    Ok(fcntl_lock(file, FlockOperation::LockExclusive)?)
}

/// Returns the kind of lock that the command reports. rustix does not offer these commands.
fn lock_command(file: &File, command: c_int, kind: c_short) -> io::Result<c_short> {
    // SAFETY: `flock` holds only integers, and zeroes mean the range from the start to the end.
    let mut range: libc::flock = unsafe { std::mem::zeroed() };
    range.l_type = kind;
    // SAFETY: the descriptor is open, and these commands take a pointer to one `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut range) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(range.l_type),
    }
}
