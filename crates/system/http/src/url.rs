//! A URL that is safe to display.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::{Host, Position};

use crate::{Error, Result};

/// Characters that are percent-encoded before parsing. The `url` crate follows browsers, which read
/// a backslash as a slash, so `https://corp\me:password@host` would show its password as a path.
const ESCAPED: &AsciiSet =
    &CONTROLS.add(b' ').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

/// An `http` or `https` URL. It displays without its login and query, since either may be a secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Url(url::Url);

impl Url {
    /// The error does not quote `text`.
    pub fn parse(text: &str) -> Result<Self> {
        Self::resolve(None, text)
    }

    /// Resolves an absolute or relative reference against this URL.
    pub fn join(&self, reference: &str) -> Result<Self> {
        Self::resolve(Some(&self.0), reference)
    }

    fn resolve(base: Option<&url::Url>, text: &str) -> Result<Self> {
        let text = utf8_percent_encode(text, ESCAPED).to_string();
        // Browsers read `https:host` as `https://host`, but Go refuses it.
        let lacks_slashes = url::Url::parse(&text).is_ok() && !text.contains("://");
        match url::Url::options().base_url(base).parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") && !lacks_slashes => Ok(Self(url)),
            _ => Err(Error::new("an address is not a valid http or https URL")),
        }
    }

    /// Appends `path` to this URL's path, whether or not that ends in a slash, and drops the query.
    pub fn below(&self, path: &str) -> Self {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        url.set_query(None);
        Self(url)
    }

    /// Sets one query parameter, in place of any earlier value. The others keep their spelling.
    pub fn with_parameter(&self, name: &str, value: &str) -> Self {
        let pairs = self.query().unwrap_or_default().split('&');
        let others = pairs.filter(|it| !it.is_empty() && it.split('=').next() != Some(name));
        let mut url = self.0.clone();
        url.set_query(Some(&Vec::from_iter(others).join("&")));
        url.query_pairs_mut().append_pair(name, value);
        Self(url)
    }

    pub fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// The port is left out if it is the scheme's default.
    pub fn host_and_port(&self) -> &str {
        &self.0[Position::BeforeHost..Position::AfterPort]
    }

    pub(crate) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub(crate) fn ip_address(&self) -> Option<std::net::IpAddr> {
        self.host().trim_matches(['[', ']']).parse().ok()
    }

    pub fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.ip_address().is_some_and(|it| it.is_loopback())
    }

    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.0.origin() == other.0.origin()
    }

    /// The decoded user and password, if the URL has them. They must not be shown.
    pub fn login(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let (user, password) = (self.0.username(), self.0.password());
        let decoded = |text| percent_decode_str(text).collect();
        (!user.is_empty() || password.is_some())
            .then(|| (decoded(user), decoded(password.unwrap_or_default())))
    }

    /// The query must not be shown.
    pub fn query(&self) -> Option<&str> {
        self.0.query()
    }

    /// The URL as it is requested: with its query, but without its login. It must not be shown.
    pub fn unredacted(&self) -> String {
        format!("{}://{}", self.0.scheme(), &self.0[Position::BeforeHost..Position::AfterQuery])
    }

    /// The whole URL, for a library that takes a proxy's login from it. It must not be shown.
    pub fn with_login(self) -> String {
        self.0.into()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.0.scheme(), self.host_and_port(), self.0.path())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The form in which host names are compared: lower case, in Punycode, and without `:443`.
pub fn normalize_host(host: &str) -> String {
    let host = host.strip_suffix(":443").unwrap_or(host);
    let (name, port) = host.split_at(host.rfind(':').unwrap_or(host.len()));
    Host::parse(name).map_or_else(|_| name.to_lowercase(), |name| name.to_string()) + port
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
            assert_eq!(base.join(reference).unwrap().unredacted(), expected);
        }
        for reference in ["file:///etc/passwd", "https://", "https://a b/", "https:x", "//u:p/w@h"]
        {
            assert!(base.join(reference).is_err(), "{reference}");
        }
        assert_eq!(base.join("https://u:p@h/x?s").unwrap().to_string(), "https://h/x");
        let domain_user = Url::parse(r"https://corp\me:p%40@h/x").unwrap();
        assert_eq!(domain_user.to_string(), "https://h/x");
        assert_eq!(domain_user.login(), Some((br"corp\me".into(), b"p@".into())));
        assert_eq!(base.below("x/y").unredacted(), "http://a/b/c/d;p/x/y");
        let with_id = base.join("/?ID=1&IDs=2").unwrap().with_parameter("ID", "a&b");
        assert_eq!(with_id.query(), Some("IDs=2&ID=a%26b"));
    }
}
