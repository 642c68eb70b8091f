//! The names of the files that go with a state, and writes that survive a crash.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use trueup_diagnostic::Diagnostic;

#[derive(Clone)]
pub(crate) struct Files {
    pub(crate) state: PathBuf,
    pub(crate) journal: PathBuf,
    /// The next snapshot in full, present only while the state file is being rewritten.
    pub(crate) copy: PathBuf,
}

impl Files {
    pub(crate) fn of(state: &Path) -> Self {
        // Every link to one state must find the same journal.
        let target = &link_target(state);
        Self {
            state: state.into(),
            journal: suffixed(target, ".journal"),
            copy: suffixed(target, ".copy"),
        }
    }
}

/// The end of a chain of links, which need not exist yet.
fn link_target(path: &Path) -> PathBuf {
    const LONGEST_CHAIN: usize = 40;
    let next = |link: &PathBuf| Some(folder(link).join(fs::read_link(link).ok()?));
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

pub(crate) fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the folder that `path` lies in, so that it survives a crash.
pub(crate) fn make_folder_of(path: &Path) -> io::Result<()> {
    let folder = folder(path);
    if folder.is_dir() {
        Ok(())
    } else {
        fs::create_dir_all(folder).and_then(|()| sync_folder(folder))
    }
}

/// For writing. State holds secrets, so a new file is for its owner alone.
pub(crate) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}

/// Whether `path` still leads to the open `file`.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    let identity = |found: io::Result<fs::Metadata>| found.ok().map(|it| (it.dev(), it.ino()));
    identity(fs::metadata(path)).is_some_and(|named| identity(file.metadata()) == Some(named))
}

/// A state is read more than once, and a pipe would seem empty the second time, or never end.
pub(crate) fn not_a_pipe(path: &Path) -> io::Result<&Path> {
    match path.metadata().is_ok_and(|found| found.file_type().is_fifo()) {
        true => Err(io::Error::other("it is a pipe, and not a regular file")),
        false => Ok(path),
    }
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    const MAX_BYTES: u64 = 2 << 30;
    let (file, mut bytes) = (File::open(not_a_pipe(path)?)?, Vec::new());
    let found = file.metadata()?;
    if found.len() > MAX_BYTES {
        return Err(io::Error::other("it is larger than the limit of 2 GiB"));
    }
    // A device such as /dev/zero has neither a length nor an end.
    let limit = if found.file_type().is_char_device() { 1 } else { MAX_BYTES };
    bytes.reserve(found.len() as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>, Diagnostic> {
    match read_bounded(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Diagnostic::error(
            "Failed to load state",
            format!("Cannot read {}: {error}.", path.display()),
        )
        .hint("Check that the path names a file that you may read.")),
    }
}

pub(crate) fn remove_if_present(path: &Path) -> Result<(), Diagnostic> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(cannot("remove", path)(error)),
        _ => Ok(()),
    }
}

pub(crate) fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = private().create(true).truncate(true).open(path)?;
    file.write_all(bytes)?;
    // The path may name a device, as with `-backup=/dev/null`.
    if file.metadata()?.is_file() { file.sync_data() } else { Ok(()) }
}

/// Where [`replace`] gathers the bytes.
pub(crate) fn partial(path: &Path) -> PathBuf {
    suffixed(path, ".partial")
}

/// After a crash `path` holds all of `bytes`, or what it held before.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let partial = partial(path);
    write_synced(&partial, bytes).inspect_err(|_| _ = fs::remove_file(&partial))?;
    fs::rename(&partial, path)?;
    sync_folder(path)
}

/// For its owner alone, and whole or not at all.
pub(crate) fn duplicate(from: &Path, to: &Path) -> io::Result<()> {
    let bytes = read_bounded(from)?;
    make_folder_of(to)?;
    replace(to, &bytes)
}

/// Makes the name of a new file durable, where the file system can sync a folder.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    match File::open(folder(path))?.sync_all() {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        result => result,
    }
}

pub(crate) fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Diagnostic {
    move |error| {
        let detail = format!("Cannot {verb} {}: {error}.", path.display());
        Diagnostic::error("Failed to save state", detail)
            .hint("Check the folder's permissions and the free space on its disk.")
    }
}
