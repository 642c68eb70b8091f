//! Names, reads and writes a local state file and the files that are kept beside it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use trueup_diagnostic::Diagnostic;
use trueup_os::{FileIdentity, parent_folder};

use crate::Result;

pub(crate) const MAX_FILE_BYTES: u64 = 2 << 30;

#[derive(Clone)]
pub(crate) struct Files {
    pub(crate) state: PathBuf,
    pub(crate) journal: PathBuf,
    /// The next snapshot in full, present only while the state file is being rewritten.
    pub(crate) copy: PathBuf,
}

impl Files {
    pub(crate) fn of(state: &Path) -> Self {
        // Every symbolic link to one state must lead to the same journal.
        let target = &link_target(state);
        Self {
            state: state.into(),
            journal: suffixed(target, ".journal"),
            copy: suffixed(target, ".copy"),
        }
    }
}

/// Follows a chain of symbolic links to its end. Unlike `canonicalize`, this works when the file at
/// the end does not exist yet.
fn link_target(path: &Path) -> PathBuf {
    const LONGEST_CHAIN: usize = 40;
    let next = |link: &PathBuf| Some(parent_folder(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.into()), next).take(LONGEST_CHAIN).last().unwrap_or_default()
}

pub(crate) fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The first of `PATH`, `PATH.2`, `PATH.3` and so on that is not taken.
pub(crate) fn unused(path: &Path) -> PathBuf {
    let (mut candidate, mut number) = (path.to_owned(), 1);
    while candidate.symlink_metadata().is_ok() {
        number += 1;
        candidate = suffixed(path, &format!(".{number}"));
    }
    candidate
}

/// Creates the folder that holds `path` if it is missing, and syncs it so that it survives a crash.
pub(crate) fn make_folder_of(path: &Path) -> io::Result<()> {
    let folder = parent_folder(path);
    if folder.is_dir() {
        Ok(())
    } else {
        fs::create_dir_all(folder).and_then(|()| trueup_os::sync_parent_folder(folder))
    }
}

/// Whether `path` still leads to the open `file`.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    let identity = |found: io::Result<fs::Metadata>| found.ok().map(|it| FileIdentity::of(&it));
    identity(fs::metadata(path)).is_some_and(|named| identity(file.metadata()) == Some(named))
}

/// Refuses a pipe. A state is read more than once, and a pipe would be empty the second time, or
/// would never end.
pub(crate) fn not_a_pipe(path: &Path) -> io::Result<&Path> {
    match path.metadata().is_ok_and(|found| trueup_os::is_pipe(&found)) {
        true => Err(io::Error::other("it is a pipe, and not a regular file")),
        false => Ok(path),
    }
}

fn read_bounded(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(not_a_pipe(path)?)?, Vec::new());
    let found = file.metadata()?;
    if found.len() > max_bytes {
        return Err(io::Error::other("it is larger than the limit of 2 GiB"));
    }
    // A device such as /dev/zero has neither a length nor an end.
    let limit = if trueup_os::is_device(&found) { 1 } else { max_bytes };
    bytes.try_reserve(found.len() as usize)?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(read_bounded(path, MAX_FILE_BYTES), path)
}

/// A journal has no limit, since it may hold each object of the largest state several times.
pub(crate) fn read_journal(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(read_bounded(path, u64::MAX), path)
}

fn if_present(read: io::Result<Vec<u8>>, path: &Path) -> Result<Option<Vec<u8>>> {
    match read {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Diagnostic::error(
            "Failed to load state",
            format!("Cannot read {}: {error}.", path.display()),
        )
        .hint("Check that the path names a file that you may read.")),
    }
}

pub(crate) fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied)
}

pub(crate) fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(cannot("remove", path)(error)),
        _ => Ok(()),
    }
}

/// Writes a private file in place, since `path` may be a link or a device that the user has named.
pub(crate) fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = trueup_os::private_file().create(true).truncate(true).open(path)?;
    file.write_all(bytes)?;
    // A device, as in `-backup=/dev/null`, cannot be synced.
    if file.metadata()?.is_file() { trueup_os::sync_file(&file) } else { Ok(()) }
}

/// Copies a file. The copy is private, and appears either complete or not at all.
pub(crate) fn duplicate(from: &Path, to: &Path) -> io::Result<()> {
    let bytes = read_bounded(from, u64::MAX)?;
    make_folder_of(to)?;
    trueup_os::replace_durably(to, &bytes)
}

pub(crate) fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Diagnostic {
    move |error| {
        let detail = format!("Cannot {verb} {}: {error}.", path.display());
        Diagnostic::error("Failed to save state", detail)
            .hint("Check the folder's permissions and the free space on its disk.")
    }
}
