//! Decides whether a server is the expected one.

use std::borrow::Cow;

use russh::Preferred;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use crate::{Error, Result};

/// A key that the server must hold, or that must have signed its certificate.
#[derive(Clone)]
pub(crate) struct HostKey {
    key: PublicKey,
    /// The name that a certificate must be valid for.
    host: String,
}

impl HostKey {
    pub(crate) fn parse(text: &str, host: &str) -> Result<Self> {
        let words: Vec<&str> = text.split_whitespace().take(2).collect();
        let key = PublicKey::from_openssh(&words.join(" ")).map_err(|_| {
            Error::new("the host key cannot be read")
                .hint("Give it as in a .pub file, such as \"ssh-ed25519 AAAA...\", without a host.")
        })?;
        Ok(Self { key, host: host.into() })
    }

    /// The server's key algorithms with this key's own first, since a server may have several keys.
    pub(crate) fn algorithms(&self) -> Cow<'static, [Algorithm]> {
        let own = self.key.algorithm();
        let mut all = Preferred::DEFAULT.key.into_owned();
        all.sort_by_key(|it| *it != own && !(it.clone().is_rsa() && own.clone().is_rsa()));
        all.into()
    }

    /// The server has already proved that it holds the private half of `presented`.
    pub(crate) fn verify(&self, presented: &PublicKeyOrCertificate) -> Result<()> {
        let key = presented.public_key();
        let reason = match presented.certificate() {
            _ if key.key_data() == self.key.key_data() => return Ok(()),
            Some(it) if it.signature_key() == self.key.key_data() => match self.flaw(it) {
                Some(flaw) => format!("the server's certificate {flaw}"),
                None => return Ok(()),
            },
            _ => {
                let fingerprint = key.fingerprint(HashAlg::Sha256);
                format!("host key mismatch: the server has {} {fingerprint}", key.algorithm())
            }
        };
        Err(Error::new(reason).hint("Check that this is the right server, and then the host key."))
    }

    fn flaw(&self, certificate: &Certificate) -> Option<&'static str> {
        let names = certificate.valid_principals();
        if !certificate.cert_type().is_host() {
            Some("is not a host certificate")
        } else if certificate.validate([&self.key.fingerprint(HashAlg::Sha256)]).is_err() {
            Some("has expired, is not valid yet, or has a wrong signature")
        } else if !names.is_empty() && !names.iter().any(|it| it.eq_ignore_ascii_case(&self.host)) {
            Some("is for another host name")
        } else if !certificate.critical_options().is_empty() {
            Some("has an unknown critical option")
        } else {
            None
        }
    }
}
