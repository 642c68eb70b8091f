//! A Terraform configuration as a program for the engine.
//!
//! [`Terraform`] first draws an *outline*: the graph of blocks and named values, each body bound to
//! its schema. Each phase then has its own *evaluation*, which holds one value for each node in each
//! instance of its module. A plan sweeps the outline and announces what it finds; an apply evaluates
//! only what the engine asks for. This crate decides no change, and knows no plugin or cloud.

mod applying;
mod assertions;
mod console;
mod evaluation;
mod form;
mod options;
mod outline;
mod planning;
mod program;
mod provenance;
mod provisioner;
mod registry;
mod static_evaluation;
#[cfg(test)]
mod tests;
mod trace;
mod validation;

pub use console::Console;
pub use evaluation::MAX_INSTANCES;
pub use options::Options;
pub use program::Terraform;
pub use static_evaluation::{
    DeferrableRead, DependencyGraph, EmptyBlocks, StaticEvaluation, StaticInstance, Vertex,
    VertexKind,
};
