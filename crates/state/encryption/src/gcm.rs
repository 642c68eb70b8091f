//! AES-GCM in OpenTofu's layout: a random nonce, then the ciphertext, then the tag.

use aes_gcm::AesGcm;
use aes_gcm::aead::consts::U12;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::aes::{Aes128, Aes192, Aes256};
use ring::rand::{SecureRandom, SystemRandom};
use trueup_diagnostic::Diagnostic;

const NONCE_BYTES: usize = 12;

enum Direction {
    Seal,
    Open,
}

pub(crate) fn seal(key: &[u8], aad: &[u8], plain: &[u8]) -> Result<Vec<u8>, Diagnostic> {
    let nonce = random(NONCE_BYTES)?;
    let sealed =
        run(Direction::Seal, key, &nonce, Payload { msg: plain, aad }).ok_or_else(|| {
            let detail = format!("AES-GCM cannot use a key of {} bytes.", key.len());
            Diagnostic::error("Failed to encrypt", detail)
        })?;
    Ok([nonce, sealed].concat())
}

/// Returns `None` if the key or `aad` is wrong, or the data has been changed.
pub(crate) fn open(key: &[u8], aad: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
    let (nonce, msg) = sealed.split_at_checked(NONCE_BYTES)?;
    run(Direction::Open, key, nonce, Payload { msg, aad })
}

pub(crate) fn random(length: usize) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = vec![0; length];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled
        .map_err(|_| Diagnostic::error("Failed to encrypt", "The system gave no random bytes."))?;
    Ok(bytes)
}

fn run(direction: Direction, key: &[u8], nonce: &[u8], payload: Payload) -> Option<Vec<u8>> {
    let sized = match key.len() {
        16 => run_with::<AesGcm<Aes128, U12>>,
        24 => run_with::<AesGcm<Aes192, U12>>,
        _ => run_with::<AesGcm<Aes256, U12>>,
    };
    sized(direction, key, nonce, payload)
}

fn run_with<C: Aead + KeyInit>(
    direction: Direction,
    key: &[u8],
    nonce: &[u8],
    payload: Payload,
) -> Option<Vec<u8>> {
    let cipher = C::new_from_slice(key).ok()?;
    match direction {
        Direction::Seal => cipher.encrypt(nonce.into(), payload).ok(),
        Direction::Open => cipher.decrypt(nonce.into(), payload).ok(),
    }
}
