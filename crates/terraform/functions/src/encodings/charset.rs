//! Text in character encodings other than UTF-8, named as IANA names them.

use encoding_rs::Encoding;
use trueup_value::Value;

use super::{from_base64, to_base64};
use crate::call::{Call, Outcome, invalid};

#[derive(Clone, Copy)]
enum Charset {
    /// Each byte up to this one is the character with its number.
    Direct(u8),
    Utf16 {
        big_endian: bool,
        has_mark: bool,
    },
    Table(&'static Encoding),
}

impl Charset {
    fn named(call: &Call) -> Outcome<Self> {
        let name = call.text(1).trim().to_lowercase();
        Ok(match name.as_str() {
            "us-ascii" | "us" | "csascii" | "iso646-us" | "ansi_x3.4-1968" => Self::Direct(0x7f),
            "iso-8859-1" | "iso_8859-1" | "latin1" | "l1" | "csisolatin1" | "ibm819" | "cp819" => {
                Self::Direct(0xff)
            }
            "utf-16" | "csutf16" => Self::Utf16 { big_endian: true, has_mark: true },
            "utf-16be" | "csutf16be" => Self::Utf16 { big_endian: true, has_mark: false },
            "utf-16le" | "csutf16le" => Self::Utf16 { big_endian: false, has_mark: false },
            "csutf8" => Self::Table(encoding_rs::UTF_8),
            "latin-9" => Self::Table(encoding_rs::ISO_8859_15),
            _ => match Encoding::for_label_no_replacement(name.as_bytes()) {
                Some(table) if is_iana_name(&name, table) => Self::Table(table),
                _ => {
                    let name = call.quote_argument(1);
                    return invalid(
                        1,
                        format_args!(
                            "trueup does not support an encoding named {name}; try its preferred IANA name, such as UTF-16LE"
                        ),
                    );
                }
            },
        })
    }

    /// The web's single-byte tables fill their gaps with control characters, and IANA's do not.
    fn has_gap_for(self, text: &str) -> bool {
        matches!(self, Self::Table(table) if table.is_single_byte())
            && text.contains(|c| matches!(c, '\u{80}'..='\u{9f}'))
    }

    fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Direct(last) => {
                text.chars().map(|c| u8::try_from(c).ok().filter(|byte| *byte <= last)).collect()
            }
            Self::Utf16 { big_endian, has_mark } => {
                let units = has_mark.then_some(0xfeff).into_iter().chain(text.encode_utf16());
                Some(
                    units
                        .flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes })
                        .collect(),
                )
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
            (Self::Utf16 { has_mark: true, .. }, [0xfe, 0xff, rest @ ..]) => {
                (encoding_rs::UTF_16BE, rest)
            }
            (Self::Utf16 { has_mark: true, .. }, [0xff, 0xfe, rest @ ..]) => {
                (encoding_rs::UTF_16LE, rest)
            }
            (Self::Utf16 { big_endian: true, .. }, _) => (encoding_rs::UTF_16BE, bytes),
            (Self::Utf16 { .. }, _) => (encoding_rs::UTF_16LE, bytes),
            (Self::Table(table), _) => (table, bytes),
        };
        Some(table.decode_without_bom_handling(bytes).0.into())
    }
}

/// The crate's labels are the web's. Some are not IANA's, and some stand for a different encoding.
fn is_iana_name(name: &str, table: &'static Encoding) -> bool {
    let aliases = ["l", "csiso", "iso_8859-", "iso-ir-", "arabic", "cyrillic", "greek", "hebrew"];
    let is_alias = aliases.iter().any(|start| name.starts_with(start)) && name != "logical";
    table.name().eq_ignore_ascii_case(name) && !name.starts_with("x-")
        || table.name().starts_with("ISO-8859-") && is_alias
}

pub(super) fn encode(call: &Call) -> Outcome {
    let charset = Charset::named(call)?;
    match charset.encode(call.text(0)).filter(|_| !charset.has_gap_for(call.text(0))) {
        Some(bytes) => Ok(Value::string(to_base64(&bytes))),
        None => invalid(0, "it has characters that the encoding lacks"),
    }
}

pub(super) fn decode(call: &Call) -> Outcome {
    let charset = Charset::named(call)?;
    match charset.decode(&from_base64(call)?) {
        Some(text)
            if !text.contains(char::REPLACEMENT_CHARACTER) && !charset.has_gap_for(&text) =>
        {
            Ok(Value::string(text))
        }
        _ => invalid(0, "it has bytes that mean nothing in the encoding"),
    }
}
