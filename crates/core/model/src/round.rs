//! What cannot be planned yet, and waits for a later round.

use serde::{Deserialize, Serialize};

use crate::{InstanceAddress, Reason};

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
    /// If there are any, it is called for only once one of these instances has changed.
    pub triggers: Vec<InstanceAddress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitCause {
    UnknownInstances,
    UnknownSettings,
    /// A rule puts it after something that waits.
    Ordered,
    /// It depends on something that waits.
    Follows,
    /// It is to be destroyed or replaced, and something that waits may still use it.
    StillUsed,
}

/// What a program knows of whether an instance can be planned in this round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// It depends on something that waits.
    Follows,
    /// It stands for the instances of a block whose instances are not known. There may be none.
    StandIn,
}
