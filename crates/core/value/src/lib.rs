//! Types and values, with their conversions and encodings.
//!
//! A [`Value`] is immutable and cheap to clone. It may be null or [`Unknown`]. It carries
//! [`Marks`], which say whether it is sensitive or ephemeral, and which resource instances its data
//! came from (its [`Origins`]). Marks on a collection apply to everything inside it. The rules for
//! each [`Type`] match those of cty, the Go library that Terraform uses.
//!
//! This crate knows nothing about any language, provider or resource.

mod convert;
mod error;
pub mod json;
mod json_tree;
mod marks;
pub mod msgpack;
mod number;
mod origins;
mod path;
mod saved;
mod ty;
mod unify;
mod value;

pub use dashu_int::IBig;
pub use error::ValueError;
pub use marks::Marks;
pub use number::Number;
pub use origins::{Origin, OriginPicker, Origins};
pub use path::{Path, Step};
pub use ty::{ObjectType, Type};
pub use value::collection::{Entries, Fields, Items};
pub use value::extent::Extent;
pub use value::unknown::{Bound, Encoding, Refinements, Shape, Unknown, stable_prefix};
pub use value::{Data, Value, is_printable, normalize};

/// Shared text, for strings and keys.
pub type Str = std::sync::Arc<str>;
