//! Fetches a package from a bucket, as either one archive or all the objects under a prefix.

use std::fs::{self, File};
use std::path::{Component, Path};

use trueup_archive::ArchiveFormat;
use trueup_diagnostic::Diagnostic;
use trueup_http::Error;

/// Fetches the package at `key` into `target`, which must not exist yet. `list` gives the keys that
/// start with a prefix, and `save` writes one object to an empty file.
pub(crate) fn download(
    key: &str,
    format: Option<ArchiveFormat>,
    target: &Path,
    list: impl Fn(&str) -> Result<Vec<String>, Error>,
    save: impl Fn(&str, &File) -> Result<(), Error>,
) -> Result<(), Error> {
    if let Some(format) = format {
        let file = tempfile::tempfile()?;
        save(key, &file)?;
        return format.unpack(&file, target).map_err(crate::unreadable);
    }
    let prefix = if key.is_empty() || key.ends_with('/') { key.into() } else { format!("{key}/") };
    let mut keys = list(&prefix)?;
    keys.retain(|it| !it.ends_with('/'));
    if keys.is_empty() {
        return Err(Error::new("it is not named like an archive, and no object lies under it"));
    }
    for key in keys {
        let inside = |path: &&Path| path.components().all(|it| matches!(it, Component::Normal(_)));
        let path = key.strip_prefix(&prefix).map(Path::new).filter(inside).ok_or_else(|| {
            Error::new(format!("its object {key:?} would land outside the package"))
        })?;
        let path = target.join(path);
        fs::create_dir_all(path.parent().unwrap_or(target))?;
        save(&key, &File::create(path)?)?;
    }
    Ok(())
}

/// A client's error and its hint, without the final full stop.
pub(crate) fn explanation(problem: &Diagnostic) -> String {
    let text = format!("{} {}", problem.detail, problem.hint.as_deref().unwrap_or_default());
    text.trim_end_matches(['.', ' ']).into()
}
