//! Terraform configuration files, loaded into a checked tree of modules.
//!
//! A [`Loader`] reads files through a [`Snapshot`] and produces a [`Config`]. That has one
//! [`ModuleNode`] for each module call, and nodes for the same directory share one [`Module`]. A
//! [`Reference`] says what a name in an expression refers to.
//!
//! This crate evaluates only what must be known before planning, such as module sources and the
//! backend. It knows nothing about state, plans or running providers.

mod backend;
mod decode;
pub mod encryption;
mod encryption_block;
mod files;
mod installer;
mod json;
mod loader;
mod manifest;
mod module;
mod reference;
mod root_values;
mod snapshot;
mod source;
mod static_scope;
mod test_overrides;
mod tree;
mod variable;
mod verify;
mod versions;

pub use backend::{Backend, BackendArgument, backend_file};
pub use installer::{FetchRequest, FetchedPackage, Fetcher};
pub use json::configuration_json;
pub use loader::{Loader, MAX_MODULE_CALLS, MAX_MODULE_DEPTH, TestSearch};
pub use manifest::InstalledModules;
pub use module::*;
pub use reference::{Reference, Referent};
pub use root_values::{GivenValue, RawValues, RootValues, VariableArgument, VariableSources};
pub use snapshot::Snapshot;
pub use source::{Package, RemoteSource};
pub use tree::test_file::{
    Constants, ExpectedFailure, MockProvider, MockValues, Override, RunOptions, TestDialect,
    TestFile, TestModule, TestRun,
};
pub use tree::{Config, ModuleId, ModuleNode, ProviderKey, Requirement, ResolvedProvider};
