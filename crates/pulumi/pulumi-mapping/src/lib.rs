//! Pulumi's types, properties and assets in the terms of Terraform providers.
//!
//! A [`Mapping`] is found by a Pulumi token. It turns [`Properties`] into a value of the provider's
//! schema and back, by a generated table and a small overlay. This crate knows no wire protocol,
//! process, plan or state.

mod assets;
mod inputs;
mod naming;
mod outputs;
mod overlay;
mod paths;
mod property;
mod schemaless;
mod table;
#[cfg(test)]
mod tests;

pub use assets::Assets;
pub use inputs::{Reading, Refusal};
pub use naming::Name;
pub use property::{Properties, Property};
pub use table::{Mapping, PACKAGES, Package, has_grants};
