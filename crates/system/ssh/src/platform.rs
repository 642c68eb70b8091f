//! How paths are written in a remote command, so that the remote shell takes them as plain text.

use crate::{Error, Result};

/// `cmd.exe` or PowerShell interprets these even between double quotes. The server does not say
/// which of the two it uses, and no escape works in both.
const WINDOWS_SPECIALS: [char; 8] = ['"', '%', '!', '$', '`', '\u{201c}', '\u{201d}', '\u{201e}'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Unix,
    Windows,
}

impl Platform {
    /// Splits a path into its folder and its last name. As in OpenTofu, a path that ends in a
    /// separator is its own folder, so `/a/b/` stands for the file `/a/b/b`.
    pub(crate) fn split(self, path: &str) -> (&str, &str) {
        let is_separator = |it| it == '/' || (it == '\\' && self == Self::Windows);
        let name = path.trim_end_matches(is_separator).rsplit(is_separator).next();
        let folder = path.rfind(is_separator).map_or(".", |at| &path[..=at]);
        (folder, name.unwrap_or_default())
    }

    /// A path as an argument, which is never mistaken for an option.
    pub(crate) fn path_argument(self, path: &str) -> Result<String> {
        let path = in_home(path);
        self.quote(&if path.starts_with('-') { format!("./{path}") } else { path })
    }

    /// A command that runs the file at `path`, which is never looked for on the `PATH`.
    pub(crate) fn program(self, path: &str) -> Result<String> {
        match self {
            Self::Unix if path.starts_with('/') => self.quote(path),
            Self::Unix => self.quote(&format!("./{}", in_home(path))),
            Self::Windows if is_plain_on_windows(path) => self.path_argument(path),
            // PowerShell would print a quoted path and report success, without running anything.
            Self::Windows => Err(Error::new("on Windows, the script's path must need no quotes")
                .quoting(path)
                .hint("Set script_path to a path without spaces or special characters.")),
        }
    }

    fn quote(self, text: &str) -> Result<String> {
        let refusal = |reason| {
            Error::new(reason).quoting(format!("{text:?}")).hint("Choose another remote path.")
        };
        match self {
            _ if text.contains(char::is_control) => {
                Err(refusal("the remote path holds a control character"))
            }
            Self::Unix => match shlex::try_quote(text) {
                Ok(quoted) => Ok(quoted.into()),
                Err(_) => Err(refusal("the remote path cannot be quoted")),
            },
            Self::Windows if is_plain_on_windows(text) => Ok(text.into()),
            Self::Windows if text.contains(WINDOWS_SPECIALS) => {
                Err(refusal("a Windows shell would interpret a character of the remote path"))
            }
            // A backslash at the end would escape the closing quote.
            Self::Windows => Ok(format!("\"{}\"", text.replace('\\', "/"))),
        }
    }
}

/// A command starts in the user's home, so `~` can mean that without the shell expanding anything.
fn in_home(path: &str) -> String {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!(".{rest}"),
        _ => path.into(),
    }
}

fn is_plain_on_windows(text: &str) -> bool {
    text.chars().all(|it| it.is_alphanumeric() || "/\\:._-~+".contains(it))
}

#[cfg(test)]
mod tests {
    use super::Platform::{Unix, Windows};

    #[test]
    fn a_path_is_split_at_its_last_separator() {
        assert_eq!(Unix.split("/a/b\\c"), ("/a/", "b\\c"));
        assert_eq!(Unix.split("b"), (".", "b"));
        assert_eq!(Unix.split("/a/b/"), ("/a/b/", "b"));
        assert_eq!(Windows.split("C:\\b"), ("C:\\", "b"));
    }

    #[test]
    fn windows_paths_are_quoted_or_refused() {
        assert_eq!(Windows.path_argument("C:\\temp\\").unwrap(), "C:\\temp\\");
        assert_eq!(Windows.path_argument("C:\\a & b\\").unwrap(), "\"C:/a & b/\"");
        assert_eq!(Windows.path_argument("-r").unwrap(), "./-r");
        for path in ["%TEMP%", "a\"b", "$env:TEMP", "a\nb"] {
            assert!(Windows.path_argument(path).is_err(), "{path}");
        }
        assert!(Windows.program("C:/a b.ps1").is_err());
    }
}
