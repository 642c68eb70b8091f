//! The headers that choose the key with which Azure encrypts a blob.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};

use crate::authorization::Headers;
use crate::settings::invalid;
use crate::{Result, Settings};

const KEY: &str = "customer_provided_key";
const KEY_BYTES: usize = 32;

#[derive(Default)]
pub(crate) struct Encryption {
    pub(crate) for_reading: Headers,
    pub(crate) for_writing: Headers,
}

impl Encryption {
    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        // OpenTofu 1.12 documents ARM_ENCRYPTION_SCOPE, but reads this spelling.
        let scope = settings.text_or("encryption_scope", &["ARM_ENCYRPTION_SCOPE"]);
        match (settings.text(KEY), scope) {
            (Some(_), Some(_)) => Err(invalid(KEY, "cannot be set beside \"encryption_scope\"")),
            (Some(key), None) => {
                let bytes = BASE64_STANDARD.decode(&key).ok().filter(|it| it.len() == KEY_BYTES);
                let bytes = bytes.ok_or_else(|| invalid(KEY, "must be 32 bytes in base64"))?;
                let hash = BASE64_STANDARD.encode(digest(&SHA256, &bytes));
                let headers = Headers::from([
                    ("x-ms-encryption-algorithm".into(), "AES256".into()),
                    ("x-ms-encryption-key".into(), key),
                    ("x-ms-encryption-key-sha256".into(), hash),
                ]);
                Ok(Self { for_reading: headers.clone(), for_writing: headers })
            }
            (None, Some(scope)) => {
                let for_writing = [("x-ms-encryption-scope".into(), scope)].into();
                Ok(Self { for_writing, ..Self::default() })
            }
            (None, None) => Ok(Self::default()),
        }
    }
}
