//! Terraform configuration files, loaded into a checked tree of modules.
//!
//! A [`Loader`] reads files through a [`Snapshot`] and yields a [`Config`]: one [`ModuleNode`] for
//! each module call, which share a [`Module`] for each directory. A [`Reference`] is what a name in
//! an expression stands for. This crate evaluates only what must be known before a plan, and knows
//! no state, plan or running provider.

mod module;
mod reference;
mod tree;

pub use module::*;
pub use reference::{Reference, Referent};
pub use tree::{Config, ModuleId, ModuleNode, ProviderKey, Requirement, ResolvedProvider};
