//! A program during an apply, and what it can see of the engine's work.

use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_value::{Path, Str, Value};

use super::{Desired, Inputs, Outcome};
use crate::provider::Json;
use crate::{Action, InstanceAddress, ObjectAddress, Provider, ProviderAddress};

/// The values of instances during an apply.
pub trait Results {
    /// `None` for an instance that the plan does not hold, or that it only removes. In
    /// `Mode::Destroy` every instance is `Done`, with the value that it had before.
    fn get(&self, address: &InstanceAddress) -> Option<Progress>;

    /// Whether the plan replaces an instance, and deletes its old object.
    fn destroys(&self, _address: &InstanceAddress) -> bool {
        false
    }

    /// The value that the plan showed for an output, if all of it was known.
    fn promised(&self, _output: &str) -> Option<Value> {
        None
    }

    /// The values that the plan assumed for the unknown settings of a provider, if it had any such.
    fn assumed_settings(&self, _provider: &ProviderAddress) -> Option<&[(Path, Value)]> {
        None
    }

    /// Whether the block with this address waits for a later round.
    fn is_waiting(&self, _subject: &str) -> bool {
        false
    }
}

#[derive(Clone, Debug)]
pub enum Progress {
    /// Its planned value, which a reader sees across a cut edge. Nothing made from it may be cached.
    Pending(Value),
    Done(Value),
    /// It failed, or something before it did.
    Failed,
}

/// A program during an apply. An error with no diagnostics means that its cause is reported already.
#[async_trait(?Send)]
pub trait Run {
    /// A provider configured with final values. Asked once for each address.
    async fn provider(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostics>;

    /// A provider's settings as far as they are known by now. It is not configured for this.
    async fn settings(&self, _address: &ProviderAddress) -> Option<Value> {
        None
    }

    /// The final inputs of an instance that is about to be created, updated or read, once its
    /// preconditions hold. They may be asked for again if they came out unknown.
    async fn inputs(&self, address: &InstanceAddress) -> Result<Inputs, Diagnostics>;

    /// Finishes a new object whose lifecycle is `provisioned`. An error leaves it tainted.
    async fn provision(&self, address: &InstanceAddress, value: &Value) -> Diagnostics;

    /// Runs before a current, untainted object is deleted. An error keeps the object.
    async fn before_delete(&self, object: &ObjectAddress, prior: &Value) -> Diagnostics;

    /// An instance is `Done`, whether it changed or not. An error stops what depends on it.
    async fn done(&self, address: &InstanceAddress, action: Action, value: &Value) -> Diagnostics;

    /// An instance will get no value. A program that is waiting for it must stop waiting.
    fn failed(&self, address: &InstanceAddress);

    /// The next instance that the plan did not show, or `None` once there can be no more.
    async fn announcement(&self) -> Option<Announced>;

    /// In place of the planned `Lifecycle::memo`, once the instance's inputs are final.
    fn memo(&self, _address: &InstanceAddress) -> Option<Json> {
        None
    }

    /// Set for a program that runs beside the engine, and comes to each instance in its own time.
    fn pace(&self) -> Option<&dyn Pace> {
        None
    }

    /// Called last, also after failures.
    async fn finish(&self) -> Outcome;
}

/// How far a running program has got. The engine writes an instance only once the program has
/// reached it, and puts off every delete that it can until the program has ended cleanly.
#[async_trait(?Send)]
pub trait Pace {
    /// The next piece of news. `Cue::Ended` is the last.
    async fn cue(&self) -> Cue;

    /// Returns once the program has been quiet for so long that it must be waiting for the engine.
    async fn stalled(&self);

    /// How long to wait before writing an instance, in case a grant for it is about to be announced.
    fn grace(&self, address: &InstanceAddress) -> Duration;

    /// Where the state has an announced instance that has been renamed.
    fn former_address(&self, _address: &InstanceAddress) -> Option<InstanceAddress> {
        None
    }

    /// The attributes of a recorded instance that were made from other instances, each with its
    /// source. With `None`, the instance is taken to be in the way of all that it depends on.
    fn recorded_sources(&self, _address: &InstanceAddress) -> Option<Vec<(Str, InstanceAddress)>> {
        None
    }

    /// A warning, if what the program has declared since the plan means that an instance must stay
    /// in the state, though the plan forgets it.
    fn objection_to_forgetting(&self, _address: &InstanceAddress) -> Option<Diagnostic> {
        None
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cue {
    /// The program has the inputs of an instance of the plan, and waits for its value.
    Reached(InstanceAddress),
    Ended {
        cleanly: bool,
    },
}

/// An instance that a program reveals only while it is applied.
#[derive(Clone, Debug)]
pub struct Announced {
    /// Its `after` is ignored, since junctions belong to a plan.
    pub desired: Desired,
    /// Instances of the plan, or announced earlier, that must be done first.
    pub after: Vec<InstanceAddress>,
}
