//! A publisher's OpenPGP key. That OpenTofu accepts its signatures shows that they are well made.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use ring::signature::{Ed25519KeyPair, KeyPair};

const CREATED: [u8; 4] = 1_600_000_000_u32.to_be_bytes();
const EDDSA: u8 = 22;
const CURVE: &[u8] = b"\x09\x2b\x06\x01\x04\x01\xda\x47\x0f\x01";
const NAME: &[u8] = b"Publisher";

pub(super) struct Key(Ed25519KeyPair);

impl Key {
    pub(super) fn new(seed: u8) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap())
    }

    pub(super) fn armored(&self) -> String {
        let certified = [&self.framed(), &[0xb4, 0, 0, 0, NAME.len() as u8][..], NAME].concat();
        let packets = [packet(6, &self.body()), packet(13, NAME), self.signature(0x13, &certified)];
        let lines: Vec<_> =
            packets.concat().chunks(48).map(|it| BASE64_STANDARD.encode(it)).collect();
        let kind = "PGP PUBLIC KEY BLOCK";
        format!("-----BEGIN {kind}-----\n\n{}\n-----END {kind}-----\n", lines.join("\n"))
    }

    pub(super) fn sign(&self, document: &str) -> Vec<u8> {
        self.signature(0, document.as_bytes())
    }

    fn body(&self) -> Vec<u8> {
        let point = integer(&[&[0x40], self.0.public_key().as_ref()].concat());
        [&[4], &CREATED[..], &[EDDSA], CURVE, &point].concat()
    }

    fn framed(&self) -> Vec<u8> {
        [vec![0x99, 0, self.body().len() as u8], self.body()].concat()
    }

    fn signature(&self, kind: u8, data: &[u8]) -> Vec<u8> {
        let fingerprint = digest(&SHA1_FOR_LEGACY_USE_ONLY, &self.framed());
        let (issuer, may_sign) = (&fingerprint.as_ref()[12..], [2, 27, 3]);
        let notes = [&[5, 2], &CREATED[..], &[9, 16], issuer, &may_sign].concat();
        let fields = [&[4, kind, EDDSA, 8, 0, notes.len() as u8], &notes[..]].concat();
        let hash =
            digest(&SHA256, &[data, &fields, &[4, 0xff, 0, 0, 0, fields.len() as u8]].concat());
        let value = self.0.sign(hash.as_ref());
        let (r, s) = value.as_ref().split_at(32);
        packet(2, &[&fields[..], &[0, 0], &hash.as_ref()[..2], &integer(r), &integer(s)].concat())
    }
}

fn packet(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[0xc0 | tag, body.len() as u8], body].concat()
}

fn integer(bytes: &[u8]) -> Vec<u8> {
    let bytes = &bytes[bytes.iter().take_while(|it| **it == 0).count()..];
    let bits = bytes.len() as u16 * 8 - bytes[0].leading_zeros() as u16;
    [&bits.to_be_bytes(), bytes].concat()
}
