//! The files of a configuration, recorded as they are read.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, not_special};
use trueup_hcl::MAX_FILE_BYTES;
use trueup_value::Str;

use crate::files::{FileKind, join};
use crate::installed::Installed;

const MAX_LINKS: usize = 40;

/// All that loading has read. Once deserialised it loads the same tree without touching the disk.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// By their path from the root module.
    directories: BTreeMap<String, Directory>,
    /// Where each path that passes through a symbolic link leads.
    links: BTreeMap<String, String>,
    /// The results of static expressions, which may have read other files.
    pub(crate) settled: BTreeMap<String, Str>,
    /// Read when the first remote module is met.
    pub(crate) installed: Option<Installed>,
    #[serde(skip)]
    root: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) data_dir: PathBuf,
}

pub(crate) type Directory = BTreeMap<String, Bytes>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Bytes(pub Vec<u8>);

impl Snapshot {
    /// Reads from the disk on demand. `root` is the directory of the root module.
    pub fn of_directory(root: impl Into<PathBuf>) -> Self {
        Self { root: Some(root.into()), ..Self::default() }.with_data_dir(".terraform")
    }

    /// Where `init` keeps remote modules, as `TF_DATA_DIR` gives it: absolute, or from the root.
    pub fn with_data_dir(self, data_dir: impl Into<PathBuf>) -> Self {
        Self { data_dir: data_dir.into(), ..self }
    }

    /// Holds these files and no others. Their paths are relative to the root module.
    pub fn of_files<P: AsRef<str>, B: Into<Vec<u8>>>(
        files: impl IntoIterator<Item = (P, B)>,
    ) -> Self {
        let mut snapshot = Self::default();
        snapshot.directories.insert(".".into(), Directory::new());
        for (path, bytes) in files {
            let (dir, name) = path.as_ref().rsplit_once('/').unwrap_or((".", path.as_ref()));
            let directory = snapshot.directories.entry(join(".", dir)).or_default();
            directory.insert(name.into(), Bytes(bytes.into()));
        }
        snapshot
    }

    /// Adds a file to the root module, which must have been read already.
    pub fn with_file(mut self, name: &str, text: &str) -> Self {
        self.directories.entry(".".into()).or_default().insert(name.into(), Bytes(text.into()));
        self
    }

    /// Whether a file of the root module holds this text.
    pub fn root_mentions(&mut self, text: &str) -> bool {
        let mut files = self.directory(".").into_iter().flat_map(Directory::values);
        files.any(|bytes| String::from_utf8_lossy(&bytes.0).contains(text))
    }

    /// The directory against which functions such as `file` resolve a path.
    pub(crate) fn base_dir(&self) -> PathBuf {
        self.root.clone().unwrap_or_else(|| ".".into())
    }

    /// `dir` with its symbolic links followed, which is where `../` in a module source starts from.
    pub(crate) fn resolve(&mut self, dir: &str) -> String {
        let Some(root) = &self.root else {
            return self.links.get(dir).map_or(dir, String::as_str).into();
        };
        let mut resolved = dir.to_owned();
        for _ in 0..MAX_LINKS {
            match follow_first_link(root, &resolved) {
                Some(next) => resolved = next,
                None => break,
            }
        }
        if resolved != dir {
            self.links.insert(dir.into(), resolved.clone());
        }
        resolved
    }

    pub(crate) fn installed(&mut self) -> Result<&Installed, Diagnostic> {
        if let (Some(root), None) = (&self.root, &self.installed) {
            self.installed = Some(Installed::read(&root.join(&self.data_dir))?);
        }
        Ok(self.installed.get_or_insert_default())
    }

    /// The files in a directory, or a phrase that says what could not be read.
    pub(crate) fn directory(&mut self, dir: &str) -> Result<&Directory, String> {
        if let Some(root) = self.root.as_ref().filter(|_| !self.directories.contains_key(dir)) {
            self.directories.insert(dir.into(), read_directory(&root.join(dir), dir)?);
        }
        self.directories.get(dir).ok_or_else(|| format!("{dir}: there is no such directory"))
    }
}

fn follow_first_link(root: &Path, dir: &str) -> Option<String> {
    let mut ends = dir.match_indices('/').map(|(at, _)| at).chain([dir.len()]);
    ends.find_map(|end| {
        let (link, rest) = dir.split_at(end);
        let target = fs::read_link(root.join(link)).ok()?;
        Some(join(&join(link, ".."), &format!("{}{rest}", target.to_str()?)))
    })
}

fn read_directory(path: &Path, dir: &str) -> Result<Directory, String> {
    let mut files = Directory::new();
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    for entry in entries.map_err(|error| format!("{dir}: {error}"))? {
        let name = entry.file_name().to_string_lossy().into_owned();
        if FileKind::of(&name).is_none() || entry.path().is_dir() {
            continue;
        }
        let bytes = not_special(&entry.path()).and_then(read_bounded);
        let bytes = bytes.map_err(|error| format!("{}: {error}", join(dir, &name)))?;
        files.insert(name, Bytes(bytes));
    }
    Ok(files)
}

/// Reads no more than is needed to tell that a file is too large.
pub(crate) fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> String {
        BASE64_STANDARD.encode(bytes.0)
    }
}

impl TryFrom<String> for Bytes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        BASE64_STANDARD.decode(text).map(Bytes).map_err(|error| error.to_string())
    }
}

/// Shows only the paths, because a file may hold a secret.
impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Snapshot").field(&self.directories.keys()).finish()
    }
}
