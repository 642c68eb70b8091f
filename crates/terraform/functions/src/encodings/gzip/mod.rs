//! gzip. Every compressor makes its own choices, and `base64gzip` often fills `user_data`, where
//! one different byte would replace a machine. So this one chooses as Go's default level does.

mod block;
mod huffman;
mod matches;

use std::io::Read;

use block::BitWriter;
use flate2::Crc;
use flate2::read::MultiGzDecoder;
use trueup_value::Value;

use super::{from_base64, to_base64, utf8};
use crate::call::{Call, MAX_TEXT_BYTES, Outcome, check_text_size, invalid};

const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub(super) fn compress(call: &Call) -> Outcome {
    let input = call.text(0).as_bytes();
    let mut out = BitWriter::default();
    matches::for_each_block(input, |tokens, stored| out.best_block(tokens, stored));
    // OpenTofu flushes and then closes, and each leaves an empty block.
    out.stored_block(&[], false);
    out.stored_block(&[], true);
    let mut checksum = Crc::new();
    checksum.update(input);
    let trailer = [checksum.sum(), checksum.amount()].map(u32::to_le_bytes);
    Ok(Value::string(to_base64(&[&HEADER[..], &out.bytes, trailer.as_flattened()].concat())))
}

pub(super) fn decompress(call: &Call) -> Outcome {
    let (compressed, mut bytes) = (from_base64(call)?, Vec::new());
    let mut reader = MultiGzDecoder::new(&compressed[..]).take(MAX_TEXT_BYTES as u64 + 1);
    if compressed.is_empty() || reader.read_to_end(&mut bytes).is_err() {
        return invalid(0, "it is not gzip data");
    }
    check_text_size(bytes.len())?;
    utf8(bytes)
}
