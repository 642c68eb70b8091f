//! Small helpers for files and environment variables.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use trueup_diagnostic::{Diagnostic, not_special};

/// The value of an environment variable. An empty value counts as unset.
pub fn env_value(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Converts an I/O error into a diagnostic that names the operation and the path.
pub fn cannot(verb: &'static str, path: impl AsRef<Path>) -> impl Fn(std::io::Error) -> Diagnostic {
    move |error| {
        let path = path.as_ref().display();
        Diagnostic::error(format!("Cannot {verb} {path}"), format!("{error}."))
            .hint("Check the path and its permissions.")
    }
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<String>, Diagnostic> {
    match not_special(path).and_then(fs::read_to_string) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(cannot("read", path)),
    }
}

pub(crate) fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.len() > 0)
}

pub(crate) fn is_same_path(one: &Path, other: &Path) -> bool {
    let resolved = |path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    resolved(one) == resolved(other)
}

/// The names in a directory, except for hidden ones such as `.git`.
pub(crate) fn visible_names(dir: &Path) -> std::io::Result<Vec<std::ffi::OsString>> {
    let names = fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<std::io::Result<Vec<_>>>()?;
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    Ok(names)
}
