//! Which proxy serves an address, by the rules that Go's programs follow.

use crate::{Settings, Url};

pub const PROXY_VARIABLES: [&str; 6] =
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"];

pub(crate) fn proxy_for<'a>(settings: &'a Settings, url: &Url) -> Option<&'a str> {
    let either =
        |name: &str| settings.variable(name).or_else(|| settings.variable(&name.to_lowercase()));
    let mut exceptions = either("NO_PROXY").unwrap_or_default().split(',');
    if url.is_loopback() || exceptions.any(|it| covers(&it.trim().to_lowercase(), url)) {
        return None;
    }
    either(if url.is_secure() { "HTTPS_PROXY" } else { "HTTP_PROXY" })
}

fn covers(exception: &str, url: &Url) -> bool {
    let domain = exception.trim_start_matches('*');
    let below = format!(".{}", domain.trim_start_matches('.'));
    let matches = |name: &str| name == domain || (!domain.is_empty() && name.ends_with(&below));
    exception == "*"
        || matches(url.host())
        || matches(&url.authority)
        || is_in_range(exception, url.host()) == Some(true)
}

fn is_in_range(range: &str, host: &str) -> Option<bool> {
    let bits = |text: &str| text.parse::<std::net::Ipv4Addr>().ok().map(u32::from);
    let (network, length) = range.split_once('/')?;
    Some((bits(network)? ^ bits(host)?).leading_zeros() >= length.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_has_its_proxy_and_exceptions_have_none() {
        let variables = [
            ("https_proxy", "secure"),
            ("HTTP_PROXY", "plain"),
            ("NO_PROXY", "a.test, .b.test,c.test:8443,10.0.0.0/8,"),
        ];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        let settings = Settings { variables, ..Settings::default() };
        let proxy = |url: &str| proxy_for(&settings, &Url::parse(url).unwrap());
        assert_eq!(proxy("http://x.test"), Some("plain"));
        for host in ["xa.test", "b.test", "c.test", "11.0.0.1"] {
            assert_eq!(proxy(&format!("https://{host}")), Some("secure"), "{host}");
        }
        for host in ["a.test", "x.a.test:1", "x.b.test", "c.test:8443", "10.1.2.3", "[::1]"] {
            assert_eq!(proxy(&format!("https://{host}")), None, "{host}");
        }
    }
}
