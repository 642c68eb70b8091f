//! What cannot be planned yet, and waits for a later round.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    /// The address of a block without instance keys, or of an object that is to be removed.
    pub subject: String,
    pub cause: WaitCause,
    pub reason: String,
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
    /// It is to be removed, and something that waits may still use it.
    StillUsed,
}

impl WaitCause {
    /// Whether applying the round should put an end to it.
    pub fn is_unknown_value(self) -> bool {
        matches!(self, Self::UnknownInstances | Self::UnknownSettings)
    }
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
