//! Terraform configuration files, loaded into a checked tree of modules.
//!
//! A [`Loader`] reads files through a [`Snapshot`] and yields a [`Config`]: one [`ModuleNode`] for
//! each module call, which share a [`Module`] for each directory. A [`Reference`] is what a name in
//! an expression stands for. This crate evaluates only what must be known before a plan, and knows
//! no state, plan or running provider.

mod backend;
mod decode;
pub mod encryption;
mod fetching;
mod files;
mod installed;
mod json;
mod loader;
mod module;
mod reference;
mod root_values;
mod snapshot;
mod source;
mod static_scope;
mod testing;
mod tree;
mod variable;
mod verify;
mod versions;

pub use backend::{Backend, BackendArgument, BackendBlock, backend_file};
pub use decode::LANGUAGE_VERSION;
pub use fetching::{Fetched, Fetcher, Wanted};
pub use json::configuration_json;
pub use loader::{Loader, MAX_MODULE_CALLS, MAX_MODULE_DEPTH};
pub use module::*;
pub use reference::{Reference, Referent};
pub use root_values::{GivenValue, OfferedValues, RootValues, VariableArgument, VariableSources};
pub use snapshot::Snapshot;
pub use source::{Package, Remote};
pub use testing::{
    Constants, ExpectedFailure, MockProvider, Override, Overrides, RunOptions, TestFile,
    TestModule, TestRun, TestSearch,
};
pub use tree::{Config, ModuleId, ModuleNode, ProviderKey, Requirement, ResolvedProvider};
