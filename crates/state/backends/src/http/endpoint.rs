//! One of the backend's addresses, with the HTTP method to use on it.

use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use trueup_diagnostic::{Diagnostic, is_credential_name};
use trueup_http::Url;

use crate::Settings;

pub(super) struct Endpoint {
    pub(super) url: Url,
    pub(super) method: String,
    /// The address without its login, and with a short digest in place of its query. Either may
    /// hold a token, but the query may also be all that tells two states apart.
    pub(super) display_name: String,
}

/// The characters that are percent-encoded in a query before its digest is taken.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

impl Endpoint {
    /// `address` and `method` are the names of settings. Returns `None` if the address is not set.
    pub(super) fn read(
        settings: &Settings,
        address: &str,
        method: &str,
        default_method: &str,
    ) -> Result<Option<Self>, Diagnostic> {
        let Some(text) = settings.text(address) else { return Ok(None) };
        let url = Url::parse(text).map_err(|_| {
            let problem = settings.invalid(address, "must be an HTTP or HTTPS URL");
            problem.hint("Start it with https://, and percent-encode any login in it.")
        })?;
        let name = settings.text(method).unwrap_or(default_method);
        if !is_token(name) {
            return Err(settings.invalid(method, "must be an HTTP method, such as POST"));
        }
        Ok(Some(Self { display_name: display_name(text, &url), url, method: name.into() }))
    }

    /// The address without its login, and without the parameters that are named like credentials.
    /// A token in the path stays, since it cannot be told from the id of a state.
    pub(super) fn without_token(&self) -> String {
        let pairs = self.url.query().unwrap_or_default().split('&').filter(|it| !it.is_empty());
        let kept = pairs.filter(|it| !is_credential_name(it.split('=').next().unwrap_or_default()));
        format!("{}?{}", self.url, Vec::from_iter(kept).join("&"))
    }
}

/// The journal's file is named after this, so it must stay the same in every release. It therefore
/// follows `written`, and not the way in which [`Url`] respells IP addresses, ports and escapes.
fn display_name(written: &str, url: &Url) -> String {
    let (scheme, default_port) = if url.is_https() { ("https", ":443") } else { ("http", ":80") };
    let rest = written.split_once("://").map_or(written, |it| it.1);
    let rest = rest.split_once('#').map_or(rest, |it| it.0);
    let (rest, query) = rest.split_once('?').map_or((rest, None), |it| (it.0, Some(it.1)));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    // Only plain `.` and `..` segments are resolved, so escapes are hidden from the parser.
    let resolved = Url::parse(&format!("http://h{}", path.replace('%', "%25")));
    let path = resolved.map_or(path.into(), |it| it.to_string()["http://h".len()..].to_owned());
    let host = authority.rsplit_once('@').map_or(authority, |it| it.1);
    let host = host.strip_suffix(default_port).unwrap_or(host).to_lowercase();
    let digest = query.map(|it| Md5::digest(utf8_percent_encode(it, ESCAPED).to_string()));
    let query = digest.map(|it| format!(" (query {})", hex::encode(&it[..4]))).unwrap_or_default();
    format!("{scheme}://{host}{}{query}", path.replace("%25", "%"))
}

/// Whether the text is valid as the name of an HTTP method or header.
pub(super) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
}
