//! The three ways in which a request to Blob Storage proves who sends it.

use std::collections::BTreeMap;

use azure_core::credentials::Secret;
use azure_core::hmac::hmac_sha256;

use crate::login::Tokens;
use crate::settings::invalid;
use crate::{Error, Result};

/// The standard headers that a signature covers, in its order.
const SIGNED_HEADERS: [&str; 11] = [
    "content-encoding",
    "content-language",
    "content-length",
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
];

/// Header names are in lower case.
pub(crate) type Headers = BTreeMap<String, String>;

pub(crate) enum Authorization {
    SharedKey {
        account: String,
        key: Secret,
    },
    /// A shared access signature (SAS), which is a part of the query.
    Signature(String),
    Bearer(Box<Tokens>),
}

/// What a signature covers of a request.
pub(crate) struct Unsigned<'a> {
    pub(crate) method: &'a str,
    /// Percent-encoded, as it is sent.
    pub(crate) path: &'a str,
    /// Not percent-encoded.
    pub(crate) query: &'a [(&'a str, &'a str)],
    pub(crate) headers: &'a Headers,
}

impl Authorization {
    pub(crate) fn shared_key(account: &str, key: &str) -> Result<Self> {
        let key = Secret::new(key.trim().to_owned());
        hmac_sha256("", &key).map_err(|_| unusable_key())?;
        Ok(Self::SharedKey { account: account.into(), key })
    }

    /// The portal and the `azurerm` provider give a SAS with a question mark before it.
    pub(crate) fn signature(token: &str) -> Self {
        Self::Signature(token.trim().trim_start_matches('?').into())
    }

    /// What must be added to the query.
    pub(crate) fn query(&self) -> Option<&str> {
        if let Self::Signature(token) = self { Some(token) } else { None }
    }

    /// The value of the `Authorization` header. This call blocks while a token is renewed.
    pub(crate) fn header(&self, request: &Unsigned) -> Result<Option<String>> {
        Ok(match self {
            Self::SharedKey { account, key } => {
                let signature = hmac_sha256(&request.text_to_sign(account), key);
                Some(format!("SharedKey {account}:{}", signature.map_err(|_| unusable_key())?))
            }
            Self::Signature(_) => None,
            Self::Bearer(tokens) => Some(format!("Bearer {}", tokens.current()?)),
        })
    }
}

fn unusable_key() -> Error {
    invalid("access_key", "is not in base64").hint("Copy one of the storage account's keys whole.")
}

impl Unsigned<'_> {
    fn text_to_sign(&self, account: &str) -> String {
        let mut lines = vec![self.method.to_owned()];
        lines.extend(SIGNED_HEADERS.map(|name| match self.headers.get(name) {
            Some(value) if (name, &**value) != ("content-length", "0") => value.clone(),
            _ => String::new(),
        }));
        let mut own = Vec::from_iter(self.headers.iter().filter(|it| it.0.starts_with("x-ms-")));
        // The service sorts as .NET does: it skips hyphens, and puts an underscore before digits.
        own.sort_by_cached_key(|(name, _)| name.replace('-', "").replace('_', "!"));
        lines.extend(own.iter().map(|(name, value)| format!("{name}:{value}")));
        lines.push(format!("/{account}{}", self.path));
        let query = BTreeMap::from_iter(self.query.iter().copied());
        lines.extend(query.iter().map(|(name, value)| format!("{name}:{value}")));
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signed_text_has_the_services_order_and_no_zero_length() {
        let headers = [
            ("content-length", "0"),
            ("if-match", "\"7\""),
            ("x-ms-meta-a1", "digit"),
            ("x-ms-meta-a_", "underscore"),
            ("x-ms-date", "today"),
        ];
        let headers = &headers.map(|(name, value)| (name.into(), value.into())).into();
        let query = &[("restype", "container"), ("comp", "a b")];
        assert_eq!(
            Unsigned { method: "PUT", path: "/c/a%2Fb", query, headers }.text_to_sign("me"),
            "PUT\n\n\n\n\n\n\n\n\"7\"\n\n\n\nx-ms-date:today\nx-ms-meta-a_:underscore\n\
             x-ms-meta-a1:digit\n/me/c/a%2Fb\ncomp:a b\nrestype:container"
        );
    }
}
