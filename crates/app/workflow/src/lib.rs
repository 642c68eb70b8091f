//! What each of trueup's commands does, without the command line.
//!
//! A caller builds a [`Context`] from typed [`Options`] and a [`UserInterface`]. With it, a
//! [`Project`] loads a Terraform configuration or a Pulumi stack, a [`Backend`] finds and locks the
//! state, and a [`Workflow`] plans, asks for approval and applies. The public modules hold the
//! commands that need no plan.
//!
//! This crate must not know how flags are parsed, the standard streams, or exit codes. It names
//! flags only in the text of diagnostics. Relative paths start at the working directory, which is
//! the root module.

pub mod analysis;
mod backend;
mod context;
mod event_queue;
pub mod format;
pub mod init;
mod options;
mod other_engine;
mod project;
mod providers;
mod rounds;
mod saved_plan;
pub mod state_edits;
mod system;
mod timings;
mod user_interface;
mod workflow;
pub mod workspaces;

pub use backend::Backend;
pub use context::Context;
pub use event_queue::EventQueue;
pub use options::Options;
pub use project::{NeededValues, Project, Scope};
pub use providers::{
    InstalledProviders, Prestarted, load_schemas, locked_versions, with_state_providers,
};
pub use rounds::Rounds;
pub use saved_plan::SavedPlan;
pub use system::{cannot, env_value};
pub use timings::Stopwatch;
pub use user_interface::{
    BlockingNotices, LazySchemas, Notice, Question, SignalGuard, UserInterface,
};
pub use workflow::{Approval, DEFAULT_PARALLELISM, RunRequest, Workflow};

/// Most steps can find several problems at once, and report them all.
pub type Result<T, E = trueup_diagnostic::Diagnostics> = std::result::Result<T, E>;
