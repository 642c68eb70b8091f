//! Evaluates a Terraform configuration, and presents it to the engine as a `Program`.
//!
//! [`Terraform`] is the entry point. It validates, plans and applies a configuration, and it also
//! makes a [`Console`] or a [`StaticEvaluation`]. This crate says which instances should exist and
//! what their inputs are. It does not decide which changes that takes, and it must not know about
//! the plugin protocol, state storage or any cloud.
//!
//! The modules form layers, and none uses a module from a later layer:
//!
//! 1. **Basics.** `options` holds a command's settings, `provider_pool` starts each provider once
//!    (with `once_map`), and `bound_body` matches the body of a block against a provider's schema.
//! 2. **The configuration without values.** `config_graph` has a node for each block and named
//!    value, and `selection` is the part of it that `-target` and `-exclude` leave. `records`
//!    says what the state holds about written objects, and `relevant` finds what changes read.
//!    `context` shares the graph and the basics among the phases of a command.
//! 3. **Values.** `evaluation` computes and caches each node in each instance of its module.
//!    `async_evaluator` adds what must wait for a provider: provider configurations and ephemeral
//!    resources. `import_blocks`, `removed_blocks` and `provisioner` each interpret one kind of
//!    block.
//! 4. **Phases**, each with an evaluation of its own. `validation` uses unknown inputs. `planning`
//!    walks the graph and announces instances. `applying` evaluates only what the engine asks for.
//!    `console` reads a state, and `static_evaluation` has none.
//! 5. **Questions about the results.** `assertions` checks a test's assertions. `trace`,
//!    `provenance` and `links` explain where a value or a dependency is written.
//! 6. `program` implements the engine's traits on top of all these.

mod applying;
mod assertions;
mod async_evaluator;
mod bound_body;
mod config_graph;
mod console;
mod context;
mod evaluation;
mod import_blocks;
mod links;
mod once_map;
mod options;
mod planning;
mod program;
mod protection;
mod provenance;
mod provider_pool;
mod provisioner;
mod records;
mod relevant;
mod removed_blocks;
mod selection;
mod static_evaluation;
#[cfg(test)]
mod tests;
mod trace;
mod validation;

pub use assertions::{TestValues, Verdict};
pub use console::Console;
pub use options::Options;
pub use program::Terraform;
pub use static_evaluation::{
    DeferrableRead, DependencyGraph, EmptyBlocks, StaticEvaluation, StaticInstance, Vertex,
    VertexKind,
};
