//! Basic authentication, and the logins in a `.netrc` file.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Url, normalize_host};

/// The value of an `Authorization` header for this user and password.
pub fn basic_auth(user: impl AsRef<[u8]>, password: impl AsRef<[u8]>) -> String {
    format!("Basic {}", BASE64_STANDARD.encode([user.as_ref(), password.as_ref()].join(&b':')))
}

/// The `Authorization` header for the entry that a `.netrc` file has for the URL's host and port.
/// The `default` entry is never used, since it would go to any host that a redirect names.
pub(crate) fn netrc_auth(file: &Path, url: &Url) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    let mut entries = words.split(|word| ["machine", "default"].contains(word));
    let entry = entries
        .find(|it| it.first().is_some_and(|it| normalize_host(it) == url.host_and_port()))?;
    let field = |name| entry[1..].chunks_exact(2).find(|it| it[0] == name).map_or("", |it| it[1]);
    Some(basic_auth(field("login"), field("password")))
}
