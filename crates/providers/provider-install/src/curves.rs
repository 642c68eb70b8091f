//! ECDSA signatures that OpenTofu accepts, and that the `pgp` crate cannot check by itself.
//!
//! That crate lacks the Brainpool curves. On secp256k1 it applies Bitcoin's rule that `s` must be
//! low, which half of GnuPG's signatures break. It still hashes the document here, and only the last
//! step is replaced.

use bp256::BrainpoolP256r1;
use bp384::BrainpoolP384r1;
use ecdsa::elliptic_curve::sec1::{FromSec1Point, ModulusSize, ToSec1Point};
use ecdsa::elliptic_curve::{AffinePoint, CurveArithmetic, FieldBytesSize};
use ecdsa::signature::hazmat::PrehashVerifier;
use ecdsa::{EcdsaCurve, Signature};
use pgp::crypto::ecc_curve::ECCCurve;
use pgp::crypto::hash::HashAlgorithm;
use pgp::crypto::public_key::PublicKeyAlgorithm;
use pgp::types::{
    EcdsaPublicParams, Fingerprint, KeyDetails, KeyId, KeyVersion, Mpi, PublicParams,
    SignatureBytes, Timestamp, VerifyingKey,
};

/// A key that verifies signatures on these curves too.
#[derive(Debug)]
pub(crate) struct WithMoreCurves<'a, K>(pub(crate) &'a K);

/// The curve of a key whose signatures cannot be checked even here.
pub(crate) fn unsupported_curve(key: &PublicParams) -> Option<&ECCCurve> {
    let PublicParams::ECDSA(EcdsaPublicParams::Unsupported { curve, .. }) = key else {
        return None;
    };
    (!matches!(curve, ECCCurve::BrainpoolP256r1 | ECCCurve::BrainpoolP384r1)).then_some(curve)
}

impl<K: VerifyingKey> VerifyingKey for WithMoreCurves<'_, K> {
    fn verify(
        &self,
        hash: HashAlgorithm,
        digest: &[u8],
        signature: &SignatureBytes,
    ) -> pgp::errors::Result<()> {
        let is_valid = match self.public_params() {
            PublicParams::ECDSA(EcdsaPublicParams::Unsupported { curve, opaque }) => match curve {
                ECCCurve::BrainpoolP256r1 => {
                    check::<BrainpoolP256r1>(opaque, digest, signature, 32)
                }
                ECCCurve::BrainpoolP384r1 => {
                    check::<BrainpoolP384r1>(opaque, digest, signature, 48)
                }
                _ => None,
            },
            PublicParams::ECDSA(EcdsaPublicParams::Secp256k1 { .. }) => {
                let low = with_low_s(signature);
                return self.0.verify(hash, digest, low.as_ref().unwrap_or(signature));
            }
            _ => None,
        };
        // The key's own check serves every other algorithm, and refuses these curves.
        is_valid.map_or_else(|| self.0.verify(hash, digest, signature), Ok)
    }
}

/// `key` is a point in OpenPGP's encoding, and `size` is the length of a scalar in bytes. Returns
/// `None` unless the signature is valid.
fn check<C>(key: &[u8], digest: &[u8], signature: &SignatureBytes, size: usize) -> Option<()>
where
    C: EcdsaCurve + CurveArithmetic,
    AffinePoint<C>: FromSec1Point<C> + ToSec1Point<C>,
    FieldBytesSize<C>: ModulusSize,
{
    let point = Mpi::try_from_reader(key).ok()?;
    let key = ecdsa::VerifyingKey::<C>::from_sec1_bytes(point.as_ref()).ok()?;
    key.verify_prehash(digest, &Signature::<C>::from_slice(&padded(signature, size)?).ok()?).ok()
}

fn with_low_s(signature: &SignatureBytes) -> Option<SignatureBytes> {
    let parsed = k256::ecdsa::Signature::from_slice(&padded(signature, 32)?).ok()?;
    let (r, s) = parsed.normalize_s()?.split_bytes();
    Some(SignatureBytes::Mpis(vec![Mpi::from_slice(&r), Mpi::from_slice(&s)]))
}

/// Joins the signature's two numbers, with the leading zeros that OpenPGP leaves out.
fn padded(signature: &SignatureBytes, size: usize) -> Option<Vec<u8>> {
    let SignatureBytes::Mpis(numbers) = signature else { return None };
    let mut bytes = Vec::new();
    for number in numbers {
        bytes.resize(bytes.len() + size.checked_sub(number.len())?, 0);
        bytes.extend(number.as_ref());
    }
    Some(bytes)
}

impl<K: KeyDetails> KeyDetails for WithMoreCurves<'_, K> {
    fn version(&self) -> KeyVersion {
        self.0.version()
    }

    fn legacy_key_id(&self) -> KeyId {
        self.0.legacy_key_id()
    }

    fn fingerprint(&self) -> Fingerprint {
        self.0.fingerprint()
    }

    fn algorithm(&self) -> PublicKeyAlgorithm {
        self.0.algorithm()
    }

    fn created_at(&self) -> Timestamp {
        self.0.created_at()
    }

    fn legacy_v3_expiration_days(&self) -> Option<u16> {
        self.0.legacy_v3_expiration_days()
    }

    fn public_params(&self) -> &PublicParams {
        self.0.public_params()
    }
}
