//! Verifies a server's certificate.
//!
//! This replaces the verifier in rustls, which refuses servers that OpenTofu accepts. Go lets a
//! server present a self-signed CA certificate that is itself trusted, and that is the kind which
//! `openssl req -x509` makes. Backends can also be told to skip the check of the host's name, or
//! all checks. Chains, names and signatures are still verified by rustls's own functions.

use std::sync::LazyLock;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::system_roots;

static SYSTEM_ROOTS: LazyLock<TrustedRoots> =
    LazyLock::new(|| TrustedRoots::new(system_roots::load()));

/// How much of a server's certificate is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CertificateCheck {
    Nothing,
    Issuer,
    #[default]
    IssuerAndName,
}

impl CertificateCheck {
    /// Checks everything, unless the user has asked to skip verification.
    pub fn unless_skipped(is_skipped: bool) -> Self {
        if is_skipped { Self::Nothing } else { Self::IssuerAndName }
    }
}

#[derive(Debug)]
pub(crate) struct Verifier {
    pub(crate) check: CertificateCheck,
    /// `None` stands for the system's.
    pub(crate) roots: Option<TrustedRoots>,
    pub(crate) algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(crate) struct TrustedRoots {
    certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
}

impl TrustedRoots {
    pub(crate) fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().cloned());
        Self { certificates, store }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check == CertificateCheck::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let roots = self.roots.as_ref().unwrap_or_else(|| &SYSTEM_ROOTS);
        if roots.certificates.is_empty() {
            return Err(Error::General(
                "no trusted certificates were found; see SSL_CERT_FILE".into(),
            ));
        }
        let (parsed, all) = (ParsedCertificate::try_from(leaf)?, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(&parsed, &roots.store, chain, now, all) {
            // webpki checks the dates before it raises this error, so an expired certificate is
            // still refused.
            Err(error) if is_webpki_error(&error, "CaUsedAsEndEntity") => {
                if !roots.certificates.iter().any(|it| it[..] == leaf[..]) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
            }
            outcome => outcome?,
        }
        if self.check == CertificateCheck::IssuerAndName {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signed, &self.algorithms)
            .or_else(|it| self.excuse(it))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signed, &self.algorithms)
            .or_else(|it| self.excuse(it))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// Older releases of `openssl x509 -req` make X.509 version 1 certificates, whose keys rustls
    /// cannot read. That is no reason to fail when the user has turned all checks off.
    fn excuse(&self, error: Error) -> Result<HandshakeSignatureValid, Error> {
        let is_excused = self.check == CertificateCheck::Nothing
            && is_webpki_error(&error, "UnsupportedCertVersion");
        is_excused.then(HandshakeSignatureValid::assertion).ok_or(error)
    }
}

/// rustls has no variant for some of webpki's errors, so they are recognised by name.
fn is_webpki_error(error: &Error, name: &str) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(other))
        if other.to_string().contains(name))
}
