//! The identity and kind of a file, links, and writes that survive a power cut.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;

/// Identifies a file whatever its name. A file that is replaced by a rename gets a new identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileIdentity {
    pub device: u64,
    pub inode: u64,
}

impl FileIdentity {
    pub fn of(file: &Metadata) -> Self {
        Self { device: file.dev(), inode: file.ino() }
    }
}

/// Changes with every write to a file, because no program can set the status change time back.
/// Each time is in seconds and nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion {
    pub size: u64,
    pub modified: (i64, i64),
    pub status_changed: (i64, i64),
}

impl FileVersion {
    pub fn of(file: &Metadata) -> Self {
        Self {
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            status_changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

pub fn has_other_hard_links(file: &Metadata) -> bool {
    file.nlink() > 1
}

pub fn is_pipe(file: &Metadata) -> bool {
    file.file_type().is_fifo()
}

/// Whether the file is a character device, such as `/dev/null` or a terminal.
pub fn is_device(file: &Metadata) -> bool {
    file.file_type().is_char_device()
}

/// Reads a name from an archive, where it need not be UTF-8.
pub fn path_from_bytes(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn parent_folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Reads without moving the file's position, so that threads can share the file.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Writes without moving the file's position.
pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Returns once the file's content would survive a power cut.
pub fn sync_file(file: &File) -> io::Result<()> {
    or_plain_fsync(file.sync_data(), file)
}

/// Makes the name of a new file survive a power cut, if the file system can sync a folder.
pub fn sync_parent_folder(path: &Path) -> io::Result<()> {
    let folder = File::open(parent_folder(path))?;
    match or_plain_fsync(folder.sync_all(), &folder) {
        Err(error) if is_unsupported(&error) => Ok(()),
        result => result,
    }
}

/// On macOS, `std` syncs with `F_FULLFSYNC`, since a plain `fsync` leaves the data in the drive's
/// cache there. Network file systems such as SMB refuse that request, and offer only `fsync`.
pub(crate) fn or_plain_fsync(synced: io::Result<()>, file: &File) -> io::Result<()> {
    match synced {
        Err(error) if is_unsupported(&error) => Ok(rustix::fs::fsync(file)?),
        result => result,
    }
}

fn is_unsupported(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported)
        || matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY))
}
