//! An address, with the method that is used on it.

use trueup_diagnostic::Diagnostic;
use trueup_http::Url;

use crate::Settings;

pub(super) struct Endpoint {
    pub(super) url: Url,
    pub(super) method: String,
}

impl Endpoint {
    /// `address` and `method` name settings. `None` if there is no address.
    pub(super) fn read(
        settings: &Settings,
        address: &str,
        method: &str,
        usual_method: &str,
    ) -> Result<Option<Self>, Diagnostic> {
        let Some(text) = settings.text(address) else { return Ok(None) };
        let url = Url::parse(text).map_err(|_| {
            let problem = settings.invalid(address, "must be an HTTP or HTTPS URL");
            problem.hint("Start it with https://, and percent-encode any login in it.")
        })?;
        let name = settings.text(method).unwrap_or(usual_method);
        if !is_token(name) {
            return Err(settings.invalid(method, "must be an HTTP method, such as POST"));
        }
        Ok(Some(Self { url, method: name.into() }))
    }
}

/// Whether it may name a method or a header.
pub(super) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
}
