//! Reads a private key and its certificate.

use std::sync::Arc;

use russh::keys::{self, Certificate, PrivateKey};

use crate::{Error, Result};

pub(crate) struct UserKey {
    pub key: Arc<PrivateKey>,
    pub certificate: Option<Certificate>,
}

impl UserKey {
    pub(crate) fn parse(key: &str, certificate: Option<&str>) -> Result<Self> {
        let key = parse(key)?;
        let certificate = certificate.map(|it| Certificate::from_openssh(it.trim())).transpose();
        let certificate = certificate.map_err(|_| {
            Error::new("the certificate is not an OpenSSH certificate")
                .hint("Give the contents of the -cert.pub file that `ssh-keygen -s` wrote.")
        })?;
        if certificate.as_ref().is_some_and(|it| it.public_key() != key.public_key().key_data()) {
            return Err(Error::new("the certificate is not for this private key")
                .hint("Give the private key whose public key was signed."));
        }
        Ok(Self { key: Arc::new(key), certificate })
    }
}

/// The parser's own message is left out of an error, since it may describe a part of the key.
pub(crate) fn parse(text: &str) -> Result<PrivateKey> {
    let encrypted = || {
        Error::new("the private key is protected by a passphrase")
            .hint("Add the key to ssh-agent and leave it out of the connection, or decrypt it.")
    };
    if text.contains("Proc-Type: 4,ENCRYPTED") || text.contains("BEGIN ENCRYPTED PRIVATE KEY") {
        return Err(encrypted());
    }
    let dsa =
        || Error::new("trueup does not support DSA keys").hint("Use an Ed25519, ECDSA or RSA key.");
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    match keys::decode_secret_key(&lines.join("\n"), None) {
        Ok(key) if key.algorithm().is_dsa() => Err(dsa()),
        Ok(key) => Ok(key),
        Err(keys::Error::KeyIsEncrypted) => Err(encrypted()),
        Err(_) if text.contains("BEGIN DSA PRIVATE KEY") => Err(dsa()),
        Err(_) => Err(Error::new("the private key cannot be read")
            .hint("Give the contents of the private key's file, not its path, as file() does.")),
    }
}
