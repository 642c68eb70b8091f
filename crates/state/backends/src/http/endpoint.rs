//! One of the backend's addresses, with the HTTP method to use on it.

use trueup_diagnostic::Diagnostic;
use trueup_http::Url;

use crate::Settings;

pub(super) struct Endpoint {
    pub(super) url: Url,
    pub(super) method: String,
}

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
        Ok(Some(Self { url, method: name.into() }))
    }
}

/// Whether the text is valid as the name of an HTTP method or header.
pub(super) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
}
