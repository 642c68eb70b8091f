//! Turns TLS settings into a rustls configuration.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, InconsistentKeys};

use crate::certificate_verifier::{CertificateCheck, TrustedRoots, Verifier};
use crate::{Error, Result};

/// Certificates and keys are given as PEM text.
#[derive(Clone, Copy, Default)]
pub struct TlsSettings<'a> {
    pub check: CertificateCheck,
    /// The certificates to trust. Without them, the system's are trusted, and those that
    /// `SSL_CERT_FILE` or `SSL_CERT_DIR` names.
    pub roots: Option<&'a [u8]>,
    pub identity: Option<ClientIdentity<'a>>,
}

/// A client certificate and its private key, for mutual TLS.
#[derive(Clone, Copy)]
pub struct ClientIdentity<'a> {
    pub certificate: &'a [u8],
    pub key: &'a [u8],
}

impl TlsSettings<'_> {
    /// This is cheap: the system's certificates are not read until a handshake needs them.
    pub fn client_config(&self) -> Result<ClientConfig> {
        #[allow(deprecated, reason = "the post-quantum provider is a large C library to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let roots = self.roots.map(|pem| certificates(pem, "the CA certificate")).transpose()?;
        let algorithms = provider.signature_verification_algorithms;
        let verifier =
            Verifier { check: self.check, roots: roots.map(TrustedRoots::new), algorithms };
        let builder = ClientConfig::builder_with_provider(provider.clone());
        let builder = builder.with_safe_default_protocol_versions().map_err(Error::new)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(identity.load(&provider)?),
            None => builder.with_no_client_auth(),
        })
    }
}

impl ClientIdentity<'_> {
    fn load(&self, provider: &CryptoProvider) -> Result<Arc<SingleCertAndKey>> {
        let chain = certificates(self.certificate, "the client certificate")?;
        let key = PrivateKeyDer::from_pem_slice(self.key).ok();
        let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok());
        let unusable = "the client key is not an unencrypted RSA, ECDSA or Ed25519 key in PEM form";
        let pair = CertifiedKey::new(chain, key.ok_or_else(|| Error::new(unusable))?);
        // Only a clear mismatch is refused. rustls cannot parse some certificates that servers
        // accept, such as those of X.509 version 1.
        match pair.keys_match() {
            Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
                Err(Error::new("the client key does not belong to the client certificate"))
            }
            _ => Ok(Arc::new(pair.into())),
        }
    }
}

/// `what` names the PEM text in the error. As in Go, a damaged certificate among others is skipped.
fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_reader_iter(pem).flatten().collect();
    let found = Some(found).filter(|it| !it.is_empty());
    found.ok_or_else(|| Error::new(format!("{what} is not in PEM form")))
}
