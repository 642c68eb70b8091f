//! Turns the bytes of a file into source text.

use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, SourceFile, Sources, Span};

use crate::lexer::lex;

/// The size of the largest file that is read.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// Checks the size and encoding of a file's bytes, and registers its text under `name`.
///
/// As in OpenTofu, bytes that are not UTF-8 are allowed in comments only. Each is replaced by `?`,
/// so that an offset into the text is also an offset into `bytes`.
pub fn decode_source(
    sources: &Sources,
    name: &str,
    bytes: &[u8],
) -> Result<Arc<SourceFile>, Diagnostic> {
    check_size(name, bytes.len())?;
    if let Some(encoding) = wide_encoding(bytes) {
        return Err(wrong_encoding(format!("{name} is encoded as {encoding}.")));
    }
    let (mut text, mut invalid) = (String::with_capacity(bytes.len()), Vec::new());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        if !chunk.invalid().is_empty() {
            invalid.push(text.len());
            text.extend(chunk.invalid().iter().map(|_| '?'));
        }
    }
    let file = sources.add(name, text);
    match first_outside_comments(&file.text, &invalid) {
        Some(at) => {
            let detail = format!("{name} holds the byte 0x{:02X}, which is not UTF-8.", bytes[at]);
            Err(wrong_encoding(detail).at(Span::new(file.id, at, at + 1)))
        }
        None => Ok(file),
    }
}

pub(crate) fn check_size(name: &str, length: usize) -> Result<(), Diagnostic> {
    if length <= MAX_FILE_BYTES {
        return Ok(());
    }
    let detail = format!("{name} is larger than the limit of {} MiB.", MAX_FILE_BYTES >> 20);
    Err(Diagnostic::error("File too large", detail).hint("Split it into several files."))
}

fn wrong_encoding(detail: String) -> Diagnostic {
    Diagnostic::error("Invalid character encoding", detail).hint("Save the file as UTF-8.")
}

/// Recognizes UTF-16 and UTF-32, only so that the error can name the encoding. It looks for a
/// byte-order mark, or else for the zero bytes of a leading ASCII character.
fn wide_encoding(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [1..=0x7F, 0, 0, 0, ..] => Some("UTF-32 (little-endian)"),
        [0, 0, 0xFE, 0xFF, ..] | [0, 0, 0, 1..=0x7F, ..] => Some("UTF-32 (big-endian)"),
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, _, 0, ..] => Some("UTF-16 (little-endian)"),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, ..] => Some("UTF-16 (big-endian)"),
        _ => None,
    }
}

fn first_outside_comments(text: &str, offsets: &[usize]) -> Option<usize> {
    if offsets.is_empty() {
        return None;
    }
    let tokens = lex(text);
    offsets.iter().copied().find(|&at| {
        let token = tokens[tokens.partition_point(|token| token.end as usize <= at)];
        !token.kind.is_comment()
    })
}
