//! Reads an unencrypted RSA key in PKCS #1, PKCS #8 or OpenSSH form.
//!
//! The `rsa` crate decodes the first two forms, and has no reader for OpenSSH's. The PEM wrapper is
//! removed by hand in order to accept what Go accepts: lines of any length, and text after the key.
//! The crate's own PEM reader refuses both.

use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::{BoxedUint, PrivateKey};

use crate::encodings::decode_base64;

pub(super) fn parse(pem: &str) -> Option<PrivateKey> {
    let (label, rest) = pem.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let body: String = rest.split_once("-----END ")?.0.split_whitespace().collect();
    let bytes = decode_base64(&body)?;
    match label {
        "RSA PRIVATE KEY" => PrivateKey::from_pkcs1_der(&bytes).ok(),
        "PRIVATE KEY" => PrivateKey::from_pkcs8_der(&bytes).ok(),
        "OPENSSH PRIVATE KEY" => open_ssh(&bytes),
        _ => None,
    }
}

fn open_ssh(bytes: &[u8]) -> Option<PrivateKey> {
    const KEY_COUNT_BYTES: usize = 4;
    const CHECK_BYTES: usize = 8;
    let ([cipher, _derivation, _options], rest) = fields(bytes.strip_prefix(b"openssh-key-v1\0")?)?;
    let ([_public, private], _) = fields(rest.get(KEY_COUNT_BYTES..)?)?;
    let ([kind, n, e, d, _inverse, p, q], _) = fields(private.get(CHECK_BYTES..)?)?;
    if cipher != b"none" || kind != b"ssh-rsa" {
        return None;
    }
    let [n, e, d, p, q] = [n, e, d, p, q]
        .map(|bytes| BoxedUint::from_be_slice_vartime(bytes.strip_prefix(&[0]).unwrap_or(bytes)));
    PrivateKey::from_components(n, e, d, vec![p, q]).ok()
}

/// Reads `N` length-prefixed fields, and returns them with the remaining bytes.
fn fields<const N: usize>(mut rest: &[u8]) -> Option<([&[u8]; N], &[u8])> {
    let mut fields = [&[][..]; N];
    for field in &mut fields {
        let (length, after) = rest.split_first_chunk()?;
        (*field, rest) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    }
    Some((fields, rest))
}
