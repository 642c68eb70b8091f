//! Which servers are believed, and what is shown to them. Without roots of its own, it trusts what
//! the system trusts, or what `SSL_CERT_FILE` and `SSL_CERT_DIR` name.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore,
    SignatureScheme,
};

use crate::Error;

/// The settings of TLS. Certificates and keys are PEM.
#[derive(Clone, Copy, Default)]
pub struct Trust<'a> {
    pub check: Check,
    /// They replace the system's.
    pub roots: Option<&'a [u8]>,
    pub identity: Option<Identity<'a>>,
}

/// How much of a server's certificate is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Check {
    Nothing,
    Issuer,
    #[default]
    IssuerAndName,
}

#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub certificate: &'a [u8],
    pub key: &'a [u8],
}

impl Trust<'_> {
    pub fn configure(&self) -> Result<ClientConfig, Error> {
        #[allow(deprecated, reason = "the post-quantum provider is a large C library to build")]
        let provider = Arc::new(crypto::ring::default_provider());
        let (trusted, mut roots) = (self.trusted()?, RootCertStore::empty());
        roots.add_parsable_certificates(trusted.iter().cloned());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { check: self.check, roots, trusted, algorithms };
        let builder = ClientConfig::builder_with_provider(provider.clone());
        let builder = builder.with_safe_default_protocol_versions().map_err(Error::new)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(identity.load(&provider)?),
            None => builder.with_no_client_auth(),
        })
    }

    fn trusted(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        match self.roots {
            Some(pem) => certificates(pem, "the CA certificate"),
            None if self.check == Check::Nothing => Ok(Vec::new()),
            None => Some(rustls_native_certs::load_native_certs().certs)
                .filter(|found| !found.is_empty())
                .ok_or_else(|| Error::new("no trusted certificates were found; see SSL_CERT_FILE")),
        }
    }
}

impl Identity<'_> {
    fn load(&self, provider: &CryptoProvider) -> Result<Arc<SingleCertAndKey>, Error> {
        let chain = certificates(self.certificate, "the client certificate")?;
        let key = PrivateKeyDer::from_pem_slice(self.key).ok();
        let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok());
        let unusable = "the client key is not an unencrypted RSA, ECDSA or Ed25519 key in PEM form";
        let pair = CertifiedKey::new(chain, key.ok_or_else(|| Error::new(unusable))?);
        // A certificate that cannot be read here, such as one of version 1, is the server's to judge.
        match pair.keys_match() {
            Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
                Err(Error::new("the client key does not belong to the client certificate"))
            }
            _ => Ok(Arc::new(pair.into())),
        }
    }
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    let found = found.filter(|it| !it.is_empty());
    found.ok_or_else(|| Error::new(format!("{what} is not in PEM form")))
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    roots: RootCertStore,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Older `openssl x509 -req` makes certificates of version 1, whose keys rustls cannot read.
    /// That is no reason to fail where the user has asked for no check.
    fn unless_unchecked(
        &self,
        verdict: Result<HandshakeSignatureValid, rustls::Error>,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match verdict {
            Err(error) if self.check == Check::Nothing && is(&error, "UnsupportedCertVersion") => {
                Ok(HandshakeSignatureValid::assertion())
            }
            verdict => verdict,
        }
    }
}

/// rustls gives some of webpki's errors no variant of their own.
fn is(error: &rustls::Error, name: &str) -> bool {
    matches!(error, rustls::Error::InvalidCertificate(CertificateError::Other(other))
        if other.to_string().contains(name))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.check == Check::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let (parsed, all) = (ParsedCertificate::try_from(leaf)?, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, all) {
            // A server may present a trusted certificate itself. Go allows that, and it is what
            // `openssl req -x509` makes. Dates are checked before a certificate's role.
            Err(error) if is(&error, "CaUsedAsEndEntity") => {
                if !self.trusted.iter().any(|it| it[..] == leaf[..]) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
            }
            verdict => verdict?,
        }
        if self.check == Check::IssuerAndName {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let verdict = crypto::verify_tls12_signature(message, leaf, signed, &self.algorithms);
        self.unless_unchecked(verdict)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let verdict = crypto::verify_tls13_signature(message, leaf, signed, &self.algorithms);
        self.unless_unchecked(verdict)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
