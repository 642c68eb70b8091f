//! The MessagePack form in which values travel to and from providers. Marks are ignored.

mod decode;
mod encode;

pub use decode::decode;
pub use encode::encode;

/// The extension that holds the refinements of an unknown. Any other is a plain unknown.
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
