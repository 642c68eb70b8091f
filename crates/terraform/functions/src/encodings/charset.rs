//! `textencodebase64` and `textdecodebase64`, which use character encodings other than UTF-8.
//!
//! The tables come from `encoding_rs`. The code around them makes the results equal Go's, which
//! follows IANA where that crate follows the WHATWG standard for browsers. For example, the crate
//! treats `ISO-8859-1` and `US-ASCII` as Windows-1252, and cannot encode UTF-16.

use encoding_rs::Encoding;
use trueup_value::Value;

use super::{from_base64, to_base64};
use crate::call::{Call, CallResult, invalid};

#[derive(Clone, Copy)]
enum Charset {
    /// An encoding in which each byte up to this limit is the code point with the same number.
    Direct(u8),
    Utf16 {
        big_endian: bool,
        has_bom: bool,
    },
    Table(&'static Encoding),
}

impl Charset {
    fn named(call: &Call) -> CallResult<Self> {
        let name = call.text(1).trim().to_lowercase();
        Ok(match name.as_str() {
            "us-ascii" | "us" | "csascii" | "iso646-us" | "ansi_x3.4-1968" => Self::Direct(0x7f),
            "iso-8859-1" | "iso_8859-1" | "latin1" | "l1" | "csisolatin1" | "ibm819" | "cp819" => {
                Self::Direct(0xff)
            }
            "utf-16" | "csutf16" => Self::Utf16 { big_endian: true, has_bom: true },
            "utf-16be" | "csutf16be" => Self::Utf16 { big_endian: true, has_bom: false },
            "utf-16le" | "csutf16le" => Self::Utf16 { big_endian: false, has_bom: false },
            "csutf8" => Self::Table(encoding_rs::UTF_8),
            "latin-9" => Self::Table(encoding_rs::ISO_8859_15),
            _ => match Encoding::for_label_no_replacement(name.as_bytes()) {
                Some(table) if is_iana_name(&name, table) => Self::Table(table),
                _ => {
                    let name = call.quote_argument(1);
                    let hint = "try its preferred IANA name, such as UTF-16LE";
                    let reason =
                        format!("trueup does not support an encoding named {name}; {hint}");
                    return invalid(1, reason);
                }
            },
        })
    }

    /// Whether `text` has a character that only the WHATWG version of this table contains. WHATWG
    /// fills the unassigned bytes of single-byte tables with control characters, and IANA does not.
    fn has_unassigned_character(self, text: &str) -> bool {
        matches!(self, Self::Table(table) if table.is_single_byte())
            && text.contains(|c| matches!(c, '\u{80}'..='\u{9f}'))
    }

    fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Direct(last) => {
                text.chars().map(|c| u8::try_from(c).ok().filter(|byte| *byte <= last)).collect()
            }
            Self::Utf16 { big_endian, has_bom } => {
                let units = has_bom.then_some(0xfeff).into_iter().chain(text.encode_utf16());
                let to_bytes = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                Some(units.flat_map(to_bytes).collect())
            }
            Self::Table(table) => {
                let (bytes, _, is_lossy) = table.encode(text);
                (!is_lossy).then(|| bytes.into())
            }
        }
    }

    fn decode(self, bytes: &[u8]) -> Option<String> {
        let (table, bytes) = match (self, bytes) {
            (Self::Direct(last), _) => {
                return bytes.iter().map(|byte| (*byte <= last).then_some(*byte as char)).collect();
            }
            (Self::Utf16 { has_bom: true, .. }, [0xfe, 0xff, rest @ ..]) => {
                (encoding_rs::UTF_16BE, rest)
            }
            (Self::Utf16 { has_bom: true, .. }, [0xff, 0xfe, rest @ ..]) => {
                (encoding_rs::UTF_16LE, rest)
            }
            (Self::Utf16 { big_endian: true, .. }, _) => (encoding_rs::UTF_16BE, bytes),
            (Self::Utf16 { .. }, _) => (encoding_rs::UTF_16LE, bytes),
            (Self::Table(table), _) => (table, bytes),
        };
        Some(table.decode_without_bom_handling(bytes).0.into())
    }
}

/// Whether `name` is an IANA name for `table`. Some WHATWG labels are unknown to IANA, and others
/// mean a different encoding there.
fn is_iana_name(name: &str, table: &'static Encoding) -> bool {
    let aliases = ["l", "csiso", "iso_8859-", "iso-ir-", "arabic", "cyrillic", "greek", "hebrew"];
    let is_alias = aliases.iter().any(|start| name.starts_with(start)) && name != "logical";
    table.name().eq_ignore_ascii_case(name) && !name.starts_with("x-")
        || table.name().starts_with("ISO-8859-") && is_alias
}

pub(super) fn encode(call: &Call) -> CallResult {
    let charset = Charset::named(call)?;
    match charset.encode(call.text(0)).filter(|_| !charset.has_unassigned_character(call.text(0))) {
        Some(bytes) => Ok(Value::string(to_base64(&bytes))),
        None => invalid(0, "it has characters that the encoding lacks"),
    }
}

pub(super) fn decode(call: &Call) -> CallResult {
    let charset = Charset::named(call)?;
    match charset.decode(&from_base64(call)?) {
        Some(text)
            if !text.contains(char::REPLACEMENT_CHARACTER)
                && !charset.has_unassigned_character(&text) =>
        {
            Ok(Value::string(text))
        }
        _ => invalid(0, "it has bytes that mean nothing in the encoding"),
    }
}
