//! Checks a detached OpenPGP signature. All arithmetic is `ring`'s.
//!
//! The registry says which keys may sign, in the answer that carries them. So a key's own
//! certificates prove nothing more, and are read only for what withdraws it.

mod packet;

use ring::digest;
use ring::signature::{self as schemes, RsaPublicKeyComponents, UnparsedPublicKey};

use packet::{PRIMARY_KEY, Reader, SIGNATURE, SUBKEY, Signature};

const CREATED: u8 = 2;
const SIGNATURE_LIFETIME: u8 = 3;
const KEY_LIFETIME: u8 = 9;

const RSA: u8 = 1;
const RSA_FOR_SIGNING: u8 = 3;
const ECDSA: u8 = 19;
const EDDSA: u8 = 22;
const ED25519: u8 = 27;

const SHA1: u8 = 2;
const SHA256: u8 = 8;
const SHA384: u8 = 9;
const SHA512: u8 = 10;

/// Who made a signature.
#[derive(Debug)]
pub(crate) struct Signer {
    /// Of the primary key, in hexadecimal.
    pub(crate) id: String,
    /// When the key or the signature ends, in seconds since 1970.
    pub(crate) expires: Option<usize>,
}

struct Key<'a> {
    body: &'a [u8],
    id: Vec<u8>,
    /// The place of its primary key, which may be its own.
    primary: usize,
    is_revoked: bool,
    /// When its latest self-signature was made, and the lifetime that this gives it.
    latest: (usize, Option<usize>),
}

/// The error is a phrase.
pub(crate) fn verify(
    document: &[u8],
    signature: &[u8],
    armored: &[&str],
) -> Result<Signer, String> {
    let packets = packet::packets(signature).unwrap_or_default();
    let bodies = packets.iter().filter(|(tag, _)| *tag == SIGNATURE);
    let signatures: Vec<_> = bodies.filter_map(|(_, body)| Signature::parse(body)).collect();
    let first = signatures.first().ok_or("its signature is not a binary OpenPGP 4 signature")?;
    let mut why = match (first.algorithm, first.hash) {
        (RSA | RSA_FOR_SIGNING | ECDSA | EDDSA | ED25519, SHA1 | SHA256..=SHA512) => {
            "its checksums are not signed by any of the RSA, Ed25519, P-256 or P-384 keys that \
             the registry names"
                .into()
        }
        (17, _) => "trueup does not support DSA signatures".into(),
        (key, hash) => format!("trueup does not support OpenPGP algorithm {key} with hash {hash}"),
    };
    for block in armored.iter().filter_map(|text| packet::dearmored(text)) {
        let keys = keys_in(&block).unwrap_or_default();
        for (key, signature) in keys.iter().flat_map(|it| signatures.iter().map(move |s| (it, s))) {
            let primary = &keys[key.primary];
            let id = hex::encode_upper(&primary.id);
            if key.has_signed(document, signature) != Some(true) {
                continue;
            } else if key.is_revoked || primary.is_revoked {
                why = format!("its signing key {id} has been revoked");
                continue;
            }
            let own = signature.seconds(CREATED).zip(signature.seconds(SIGNATURE_LIFETIME));
            let ends = [key.expires(), primary.expires(), own.map(|(made, life)| made + life)];
            return Ok(Signer { id, expires: ends.into_iter().flatten().min() });
        }
    }
    Err(why)
}

fn keys_in(block: &[u8]) -> Option<Vec<Key<'_>>> {
    let (mut keys, mut primary) = (Vec::<Key>::new(), 0);
    for (tag, body) in packet::packets(block)? {
        if tag == PRIMARY_KEY || tag == SUBKEY {
            primary = if tag == PRIMARY_KEY { keys.len() } else { primary };
            let framed =
                [&[0x99], &u16::try_from(body.len()).ok()?.to_be_bytes()[..], body].concat();
            let id =
                digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &framed).as_ref()[12..].into();
            keys.push(Key { body, id, primary, is_revoked: false, latest: (0, None) });
        } else if let Some(note) = Signature::parse(body).filter(|_| tag == SIGNATURE) {
            let is_own = note.names_issuer(&keys.get(primary)?.id);
            let (key, made) = (keys.last_mut()?, note.seconds(CREATED).unwrap_or_default());
            match note.kind {
                0x20 => keys[primary].is_revoked = true,
                0x28 => key.is_revoked = true,
                0x10..=0x13 | 0x18 if is_own && made >= key.latest.0 => {
                    key.latest = (made, note.seconds(KEY_LIFETIME));
                }
                _ => {}
            }
        }
    }
    Some(keys)
}

impl Key<'_> {
    fn expires(&self) -> Option<usize> {
        Some(Reader(self.body.get(1..)?).number(4)? + self.latest.1?)
    }

    /// `None` for what is malformed or unsupported.
    fn has_signed(&self, document: &[u8], signature: &Signature) -> Option<bool> {
        let (mut key, mut values) = (Reader(self.body), signature.values);
        let &[4, _, _, _, _, algorithm] = key.take(6)? else { return None };
        let message = message(document, signature)?;
        let by_ed25519 = |point: &[u8], value: &[u8]| {
            let hashed = digest::digest(strong_hash(signature.hash)?, &message);
            Some(UnparsedPublicKey::new(&schemes::ED25519, point).verify(hashed.as_ref(), value))
        };
        let verdict = match algorithm {
            _ if algorithm != signature.algorithm => return None,
            RSA | RSA_FOR_SIGNING => {
                let key = RsaPublicKeyComponents { n: key.integer()?, e: key.integer()? };
                let value = padded(values.integer()?, key.n.len())?;
                key.verify(rsa_scheme(signature.hash)?, &message, &value)
            }
            ECDSA => {
                let (scheme, width) = match (key.counted(1)?, signature.hash) {
                    (b"\x2a\x86\x48\xce\x3d\x03\x01\x07", SHA256) => {
                        (&schemes::ECDSA_P256_SHA256_FIXED, 32)
                    }
                    (b"\x2b\x81\x04\x00\x22", SHA384) => (&schemes::ECDSA_P384_SHA384_FIXED, 48),
                    _ => return None,
                };
                UnparsedPublicKey::new(scheme, key.integer()?)
                    .verify(&message, &pair(values, width)?)
            }
            EDDSA => {
                key.counted(1)?;
                by_ed25519(key.integer()?.strip_prefix(&[0x40])?, &pair(values, 32)?)?
            }
            ED25519 => by_ed25519(key.take(32)?, values.take(64)?)?,
            _ => return None,
        };
        Some(verdict.is_ok())
    }
}

/// What is hashed: the document, then the signature's own fields.
fn message(document: &[u8], signature: &Signature) -> Option<Vec<u8>> {
    let document = match signature.kind {
        0 => document.to_vec(),
        1 => str::from_utf8(document).ok()?.replace("\r\n", "\n").replace('\n', "\r\n").into(),
        _ => return None,
    };
    let length = u32::try_from(signature.signed.len()).ok()?.to_be_bytes();
    Some([&document, signature.signed, &[4, 0xff], &length].concat())
}

fn strong_hash(hash: u8) -> Option<&'static digest::Algorithm> {
    match hash {
        SHA256 => Some(&digest::SHA256),
        SHA384 => Some(&digest::SHA384),
        SHA512 => Some(&digest::SHA512),
        _ => None,
    }
}

fn rsa_scheme(hash: u8) -> Option<&'static schemes::RsaParameters> {
    match hash {
        SHA1 => Some(&schemes::RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY),
        SHA256 => Some(&schemes::RSA_PKCS1_2048_8192_SHA256),
        SHA384 => Some(&schemes::RSA_PKCS1_2048_8192_SHA384),
        SHA512 => Some(&schemes::RSA_PKCS1_2048_8192_SHA512),
        _ => None,
    }
}

fn pair(mut values: Reader, width: usize) -> Option<Vec<u8>> {
    Some([padded(values.integer()?, width)?, padded(values.integer()?, width)?].concat())
}

/// OpenPGP drops a number's leading zeros.
fn padded(number: &[u8], width: usize) -> Option<Vec<u8>> {
    Some([&vec![0; width.checked_sub(number.len())?], number].concat())
}
