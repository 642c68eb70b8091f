//! Invocations of *actions*: operations that a provider offers apart from any object, such as
//! running a function. An invocation returns nothing, and leaves nothing in the state.
//!
//! The [`Action`] type is something else. It says what a plan does to an object.

use std::fmt;

use serde::{Deserialize, Serialize};
use trueup_value::{Str, Value};

use crate::{Action, Barrier, InstanceAddress, ProviderAddress};

/// One call of an action. A plan may call the same action many times, for different reasons.
///
/// The invocations for one event of one caller run in the order in which they sort.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Invocation {
    /// The instance on whose behalf the action is called. It is always set if `trigger` is.
    pub caller: Option<InstanceAddress>,
    /// `None` if the user asked for the invocation with `-invoke`.
    pub trigger: Option<Trigger>,
    pub action: InstanceAddress,
}

/// The declaration that makes a change of the caller invoke an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Trigger {
    /// The position of the declaration among those of the caller.
    pub block: usize,
    /// The position of the action in the declaration's list.
    pub position: usize,
    pub event: TriggerEvent,
    pub on_failure: OnFailure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TriggerEvent {
    BeforeCreate,
    AfterCreate,
    BeforeUpdate,
    AfterUpdate,
    BeforeDestroy,
    AfterDestroy,
}

/// What follows from a failed invocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    /// Whatever waits for the invocation is skipped.
    #[default]
    Halt,
    /// Like `Halt`. After a create, the new object is also tainted.
    Taint,
    /// The errors become warnings.
    Continue,
}

/// An instance that the plan changes or, in a refresh-only plan, one that exists.
#[derive(Clone, Debug)]
pub struct Caller {
    pub address: InstanceAddress,
    pub action: Action,
    pub prior: Value,
    /// The planned value as expressions see it. It is null if the instance is only removed.
    pub planned: Value,
}

/// An invocation as a program asks for it.
#[derive(Clone, Debug)]
pub struct DesiredInvocation {
    pub invocation: Invocation,
    pub provider: ProviderAddress,
    /// The arguments, converted to the schema's type, with their marks and origins.
    pub config: Value,
    /// What the arguments and the trigger's condition depend on.
    pub after: Option<Barrier>,
    /// What the settings of the provider depend on.
    pub provider_after: Option<Barrier>,
    /// The trigger's condition will be known only during the apply.
    pub is_conditional: bool,
    /// The arguments or the condition depend on the block of the caller.
    pub depends_on_caller: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedInvocation {
    pub invocation: Invocation,
    pub provider: ProviderAddress,
    /// The arguments, with their sensitive marks. An ephemeral part is null.
    pub config: Value,
    /// The arguments that are known and come from no instance. The apply refuses to invoke the
    /// action if one of them has changed. The others are not compared, because a provider on the
    /// legacy SDK may return another value than it planned.
    pub fixed: Vec<Str>,
    /// The apply skips the invocation if the trigger's condition turns out false.
    pub is_conditional: bool,
}

/// How far an invocation has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InvocationStage {
    Started,
    /// The provider has sent this message, from which the secrets are removed.
    Progress(String),
    Finished,
    /// The text is the summary of the first error.
    Failed(String),
}

impl Invocation {
    pub fn event(&self) -> Option<TriggerEvent> {
        self.trigger.map(|it| it.event)
    }

    /// Whether a change of the caller waits for this invocation.
    pub fn precedes_change(&self) -> bool {
        self.event().is_some_and(TriggerEvent::is_before)
    }

    /// Whether this invocation waits for a change of the caller.
    pub fn follows_change(&self) -> bool {
        self.event().is_some_and(|it| !it.is_before())
    }

    /// Whether a delete triggers this invocation. What its arguments refer to may be gone by then,
    /// so it uses them as they were planned.
    pub fn is_for_destroy(&self) -> bool {
        self.event().is_some_and(TriggerEvent::is_destroy)
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.caller, self.trigger) {
            (Some(caller), Some(_)) => write!(f, "{} (triggered by {caller})", self.action),
            (Some(caller), None) => {
                write!(f, "{} (triggered by CLI, called from {caller})", self.action)
            }
            (None, _) => write!(f, "{} (triggered by CLI)", self.action),
        }
    }
}

impl TriggerEvent {
    pub const ALL: [Self; 6] = [
        Self::BeforeCreate,
        Self::AfterCreate,
        Self::BeforeUpdate,
        Self::AfterUpdate,
        Self::BeforeDestroy,
        Self::AfterDestroy,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::BeforeCreate => "before_create",
            Self::AfterCreate => "after_create",
            Self::BeforeUpdate => "before_update",
            Self::AfterUpdate => "after_update",
            Self::BeforeDestroy => "before_destroy",
            Self::AfterDestroy => "after_destroy",
        }
    }

    pub fn is_before(self) -> bool {
        matches!(self, Self::BeforeCreate | Self::BeforeUpdate | Self::BeforeDestroy)
    }

    pub fn is_destroy(self) -> bool {
        matches!(self, Self::BeforeDestroy | Self::AfterDestroy)
    }

    /// Whether a change has this event. A replacement has those of a create and of a delete.
    pub fn occurs_in(self, action: Action) -> bool {
        match self {
            Self::BeforeCreate | Self::AfterCreate => action.creates(),
            Self::BeforeUpdate | Self::AfterUpdate => action == Action::Update,
            Self::BeforeDestroy | Self::AfterDestroy => action.deletes(),
        }
    }
}

impl OnFailure {
    pub const ALL: [Self; 3] = [Self::Halt, Self::Taint, Self::Continue];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Halt => "halt",
            Self::Taint => "taint",
            Self::Continue => "continue",
        }
    }
}
