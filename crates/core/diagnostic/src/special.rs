use std::io;
use std::path::Path;

/// Refuses a pipe, a socket or a device, whose reading may never end. It is for the files that
/// trueup finds by itself: one that a user names may be a pipe on purpose. Any other fault is left
/// for the reading to find.
pub fn not_special(path: &Path) -> io::Result<&Path> {
    match path.metadata() {
        Ok(found) if !found.is_file() && !found.is_dir() => {
            Err(io::Error::other("it is not a regular file"))
        }
        _ => Ok(path),
    }
}
