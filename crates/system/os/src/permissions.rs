//! Files and folders that only their owner can use, for state, plans, logs and sockets.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub(crate) const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;

/// A socket's path is limited to 104 bytes on macOS and 108 on Linux. The folder's own name and
/// the name that a provider gives its socket take 32 of them.
const LONGEST_SOCKET_PARENT: usize = 64;

/// Options to open a file for writing. If they create the file, only its owner can use it.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(PRIVATE_FILE);
    options
}

/// Takes away every other user's access to a file that already exists.
pub fn make_private(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(PRIVATE_FILE))
}

pub fn is_private(file: &Metadata) -> bool {
    file.permissions().mode() & 0o077 == 0
}

/// Creates a file that must not exist yet. The umask narrows `mode`.
pub fn create_with_mode(path: &Path, mode: u32) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)
}

/// Creates a folder and its missing parents, all for their owner alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path)
}

/// Creates a temporary folder for a Unix socket that only this user can connect to.
pub fn socket_folder() -> io::Result<TempDir> {
    socket_folder_in(&std::env::temp_dir())
}

/// Uses `/tmp` if `preferred` is missing, is too long, or would need escaping in a `unix://` URL.
pub(crate) fn socket_folder_in(preferred: &Path) -> io::Result<TempDir> {
    let create = |parent: PathBuf| {
        let private = Permissions::from_mode(PRIVATE_FOLDER);
        tempfile::Builder::new().prefix("trueup-").permissions(private).tempdir_in(parent)
    };
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/-_.".contains(byte);
    let preferred = std::path::absolute(preferred).ok().filter(|path| {
        let bytes = path.as_os_str().as_encoded_bytes();
        bytes.len() <= LONGEST_SOCKET_PARENT && bytes.iter().all(is_plain)
    });
    preferred.and_then(|path| create(path).ok()).map_or_else(|| create("/tmp".into()), Ok)
}
