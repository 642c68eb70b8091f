//! One of the backend's addresses, with the HTTP method to use on it.

use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use trueup_diagnostic::Diagnostic;
use trueup_http::Url;

use crate::Settings;

pub(super) struct Endpoint {
    pub(super) url: Url,
    pub(super) method: String,
    /// A short digest of the address's query, which may hold a token and must not be shown.
    pub(super) query_digest: Option<String>,
}

/// The characters that are percent-encoded in a query before its digest is taken. The digest is
/// part of the name of the journal's file, so it must not depend on how [`Url`] spells a query.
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
        let query = text.split('#').next().and_then(|it| it.split_once('?'));
        let query = query.map(|(_, query)| utf8_percent_encode(query, ESCAPED).to_string());
        let query_digest = query.map(|query| hex::encode(&Md5::digest(query)[..4]));
        Ok(Some(Self { url, method: name.into(), query_digest }))
    }
}

/// Whether the text is valid as the name of an HTTP method or header.
pub(super) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
}
