//! The types and traits that the engine shares with front ends, providers and rules.
//!
//! A front end is a [`Program`], a cloud is reached through a [`Provider`], and knowledge about a
//! cloud comes as [`Rules`]. The engine turns a [`state::State`] into a [`plan::Plan`], and reports
//! its progress as [`Event`]s. This crate must not know any configuration language, wire protocol
//! or cloud.
//!
//! Many of these types are stored in saved plans and journals, so a renamed field needs
//! `#[serde(rename)]`.

mod action;
mod address;
mod assumption;
pub mod cause;
mod check;
mod desired;
pub mod drift;
mod duration;
mod event;
pub mod imperative;
pub mod invocation;
mod json;
mod output;
pub mod plan;
mod program;
pub mod provider;
pub mod provider_log;
mod recovery_hint;
mod round;
pub mod rules;
mod schema;
pub mod state;
mod trace;
mod version;
mod violation;

pub use action::{Action, Mode, Reason};
pub use address::{
    AddressError, BlockAddress, DeposedKey, InstanceAddress, InstanceKey, ModuleAddress,
    ModulePath, ModuleStep, ObjectAddress, ProviderAddress, ProviderSource, Resource, ResourceMode,
    Target, quoted,
};
pub use assumption::{Assumption, UnknownSettings, fill_unknowns};
pub use check::{CheckKind, CheckObject, CheckResult, CheckStatus};
pub use desired::{Barrier, BarrierEdges, Desired, Ignored, Import, Inputs, Lifecycle};
pub use duration::parse_duration;
pub use event::{Activity, Event, Observer, Provisioning};
pub use output::Output;
pub use program::{
    ApplyResults, ApplyScope, Draft, Halted, InstanceStatus, Planned, Planner, PriorState, Program,
    ProgramOutcome, ProgramRun, Removal, RemovalAction, SourceLookup,
};
pub use provider::{Provider, Providers};
pub use recovery_hint::RecoveryHint;
pub use round::{Postponed, Readiness, WaitCause, Waiting};
pub use rules::Rules;
pub use schema::{
    Attribute, Block, Catalog, FunctionSchema, IdentitySchema, NestedBlock, NestedType, Nesting,
    Parameter, ResourceSchema,
};
pub use trace::Trace;
pub use version::{Constraints, Version, VersionError};
pub use violation::{CheckStage, Inspection, Location, Violation};
