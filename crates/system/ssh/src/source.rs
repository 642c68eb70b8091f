//! What an upload sends: some bytes, a local file, or a local folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{Error, Result};

pub struct Source(pub(crate) Kind);

pub(crate) enum Kind {
    Bytes(Vec<u8>),
    File(PathBuf),
    Tree {
        entries: Vec<Entry>,
        /// Whether there are several entries at the top, which only a folder can receive.
        needs_folder: bool,
    },
}

/// One step of a walk through a folder.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    File(OsString, PathBuf),
    Enter(OsString),
    Leave,
}

impl Source {
    pub fn bytes(content: Vec<u8>) -> Self {
        Self(Kind::Bytes(content))
    }

    /// A file, or a folder with all that is in it. A path that ends in `/` stands for only the
    /// folder's contents. Symbolic links are followed.
    pub async fn at(path: PathBuf) -> Result<Self> {
        let listing = tokio::task::spawn_blocking(move || list(&path).map(Self));
        listing.await.map_err(|error| Error::new(error.to_string()))?
    }

    /// The contents of a script's file.
    pub async fn read_file(path: &Path) -> Result<Vec<u8>> {
        // Opening a named pipe would wait for ever.
        let metadata = tokio::fs::metadata(path).await.map_err(unreadable(path))?;
        if !metadata.is_file() {
            return Err(not_a_file(path));
        }
        tokio::fs::read(path).await.map_err(unreadable(path))
    }
}

fn list(path: &Path) -> Result<Kind> {
    if path == Path::new("/dev/null") {
        return Ok(Kind::Bytes(Vec::new()));
    }
    if !is_folder(path)? {
        return Ok(Kind::File(path.into()));
    }
    let text = path.as_os_str().as_encoded_bytes();
    let is_contents = text.ends_with(b"/") || text.ends_with(b"/.");
    let name = path.file_name().filter(|_| !is_contents);
    let mut entries = Vec::from_iter(name.map(|it| Entry::Enter(it.into())));
    let children = walk(path, &mut Vec::new(), &mut entries)?;
    entries.extend(name.map(|_| Entry::Leave));
    Ok(Kind::Tree { entries, needs_folder: name.is_none() && children > 1 })
}

/// Adds the contents of a folder to `entries`, and returns how many names it has.
fn walk(folder: &Path, ancestors: &mut Vec<PathBuf>, entries: &mut Vec<Entry>) -> Result<usize> {
    let real = folder.canonicalize().map_err(unreadable(folder))?;
    if ancestors.contains(&real) {
        return Err(about(folder, "a symbolic link leads to a folder that holds it")
            .hint("Remove the link, or upload the other files one by one."));
    }
    let names = fs::read_dir(folder).and_then(|all| all.map(|it| Ok(it?.file_name())).collect());
    let mut names: Vec<OsString> = names.map_err(unreadable(folder))?;
    names.sort();
    ancestors.push(real);
    for name in &names {
        let path = folder.join(name);
        if is_folder(&path)? {
            entries.push(Entry::Enter(name.clone()));
            walk(&path, ancestors, entries)?;
            entries.push(Entry::Leave);
        } else {
            entries.push(Entry::File(name.clone(), path));
        }
    }
    ancestors.pop();
    Ok(names.len())
}

/// Fails for anything that is neither a folder nor a regular file.
fn is_folder(path: &Path) -> Result<bool> {
    let metadata = fs::metadata(path).map_err(unreadable(path))?;
    if metadata.is_dir() || metadata.is_file() {
        Ok(metadata.is_dir())
    } else {
        Err(not_a_file(path))
    }
}

pub(crate) fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        about(path, &format!("a local file cannot be read: {error}"))
            .hint("A relative path starts at the root module. In a module, use path.module.")
    }
}

fn not_a_file(path: &Path) -> Error {
    about(path, "a local path is not a regular file").hint("Name a file, or move this away.")
}

pub(crate) fn about(path: &Path, reason: &str) -> Error {
    Error::new(reason).quoting(path.display().to_string())
}
