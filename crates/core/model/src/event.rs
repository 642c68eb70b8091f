use std::time::Duration;

use crate::invocation::{Invocation, InvocationStage};
use crate::{Action, InstanceAddress, ObjectAddress, Trace};

/// Receives the events of a plan or an apply as they happen, so that it can show progress.
pub trait Observer {
    fn notify(&self, event: Event);

    fn trace(&self, _trace: Trace<'_>) {}
}

/// In these events, `id` identifies the object for a person. It is `None` if the object has no id,
/// or if the id is sensitive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The apply is about to run this many creates, updates, deletes, reads and invocations.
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
    /// The object waits for the changes that a rule put before it to propagate through the cloud.
    Settling {
        object: ObjectAddress,
        remaining: Duration,
        reason: String,
    },
    /// The next round waits for this round's grants to propagate through the cloud.
    WaitingBeforeNextRound {
        remaining: Duration,
    },
    /// The provider is being asked for an object that the plan will import.
    PreparingImport {
        instance: InstanceAddress,
        id: Option<String>,
    },
    /// The program has declared an instance that the plan could not show, and it will get this
    /// action.
    Announced {
        instance: InstanceAddress,
        action: Action,
    },
    /// The invocation of an action has started, reported its progress or ended.
    Invocation {
        invocation: Box<Invocation>,
        stage: InvocationStage,
    },
    /// One of an instance's provisioners has started or ended.
    Provisioner {
        instance: InstanceAddress,
        name: String,
        stage: Provisioning,
    },
    /// A line of output from one of an instance's provisioners. With an empty label, it is a note
    /// about the instance instead.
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
    /// The interim write of a widened policy, before its `Update`. It is not counted as a change of
    /// its own.
    Widen,
    Update,
    Delete,
    Forget,
    /// An action is running. [`Event::Invocation`] reports its start and its end.
    Invoke,
    /// This and the next two are the activities of an ephemeral resource.
    Open,
    Renew,
    Close,
}
