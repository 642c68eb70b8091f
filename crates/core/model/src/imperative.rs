//! Everything that serves only programs which reveal their resources as they run, as Pulumi's do.
//!
//! A Terraform configuration can be evaluated in any order, so the engine asks for each instance's
//! inputs when it wants them. An imperative program runs beside the apply and registers each
//! resource in its own time. Code in a callback on an unknown value does not run in the preview at
//! all, so the program may also declare instances that the plan does not hold.
//!
//! Such a program returns true from [`Program::is_imperative`](crate::Program::is_imperative), and
//! its run returns an [`ImperativeRun`] from [`ProgramRun::imperative`](crate::ProgramRun::imperative).

use std::time::Duration;

use async_trait::async_trait;
use trueup_diagnostic::Diagnostic;
use trueup_value::Str;

use crate::json::Json;
use crate::{Desired, InstanceAddress};

/// An imperative program during an apply. The engine writes an instance only once the program has
/// reached it, and puts off as many deletes as it can until the program has ended cleanly.
#[async_trait(?Send)]
pub trait ImperativeRun {
    /// Waits for the next thing that the program does. [`ProgramEvent::Ended`] is the last event.
    async fn next_event(&self) -> ProgramEvent;

    /// Returns once the program has been idle for so long that it must be waiting for the engine.
    async fn stalled(&self);

    /// How long to wait before writing an instance, in case the program is about to announce a
    /// permission that the instance needs.
    fn grace_period(&self, address: &InstanceAddress) -> Duration;

    /// The memo to store in place of the planned `Lifecycle::memo`, now that the instance's inputs
    /// are final.
    fn memo(&self, _address: &InstanceAddress) -> Option<Json> {
        None
    }

    /// The attributes of a recorded instance that were computed from other instances, each with
    /// its source. With `None`, the engine assumes that the instance cannot outlive anything that
    /// it depends on.
    fn recorded_sources(&self, _address: &InstanceAddress) -> Option<Vec<(Str, InstanceAddress)>> {
        None
    }

    /// Returns a warning if the plan forgets this instance, but something that the program has
    /// declared since then means that it must stay in the state.
    fn objection_to_forgetting(&self, _address: &InstanceAddress) -> Option<Diagnostic> {
        None
    }
}

#[derive(Clone, Debug)]
pub enum ProgramEvent {
    /// The program has the final inputs of an instance in the plan, and waits for its value.
    Reached(InstanceAddress),
    /// The program has declared an instance that the plan does not create or keep.
    Announced(Box<AnnouncedInstance>),
    Ended {
        cleanly: bool,
    },
}

/// An instance that the preview could not show. It needs no edges in the graph, because the program
/// declares it only after everything that it depends on is done.
#[derive(Clone, Debug)]
pub struct AnnouncedInstance {
    /// Its `after` is ignored, because barriers exist only while planning.
    pub desired: Desired,
    /// The address under which the state holds the instance, if the program has renamed it.
    pub former_address: Option<InstanceAddress>,
}
