//! Checks a detached OpenPGP signature.
//!
//! The registry's response says which keys may sign, and carries those keys. A key's
//! self-signatures therefore prove nothing more, and are read only for revocation and expiry.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::ser::Serialize;
use pgp::types::{ExpirationDuration, KeyDetails, PublicParams, Timestamp, VerifyingKey};

use crate::curves::{WithMoreCurves, unsupported_curve};

/// The size of a 1024-bit modulus, which is the smallest that OpenTofu accepts.
const LEAST_RSA_BYTES: usize = 128;
/// How many keys are read from one armored text.
const MAX_KEYS: usize = 100;

/// The key that made a signature.
#[derive(Debug)]
pub(crate) struct Signer {
    /// The id of the primary key, in hexadecimal.
    pub(crate) id: String,
    /// When the key or the signature expires, in seconds since 1970.
    pub(crate) expires: Option<u64>,
}

/// If several keys match, this returns the one that expires last, since a registry may list a key
/// both before and after its renewal. The error is a phrase.
pub(crate) fn verify(
    document: &[u8],
    signature: &[u8],
    armored: &[&str],
) -> Result<Signer, String> {
    let signatures = DetachedSignature::from_bytes_many(signature).into_iter().flatten();
    let signatures: Vec<_> = signatures.map_while(Result::ok).map(|it| it.signature).collect();
    let first = signatures.first().ok_or("its signature is not a binary OpenPGP signature")?;
    let unsigned = || "its checksums are not signed by any key that the registry names".into();
    let mut why = weakness(first).unwrap_or_else(unsigned);
    let mut signers = Vec::new();
    for key in armored.iter().flat_map(|text| keys_in(text)) {
        for signature in signatures.iter().filter(|it| weakness(it).is_none()) {
            match signer(&key, signature, document) {
                Some(Ok(signer)) => signers.push(signer),
                Some(Err(objection)) => why = objection,
                None => {}
            }
        }
    }
    signers.into_iter().max_by_key(|it| it.expires.unwrap_or(u64::MAX)).ok_or(why)
}

fn weakness(signature: &Signature) -> Option<String> {
    match signature.config()?.hash_alg {
        hash @ (HashAlgorithm::Md5 | HashAlgorithm::Ripemd160) => {
            Some(format!("trueup does not support signatures with the hash {hash}"))
        }
        _ => None,
    }
}

/// Parses armored keys leniently. A key that was pasted into a registry's settings may be indented,
/// or lack the blank line after its header. A key that cannot be read does not hide the next.
fn keys_in(text: &str) -> Vec<SignedPublicKey> {
    // OpenTofu ignores the armor's checksum, as RFC 9580 asks.
    let is_checksum = |line: &str| line.starts_with('=') && line.len() == "=AAAA".len();
    let lines = text.lines().map(str::trim).skip_while(|it| !it.starts_with("-----BEGIN PGP"));
    let lines: Vec<_> =
        lines.filter(|it| !it.is_empty() && !it.contains(':') && !is_checksum(it)).collect();
    let tidy = lines.join("\n").replacen('\n', "\n\n", 1) + "\n";
    let keys = SignedPublicKey::from_string_many(&tidy).into_iter().flat_map(|it| it.0);
    keys.take(MAX_KEYS).flatten().collect()
}

/// Returns `None` if neither the key nor one of its subkeys made the signature.
fn signer(
    key: &SignedPublicKey,
    signature: &Signature,
    document: &[u8],
) -> Option<Result<Signer, String>> {
    let primary = &key.primary_key;
    let id = hex::encode_upper(primary.legacy_key_id());
    let subkey = key.public_subkeys.iter().find(|it| has_signed(&it.key, signature, document));
    let material = match subkey {
        Some(subkey) => subkey.key.public_params(),
        None if has_signed(primary, signature, document) => primary.public_params(),
        None => return unsupported(key, signature).map(Err),
    };
    let mut bindings = subkey.iter().flat_map(|it| &it.signatures);
    if !key.details.revocation_signatures.is_empty()
        || bindings.any(|it| it.typ() == Some(SignatureType::SubkeyRevocation))
    {
        return Some(Err(format!("its signing key {id} has been revoked")));
    }
    if matches!(material, PublicParams::RSA(_)) && material.write_len() < LEAST_RSA_BYTES {
        return Some(Err(format!("its signing key {id} has fewer than 1024 bits")));
    }
    let certificates = key.details.users.iter().flat_map(|it| &it.signatures);
    let certificates = certificates.chain(&key.details.direct_signatures);
    let ends = [
        end(primary.created_at(), lifetime(primary, certificates)),
        subkey.and_then(|it| end(it.key.created_at(), lifetime(primary, it.signatures.iter()))),
        signature.created().and_then(|made| end(made, signature.signature_expiration_time())),
    ];
    Some(Ok(Signer { id, expires: ends.into_iter().flatten().min() }))
}

fn has_signed(key: &impl VerifyingKey, signature: &Signature, document: &[u8]) -> bool {
    signature.verify(&WithMoreCurves(key), document).is_ok()
}

/// Names the curve of the key that `signature` claims to be from, if trueup lacks that curve.
fn unsupported(key: &SignedPublicKey, signature: &Signature) -> Option<String> {
    let subkeys = key.public_subkeys.iter().map(|it| &it.key as &dyn KeyDetails);
    let mut all = subkeys.chain([&key.primary_key as &dyn KeyDetails]);
    let issuer = all.find(|it| signature.issuer_key_id().contains(&&it.legacy_key_id()))?;
    let curve = unsupported_curve(issuer.public_params())?;
    Some(format!("trueup does not support signatures on the curve {curve}"))
}

/// The key's lifetime according to its latest self-signature.
fn lifetime<'a>(
    owner: &impl KeyDetails,
    certificates: impl Iterator<Item = &'a Signature>,
) -> Option<ExpirationDuration> {
    let own = certificates.filter(|it| {
        it.typ() != Some(SignatureType::CertRevocation)
            && (it.issuer_key_id().contains(&&owner.legacy_key_id())
                || it.issuer_fingerprint().contains(&&owner.fingerprint()))
    });
    own.max_by_key(|it| it.created().map(Timestamp::as_secs))?.key_expiration_time()
}

fn end(start: Timestamp, lifetime: Option<ExpirationDuration>) -> Option<u64> {
    Some(u64::from(start.as_secs()) + u64::from(lifetime?.as_secs()?))
}
