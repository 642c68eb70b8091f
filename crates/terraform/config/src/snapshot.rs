//! The files of a configuration, recorded as they are read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_value::Str;

use crate::files::{Bytes, Directory, join, read_directory};
use crate::manifest::InstalledModules;

const MAX_LINKS: usize = 40;

/// Everything that the loader has read. A saved plan stores it, and once deserialized it loads the
/// same tree without touching the disk.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// The configuration files of each directory, by its path from the root module.
    directories: BTreeMap<String, Directory>,
    /// The resolved form of each path that passes through a symbolic link.
    links: BTreeMap<String, String>,
    /// The computed `source` and `version` arguments of module calls. They are recorded because
    /// computing them may have read other files.
    #[serde(rename = "settled")]
    pub(crate) static_results: BTreeMap<String, Str>,
    /// The module manifest, which is read when the first remote module is found.
    pub(crate) installed: Option<InstalledModules>,
    #[serde(skip)]
    root: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) data_dir: PathBuf,
}

impl Snapshot {
    /// A snapshot that reads from the disk on demand. `root` is the directory of the root module.
    pub fn of_directory(root: impl Into<PathBuf>) -> Self {
        Self { root: Some(root.into()), ..Self::default() }.with_data_dir(".terraform")
    }

    /// Sets the directory where `init` keeps remote modules. Like `TF_DATA_DIR`, it is absolute or
    /// relative to the root module.
    pub fn with_data_dir(self, data_dir: impl Into<PathBuf>) -> Self {
        Self { data_dir: data_dir.into(), ..self }
    }

    /// A snapshot of exactly these files, which never reads the disk. Paths are relative to the
    /// root module.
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

    /// Whether any file of the root module contains `text`.
    pub fn root_mentions(&mut self, text: &str) -> bool {
        let mut files = self.directory(".").into_iter().flat_map(Directory::values);
        files.any(|bytes| String::from_utf8_lossy(&bytes.0).contains(text))
    }

    /// The directory against which functions such as `file` resolve a path.
    pub(crate) fn base_dir(&self) -> PathBuf {
        self.root.clone().unwrap_or_else(|| ".".into())
    }

    /// Follows the symbolic links in `dir`, because `../` in a module source starts from the real
    /// directory. Unlike `fs::canonicalize`, this keeps a relative path relative, as `path.module`
    /// is in OpenTofu.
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

    pub(crate) fn installed(&mut self) -> Result<&InstalledModules, Diagnostic> {
        if let (Some(root), None) = (&self.root, &self.installed) {
            self.installed = Some(InstalledModules::read(&root.join(&self.data_dir))?);
        }
        Ok(self.installed.get_or_insert_default())
    }

    /// The configuration files in a directory. The error is a phrase that says what could not be
    /// read.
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

/// Shows only the paths, because a file may hold a secret.
impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Snapshot").field(&self.directories.keys()).finish()
    }
}
