//! Copies packages on disk, and finds a subdirectory in one.

use std::path::Path;
use std::{fs, io};

use trueup_http::Error;
use trueup_os::symlink;

/// Copies a file or folder recursively. Symbolic links are copied as links.
pub(crate) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        symlink(fs::read_link(from)?, to)
    } else if kind.is_dir() {
        fs::create_dir(to)?;
        let mut names = fs::read_dir(from)?.map(|entry| entry.map(|it| it.file_name()));
        names.try_for_each(|name| name.and_then(|name| copy(&from.join(&name), &to.join(&name))))
    } else {
        fs::copy(from, to).map(drop)
    }
}

/// Finds the one directory of a package that `pattern` matches. A `*` matches any part of a name.
pub(crate) fn find(package: &Path, pattern: &str) -> Result<String, Error> {
    let parts: Vec<_> = pattern.split('/').filter(|it| !matches!(*it, "" | ".")).collect();
    let refuse = |why| Err(Error::new(format!("the subdirectory {:?} {why}", parts.join("/"))));
    if parts.contains(&"..") {
        return refuse("leads out of the package");
    }
    let mut found = vec![String::from(".")];
    for part in &parts {
        let mut deeper = Vec::new();
        for dir in found {
            for entry in fs::read_dir(package.join(&dir))? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                deeper.extend(matches_pattern(part, &name).then(|| format!("{dir}/{name}")));
            }
        }
        found = deeper.into_iter().filter(|dir| package.join(dir).is_dir()).collect();
    }
    match &found[..] {
        [] => refuse("is not in the package"),
        [dir] => Ok(dir.clone()),
        _ => refuse("matches more than one directory"),
    }
}

fn matches_pattern(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    let rest = pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}
