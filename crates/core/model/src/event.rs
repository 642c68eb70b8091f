use std::time::Duration;

use crate::{Action, InstanceAddress, ObjectAddress, Trace};

/// Told what a run is doing, as it happens.
pub trait Observer {
    fn notify(&self, event: Event);

    fn trace(&self, _trace: Trace<'_>) {}
}

/// An `id` names the object to a person. It is absent if the object has none, or it is sensitive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Apply is about to run this many creates, updates, deletes and reads.
    ApplyStarted {
        operations: usize,
    },
    Started {
        object: ObjectAddress,
        activity: Activity,
        id: Option<String>,
    },
    /// The result of a change is durable before this is sent.
    Finished {
        object: ObjectAddress,
        activity: Activity,
        id: Option<String>,
        elapsed: Duration,
    },
    Failed {
        object: ObjectAddress,
        activity: Activity,
    },
    /// The object is held back until what a rule put before it has had time to take effect.
    Settling {
        object: ObjectAddress,
        remaining: Duration,
        reason: String,
    },
    /// The next round is held back until this round's grants have had time to take effect.
    WaitingBeforeNextRound {
        remaining: Duration,
    },
    /// The provider is being asked for an object that the plan will import.
    PreparingImport {
        instance: InstanceAddress,
        id: Option<String>,
    },
    /// The program revealed an instance that the plan could not show, and it will get this action.
    Announced {
        instance: InstanceAddress,
        action: Action,
    },
    /// A command that the program runs for an instance has begun or ended.
    Provisioner {
        instance: InstanceAddress,
        name: String,
        stage: Provisioning,
    },
    /// A line from a command that the program runs for an instance, or without a label, about one.
    CommandOutput {
        instance: InstanceAddress,
        label: String,
        line: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provisioning {
    Started,
    Finished,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    Refresh,
    Import,
    Read,
    Create,
    /// The interim write before an `Update`. It is not counted as a change of its own.
    Widen,
    Update,
    Delete,
    Forget,
    /// Of an ephemeral resource, as are `Renew` and `Close`.
    Open,
    Renew,
    Close,
}
