//! Chooses the proxy for a URL.
//!
//! `NO_PROXY` is matched by hand, because the result must equal that of OpenTofu and the providers,
//! which are Go programs. Go honours `host:port` and `*.domain`, and `.domain` does not cover the
//! domain itself. The matcher in reqwest differs on all three.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{Error, Result, Url};

/// Proxy settings as the user wrote them. A proxy's URL may contain a login, so this has no `Debug`.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    pub no_proxy: Option<String>,
}

impl Proxies {
    /// Reads `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, or else their lower-case spellings.
    pub fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Self {
        let unless_empty = |name: &str| variable(name).filter(|it| !it.is_empty());
        let read = |name: &str| unless_empty(name).or_else(|| unless_empty(&name.to_lowercase()));
        Self { http: read("HTTP_PROXY"), https: read("HTTPS_PROXY"), no_proxy: read("NO_PROXY") }
    }

    /// Returns `None` if `url` is to be reached directly. An invalid proxy setting is an error only
    /// for the URLs that would use it.
    pub fn proxy_for(&self, url: &Url) -> Result<Option<Url>> {
        let exceptions = self.no_proxy.as_deref().unwrap_or_default().to_lowercase();
        let is_direct = is_local(url) || exceptions.split(',').any(|it| covers(it.trim(), url));
        let proxy = if url.is_https() { &self.https } else { &self.http };
        proxy.as_deref().filter(|_| !is_direct).map(Self::parse).transpose()
    }

    /// Parses a proxy's address, in which `http://` may be left out.
    pub fn parse(address: &str) -> Result<Url> {
        let scheme = if address.contains("://") { "" } else { "http://" };
        Url::parse(&format!("{scheme}{address}"))
            .map_err(|_| Error::new("HTTPS_PROXY or HTTP_PROXY is not the URL of an HTTP proxy"))
    }
}

/// Whether the URL names this machine or its cloud's metadata service. Through a proxy, such an
/// address would reach the proxy's own.
fn is_local(url: &Url) -> bool {
    url.is_loopback()
        || url.ip_address().is_some_and(|address| match address {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => address.segments()[..2] == [0xfd00, 0xec2],
        })
}

/// Whether one entry of `NO_PROXY` covers the URL.
fn covers(entry: &str, url: &Url) -> bool {
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(Into::into))
    {
        return url.ip_address().is_some_and(|it| network.contains(&it));
    }
    let domain = entry.trim_start_matches('*');
    let suffix = format!(".{}", domain.trim_start_matches('.'));
    let matches = |name: &str| name == domain || (!domain.is_empty() && name.ends_with(&suffix));
    entry == "*" || matches(url.host()) || matches(url.host_and_port())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_has_its_proxy_and_exceptions_have_none() {
        let variables = [
            ("https_proxy", "secure"),
            ("HTTP_PROXY", "plain"),
            ("NO_PROXY", "a.test, .b.test,c.test:8443,10.0.0.0/8,*.d.test,fc00::1,"),
        ];
        let proxies = Proxies::from_environment(|name| {
            variables.iter().find(|it| it.0 == name).map(|it| it.1.into())
        });
        let proxy = |url: &str| {
            proxies.proxy_for(&Url::parse(url).unwrap()).unwrap().map(|it| it.host().to_owned())
        };
        assert_eq!(proxy("http://x.test").as_deref(), Some("plain"));
        for host in ["xa.test", "b.test", "c.test", "11.0.0.1"] {
            assert_eq!(proxy(&format!("https://{host}")).as_deref(), Some("secure"), "{host}");
        }
        let by_name = ["a.test", "x.a.test:1", "x.b.test", "c.test:8443", "x.d.test"];
        for host in by_name.into_iter().chain(["10.1.2.3", "[::1]", "[fc00::1]"]) {
            assert_eq!(proxy(&format!("https://{host}")), None, "{host}");
        }
    }

    #[test]
    fn only_this_machine_is_local() {
        let is_local = |url: String| is_local(&Url::parse(&url).unwrap());
        for host in ["localhost:9000", "127.0.0.2", "[::1]:80", "169.254.0.1", "[fd00:ec2::1]"] {
            assert!(is_local(format!("http://{host}/a:b")), "{host}");
        }
        for host in ["localhost.test", "10.0.0.1:80", "[fd00::1]", "s3.test"] {
            assert!(!is_local(format!("https://{host}/localhost")), "{host}");
        }
    }
}
