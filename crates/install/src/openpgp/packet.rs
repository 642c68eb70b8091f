//! The few OpenPGP packets (RFC 9580) that a public key and a detached signature are made of.

use base64::prelude::{BASE64_STANDARD, Engine};

pub(super) const SIGNATURE: u8 = 2;
pub(super) const PRIMARY_KEY: u8 = 6;
pub(super) const SUBKEY: u8 = 14;

/// Every read gives `None` past the end.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub(super) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub(super) fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
    }

    /// Bytes that follow their count.
    pub(super) fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        self.number(width).and_then(|count| self.take(count))
    }

    /// A large number, which follows its count of bits.
    pub(super) fn integer(&mut self) -> Option<&'a [u8]> {
        self.number(2).and_then(|bits| self.take(bits.div_ceil(8)))
    }

    /// Bytes that follow a count of one, two or five bytes.
    fn sized(&mut self) -> Option<&'a [u8]> {
        let count = match self.number(1)? {
            short @ ..192 => short,
            255 => self.number(4)?,
            high => ((high - 192) << 8) + self.number(1)? + 192,
        };
        self.take(count)
    }
}

/// Each packet's tag and body.
pub(super) fn packets(bytes: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let (mut reader, mut packets) = (Reader(bytes), Vec::new());
    while let Some(head) = reader.byte() {
        packets.push(match (head >> 6, head & 3) {
            (0b11, _) => (head & 0x3f, reader.sized()?),
            (0b10, width @ ..3) => (head >> 2 & 0xf, reader.counted(1 << width)?),
            _ => return None,
        });
    }
    Some(packets)
}

pub(super) fn dearmored(text: &str) -> Option<Vec<u8>> {
    let lines = text.lines().map(str::trim).skip_while(|it| !it.starts_with("-----BEGIN PGP"));
    let lines = lines.skip(1).take_while(|it| !it.starts_with('-'));
    let is_data = |line: &&str| !(line.contains(':') || line.len() == 5 && line.starts_with('='));
    BASE64_STANDARD.decode(lines.filter(is_data).collect::<String>()).ok()
}

/// Of version 4.
pub(super) struct Signature<'a> {
    pub(super) kind: u8,
    pub(super) algorithm: u8,
    pub(super) hash: u8,
    /// The part of the packet that is itself signed.
    pub(super) signed: &'a [u8],
    pub(super) values: Reader<'a>,
    protected: &'a [u8],
    unprotected: &'a [u8],
}

impl<'a> Signature<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Option<Self> {
        let mut values = Reader(body);
        let &[4, kind, algorithm, hash] = values.take(4)? else { return None };
        let protected = values.counted(2)?;
        let signed = &body[..body.len() - values.0.len()];
        let unprotected = values.counted(2)?;
        values.take(2)?;
        Some(Self { kind, algorithm, hash, signed, values, protected, unprotected })
    }

    /// A time or a duration, unless it is zero.
    pub(super) fn seconds(&self, tag: u8) -> Option<usize> {
        Reader(subpacket(self.protected, tag)?).number(4).filter(|it| *it > 0)
    }

    pub(super) fn names_issuer(&self, id: &[u8]) -> bool {
        let [by_id, by_fingerprint] = [16, 33];
        let found = [self.protected, self.unprotected]
            .map(|area| subpacket(area, by_id).or_else(|| subpacket(area, by_fingerprint)));
        found.into_iter().flatten().any(|issuer| issuer.ends_with(id))
    }
}

fn subpacket(area: &[u8], wanted: u8) -> Option<&[u8]> {
    let mut reader = Reader(area);
    std::iter::from_fn(|| reader.sized()?.split_first())
        .find_map(|(tag, body)| (tag & 0x7f == wanted).then_some(body))
}
