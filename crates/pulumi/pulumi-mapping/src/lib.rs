//! Converts Pulumi's types, properties and assets to and from those of Terraform providers.
//!
//! A [`Mapping`] is looked up by a Pulumi token, such as `aws:s3/bucket:Bucket`. It converts
//! [`Properties`] to a value of the provider's schema and back, using a generated table of names
//! and a small hand-written overlay. This crate knows no wire protocol, process, plan or state.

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
pub use inputs::{ConversionContext, InvalidInput};
pub use naming::PhysicalName;
pub use property::{Properties, Property};
pub use table::{Mapping, PACKAGES, Package, has_grants};
