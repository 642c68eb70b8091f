//! Types for what cannot be planned yet. A *round* is one plan and its apply. Something that
//! depends on an unknown `for_each` or on unknown provider settings waits for a later round.

use serde::{Deserialize, Serialize};

use crate::{InstanceAddress, Reason};

/// An item in the plan's list of what waits for a later round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    /// The address of a block without instance keys, or of an object that is to be destroyed.
    pub subject: String,
    pub cause: WaitCause,
    pub reason: String,
    /// The later round is going to destroy or replace this object, as `reason` says.
    #[serde(default)]
    pub destroys: bool,
}

/// A replacement that one round calls for and a later one makes. The apply records it in the state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Postponed {
    pub address: InstanceAddress,
    pub reason: Reason,
    /// If this is not empty, the replacement is needed only once one of these instances has
    /// changed.
    pub triggers: Vec<InstanceAddress>,
}

/// Why something waits. The more direct causes come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitCause {
    /// The block's `count` or `for_each` is unknown.
    UnknownInstances,
    /// The settings of its provider are unknown.
    UnknownSettings,
    /// A rule orders it after something that waits.
    Ordered,
    /// The subject depends on something that waits.
    Follows,
    /// It is to be destroyed or replaced, and something that waits may still use it.
    StillUsed,
}

/// Whether, as far as the program knows, an instance can be planned in this round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// The instance depends on something that waits.
    Follows,
    /// This is a placeholder for a block whose instances are not known. The block may turn out to
    /// have none.
    StandIn,
}
