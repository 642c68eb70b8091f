//! The names of objects in a bucket.

/// Resolves `.` and `..` in a name and drops empty parts, as Go does in a relative file path.
pub(crate) fn cleaned(name: &str) -> String {
    let mut parts = Vec::new();
    for part in name.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|it| *it != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
