//! Types and values, with their conversions and wire forms.
//!
//! A [`Value`] is immutable and cheap to clone. It may be null or [`Unknown`], and carries
//! [`Marks`]: whether it is sensitive, and the [`Origins`] whose data flowed into it. Marks on a
//! collection apply to everything inside it. This crate knows no language, provider or resource.

mod collection;
mod convert;
mod equals;
mod error;
mod extent;
mod identical;
pub mod json;
mod marks;
pub mod msgpack;
mod number;
mod origins;
mod path;
mod saved;
mod set_order;
mod ty;
mod unify;
mod unknown;
mod value;
mod walk;

pub use collection::{Entries, Fields, Items};
pub use dashu_int::IBig;
pub use error::ValueError;
pub use extent::Extent;
pub use marks::Marks;
pub use number::Number;
pub use origins::{Origin, Origins, Sieve};
pub use path::{Path, Step};
pub use ty::{ObjectType, Type};
pub use unknown::{Bound, Encoding, Refinements, Shape, Unknown, stable_prefix};
pub use value::{Data, Value, is_printable, normalize};

/// Shared text, for strings and keys.
pub type Str = std::sync::Arc<str>;
