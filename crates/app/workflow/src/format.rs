//! Finding, formatting and rewriting configuration files, for `fmt`.

use std::fs::{self, File};
use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Sources};
use trueup_hcl::MAX_FILE_BYTES;
use trueup_os::StagedFile;

use crate::{Result, cannot};

const ENDINGS: [&str; 7] =
    [".tf", ".tofu", ".tfvars", ".tftest.hcl", ".tofutest.hcl", ".tfmock.hcl", ".tfquery.hcl"];

/// A file's content before and after formatting.
pub struct Formatted {
    pub name: String,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

impl Formatted {
    pub fn read_file(path: &Path, sources: &Sources) -> Result<Self> {
        let name = display_path(path).display().to_string();
        let file = open_regular(path).map_err(cannot("read", &name))?;
        Self::read(name, file, sources)
    }

    pub fn read(name: String, input: impl Read, sources: &Sources) -> Result<Self> {
        // Reading one byte past the limit is enough for the parser to refuse the file.
        let (mut input, mut before) = (input.take(MAX_FILE_BYTES as u64 + 1), Vec::new());
        input.read_to_end(&mut before).map_err(cannot("read", &name))?;
        let after = trueup_hcl::format(sources, &name, &before)?;
        Ok(Self { name, before, after })
    }
}

/// The files to format for a file or directory that the user named, in order. A directory that
/// cannot be read gives an error in its place, so that the other files are still formatted.
pub fn find_files(target: &Path, is_recursive: bool) -> Vec<Result<PathBuf, Diagnostic>> {
    match fs::metadata(target) {
        Err(error) => vec![Err(cannot("read", target)(error))],
        Ok(found) if found.is_dir() => files_in(target, is_recursive),
        Ok(_) if has_known_ending(target) => vec![Ok(target.into())],
        Ok(_) => {
            let detail = format!("{} is not a type of file that fmt can format.", target.display());
            let hint = format!("Name files that end in one of {}.", ENDINGS.join(", "));
            vec![Err(Diagnostic::error("Cannot format file", detail).hint(hint))]
        }
    }
}

fn files_in(dir: &Path, is_recursive: bool) -> Vec<Result<PathBuf, Diagnostic>> {
    let mut names = match crate::system::visible_names(dir) {
        Ok(names) => names,
        Err(error) => return vec![Err(cannot("read", dir)(error))],
    };
    names.sort();
    let files = names.iter().map(|name| dir.join(name)).flat_map(|path| match path.is_dir() {
        // Links to directories are not followed, since they could form a loop.
        true if is_recursive && !path.is_symlink() => files_in(&path, true),
        false if has_known_ending(&path) => vec![Ok(path)],
        _ => Vec::new(),
    });
    files.collect()
}

fn has_known_ending(path: &Path) -> bool {
    ENDINGS.iter().any(|ending| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
}

/// Refuses special files, because opening a named pipe would block forever.
fn open_regular(path: &Path) -> io::Result<File> {
    match fs::metadata(path)?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("It is not a regular file")),
    }
}

/// The path to show, which is relative to the working directory if the file is inside it.
fn display_path(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let parts = path.strip_prefix(here).unwrap_or(path).components();
    parts.filter(|part| *part != Component::CurDir).collect()
}

/// Replaces the file atomically, so that a full disk cannot leave it empty. The file is written in
/// place if a replacement would change its owner or break its hard links, or if its directory is
/// not writable.
pub fn rewrite(path: &Path, content: &[u8]) -> io::Result<()> {
    match StagedFile::like(path) {
        Ok(staged) if staged.keeps_owner_and_links() => staged.fill(content)?.commit(),
        Err(error) if !matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem) => Err(error),
        _ => fs::write(path, content),
    }
}
