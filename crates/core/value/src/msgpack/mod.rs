//! The MessagePack encoding in which values are exchanged with providers. Marks are ignored.
//!
//! It is hand-written on top of `rmp`, because it must match the encoding of Go's cty library.
//! `rmp-serde` cannot express that: the schema's type directs the decoding, unknowns are extension
//! values, and numbers that do not fit 64 bits are sent as strings.

mod decode;
mod encode;

pub use decode::decode;
pub use encode::encode;

/// The extension type that holds the refinements of an unknown. Any other extension type stands for
/// an unknown without refinements.
const REFINED_UNKNOWN: i8 = 12;

/// The keys of the map inside that extension.
mod key {
    pub(super) const IS_NULL: u8 = 1;
    pub(super) const PREFIX: u8 = 2;
    pub(super) const MIN: u8 = 3;
    pub(super) const MAX: u8 = 4;
    pub(super) const MIN_LENGTH: u8 = 5;
    pub(super) const MAX_LENGTH: u8 = 6;
}
