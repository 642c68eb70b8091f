//! HTTP addresses, resolved as RFC 3986 says.

use std::fmt::{self, Write};
use std::net::IpAddr;

use crate::Error;

/// It displays without its login and query, either of which may be a secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    is_secure: bool,
    pub(crate) login: Option<String>,
    /// In lower case, with its port unless that is the usual one.
    pub(crate) authority: String,
    path: String,
    query: Option<String>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let invalid = || Error::new("an address is not a valid http or https URL");
        let (scheme, rest) = text.split_once("://").ok_or_else(invalid)?;
        let (is_secure, usual_port) = match scheme.to_lowercase().as_str() {
            "https" => (true, ":443"),
            "http" => (false, ":80"),
            _ => return Err(invalid()),
        };
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (login, host) = authority.rsplit_once('@').unzip();
        let host = host.unwrap_or(authority);
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
        // A password with a bare slash in it reads as a port, and would then be shown.
        let port = host.rsplit(']').next().and_then(|it| it.split_once(':')).map_or("", |it| it.1);
        let is_port = port.is_empty() || port.parse::<u16>().is_ok();
        if host.is_empty() || !host.chars().all(is_allowed) || !is_port {
            return Err(invalid());
        }
        let authority = host.strip_suffix(usual_port).unwrap_or(host).to_lowercase();
        let login = login.map(Into::into);
        Ok(Self { is_secure, login, authority, path: "/".into(), query: None }.at(rest))
    }

    pub fn join(&self, reference: &str) -> Result<Self, Error> {
        let first = reference.split(['/', '?', '#']).next().unwrap_or_default();
        if first.contains(':') {
            Self::parse(reference)
        } else if reference.starts_with("//") {
            Self::parse(&format!("{}:{reference}", self.scheme()))
        } else {
            Ok(self.clone().at(reference))
        }
    }

    /// `path` beneath this address, whether or not that ends in a slash.
    pub fn below(&self, path: &str) -> Self {
        self.clone().at(&format!("{}/{path}", self.path.trim_end_matches('/')))
    }

    fn at(mut self, reference: &str) -> Self {
        let reference = reference.split('#').next().unwrap_or_default();
        let (path, query) = reference.split_once('?').unzip();
        let path = path.unwrap_or(reference);
        if query.is_some() || !path.is_empty() {
            self.query = query.map(escaped);
        }
        if !path.is_empty() {
            let folder = if path.starts_with('/') { 0 } else { self.folder_length() };
            self.path = without_dots(&format!("{}{}", &self.path[..folder], escaped(path)));
        }
        self
    }

    fn folder_length(&self) -> usize {
        self.path.rfind('/').map_or(0, |at| at + 1)
    }

    pub fn is_secure(&self) -> bool {
        self.is_secure
    }

    fn scheme(&self) -> &'static str {
        if self.is_secure { "https" } else { "http" }
    }

    /// Without a port or brackets.
    pub(crate) fn host(&self) -> &str {
        match self.authority.strip_prefix('[') {
            Some(rest) => rest.split(']').next(),
            None => self.authority.split(':').next(),
        }
        .unwrap_or_default()
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.host().parse().is_ok_and(|it: IpAddr| it.is_loopback())
    }

    pub(crate) fn has_origin_of(&self, other: &Self) -> bool {
        self.is_secure == other.is_secure && self.authority == other.authority
    }

    /// Whether it is at `other`'s host and port, and no less secure.
    pub fn is_as_private_as(&self, other: &Self) -> bool {
        self.authority == other.authority && (self.is_secure || !other.is_secure)
    }

    /// It is not for showing.
    pub fn query(&self) -> Option<&str> {
        self.query.as_deref()
    }

    /// With `name` set to `value` in its query, in place of any earlier value.
    pub fn with_parameter(&self, name: &str, value: &str) -> Self {
        let pairs = self.query().unwrap_or_default().split('&');
        let others = pairs.filter(|it| !it.is_empty() && it.split('=').next() != Some(name));
        let value = encoded(value, |byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte));
        let query = others.flat_map(|it| [it, "&"]).chain([name, "=", &value]).collect();
        Self { query: Some(query), ..self.clone() }
    }

    /// With its query, which is not for showing.
    pub fn in_full(&self) -> String {
        self.query.as_ref().map_or_else(|| self.to_string(), |query| format!("{self}?{query}"))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.scheme(), self.authority, self.path)
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn without_dots(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').skip(1) {
        match part {
            "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        parts.push("");
    }
    format!("/{}", parts.join("/"))
}

fn escaped(text: &str) -> String {
    encoded(text, |byte| byte.is_ascii_graphic() && !b"\"<>\\^`{|}".contains(&byte))
}

fn encoded(text: &str, is_plain: impl Fn(u8) -> bool) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        match is_plain(byte) {
            true => escaped.push(byte.into()),
            false => _ = write!(escaped, "%{byte:02X}"),
        }
        escaped
    })
}

/// Undoes percent-encoding.
pub fn unescaped(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let byte = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'%'));
        bytes.extend(&piece.as_bytes()[if byte.is_some() { 2 } else { 0 }..]);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_resolve_as_in_the_rfc() {
        let base = Url::parse("HTTP://A:80/b/c/d;p?q").unwrap();
        for (reference, expected) in [
            ("g", "http://a/b/c/g"),
            ("./g/", "http://a/b/c/g/"),
            ("/g", "http://a/g"),
            ("//g", "http://g/"),
            ("?y", "http://a/b/c/d;p?y"),
            ("#s", "http://a/b/c/d;p?q"),
            ("..", "http://a/b/"),
            ("../../../g?y/../x", "http://a/g?y/../x"),
            ("/m.tgz//*?a=b", "http://a/m.tgz//*?a=b"),
            ("é x", "http://a/b/c/%C3%A9%20x"),
            ("https://u:p@[::1]:8/x", "https://[::1]:8/x"),
        ] {
            assert_eq!(base.join(reference).unwrap().in_full(), expected);
        }
        for reference in ["file:///etc/passwd", "https://", "https://a b/", "https:x", "//u:p/w@h"]
        {
            assert!(base.join(reference).is_err(), "{reference}");
        }
        assert_eq!(base.join("https://u:p@h/x?s").unwrap().to_string(), "https://h/x");
        let with_id = base.join("/?ID=1&IDs=2").unwrap().with_parameter("ID", "a&b");
        assert_eq!(with_id.query(), Some("IDs=2&ID=a%26b"));
    }
}
