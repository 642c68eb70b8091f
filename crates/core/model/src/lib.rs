//! The vocabulary that the engine shares with front ends, providers and rules.
//!
//! A front end is a [`Program`], a cloud is reached through a [`Provider`], and knowledge about a
//! cloud comes as [`Rules`]. They meet in addresses, schemas and [`Event`]s. This crate knows no
//! language, wire protocol or cloud.

mod action;
mod address;
mod ancestry;
mod assumption;
pub mod cause;
mod check;
mod clue;
pub mod drift;
mod duration;
mod event;
pub mod plan;
mod program;
pub mod provider;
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
pub use ancestry::Ancestry;
pub use assumption::{Assumption, UnknownSettings, fill_unknowns};
pub use check::{CheckKind, CheckObject, CheckResult, CheckStatus};
pub use clue::Clue;
pub use duration::parse_duration;
pub use event::{Activity, Event, Observer, Provisioning};
pub use program::{
    Announced, Cue, Desired, Fate, Halted, Ignored, Import, Inputs, Junction, Lifecycle, Outcome,
    Output, Pace, Planned, Planner, Program, Progress, Removal, Results, Run, Waits,
};
pub use provider::{Provider, Providers};
pub use round::{Postponed, Readiness, WaitCause, Waiting};
pub use rules::Rules;
pub use schema::{
    Attribute, Block, Catalog, FunctionSchema, IdentitySchema, NestedBlock, NestedType, Nesting,
    Parameter, ResourceSchema,
};
pub use trace::Trace;
pub use version::{Constraints, Version, VersionError};
pub use violation::{Inspection, Location, Moment, Violation};
