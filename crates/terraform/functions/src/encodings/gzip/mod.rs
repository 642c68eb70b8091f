//! `base64gzip` and `base64gunzip`.
//!
//! Decompression uses `flate2`. The compressor is hand-written because its output must equal that
//! of Go's default level byte for byte, and `flate2` chooses other matches and block boundaries.
//! The result often goes into `user_data`, where one different byte would replace a machine.

mod block;
mod huffman;
mod matches;

use std::io::Read;

use block::BitWriter;
use flate2::Crc;
use flate2::read::MultiGzDecoder;
use trueup_value::Value;

use super::{from_base64, to_base64, utf8};
use crate::call::{Call, CallResult, MAX_TEXT_BYTES, check_text_size, invalid};

const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub(super) fn compress(call: &Call) -> CallResult {
    let input = call.text(0).as_bytes();
    let mut out = BitWriter::default();
    matches::for_each_block(input, |tokens, stored| out.best_block(tokens, stored));
    // OpenTofu flushes the stream and then closes it, and each of those writes an empty block.
    out.stored_block(&[], false);
    out.stored_block(&[], true);
    let mut checksum = Crc::new();
    checksum.update(input);
    let trailer = [checksum.sum(), checksum.amount()].map(u32::to_le_bytes);
    Ok(Value::string(to_base64(&[&HEADER[..], &out.bytes, trailer.as_flattened()].concat())))
}

pub(super) fn decompress(call: &Call) -> CallResult {
    let (compressed, mut bytes) = (from_base64(call)?, Vec::new());
    let mut reader = MultiGzDecoder::new(&compressed[..]).take(MAX_TEXT_BYTES as u64 + 1);
    if compressed.is_empty() || reader.read_to_end(&mut bytes).is_err() {
        return invalid(0, "it is not gzip data");
    }
    check_text_size(bytes.len())?;
    utf8(bytes)
}
