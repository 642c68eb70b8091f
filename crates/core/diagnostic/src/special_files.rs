use std::io;
use std::path::Path;

/// Returns an error if `path` is a pipe, a socket or a device, because reading one may never end.
///
/// Use this for files that trueup discovers by itself. A file that the user names may be a pipe on
/// purpose. Other problems, such as a missing file, are left for the read to report.
pub fn not_special(path: &Path) -> io::Result<&Path> {
    match path.metadata() {
        Ok(found) if !found.is_file() && !found.is_dir() => {
            Err(io::Error::other("it is not a regular file"))
        }
        _ => Ok(path),
    }
}
