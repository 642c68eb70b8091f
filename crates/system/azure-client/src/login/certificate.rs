//! Signs a service principal's assertions with the key in a PKCS #12 file. The certificate login of
//! `azure_identity` needs OpenSSL.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use p12_keystore::KeyStore;
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PSS_SHA256, RsaKeyPair};
use serde_json::json;

use crate::settings::{invalid, read_file};
use crate::{Error, Result, Settings};

const INLINE: &str = "client_certificate";
const LIFETIME_SECONDS: u64 = 600;

pub(super) struct Certificate {
    key: RsaKeyPair,
    thumbprint: String,
}

/// Returns `None` if no certificate is set.
pub(super) fn read(settings: &Settings) -> Result<Option<Certificate>> {
    let decode = |text: String| BASE64_STANDARD.decode(String::from_iter(text.split_whitespace()));
    let inline = settings.text(INLINE).map(decode).transpose();
    let inline = inline.map_err(|_| invalid(INLINE, "is not in base64"))?;
    let stored = settings.text("client_certificate_path").map(|it| read_file(&it)).transpose()?;
    if inline.is_some() && stored.is_some() && inline != stored {
        return Err(invalid(INLINE, "differs from the content of \"client_certificate_path\""));
    }
    let Some(bytes) = inline.or(stored) else { return Ok(None) };
    let password = settings.text("client_certificate_password").unwrap_or_default();
    Certificate::open(&bytes, &password).map(Some)
}

impl Certificate {
    fn open(bytes: &[u8], password: &str) -> Result<Self> {
        let unusable = |why: &str| Error::login(format!("The client certificate {why}."));
        let store = KeyStore::from_pkcs12(bytes, password).map_err(|error| match error {
            p12_keystore::error::Error::MacError(_) => {
                unusable("does not open with \"client_certificate_password\"")
            }
            other => unusable(&format!("is not a PKCS #12 (PFX) file that can be read: {other}")),
        })?;
        let pair =
            store.private_key_chain().and_then(|(_, it)| Some((it.key(), it.chain().first()?)));
        let (key, own) = pair.ok_or_else(|| unusable("has no private key with its certificate"))?;
        let key = RsaKeyPair::from_pkcs8(key);
        let key = key.map_err(|_| unusable("must have an RSA key of 2048 to 4096 bits"))?;
        Ok(Self { thumbprint: BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, own.as_der())), key })
    }

    /// A signed JSON Web Token. `audience` is the address that it will be sent to.
    pub(super) fn assertion(&self, client: &str, audience: &str) -> Result<String> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let header = json!({"alg": "PS256", "typ": "JWT", "x5t#S256": self.thumbprint});
        let claims = json!({
            "aud": audience,
            "iss": client,
            "sub": client,
            "jti": uuid::Uuid::new_v4().to_string(),
            "nbf": now,
            "exp": now + LIFETIME_SECONDS,
        });
        let signed = [header, claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()));
        let signed = signed.join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(&RSA_PSS_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| Error::login("The client certificate's key cannot sign."))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}
