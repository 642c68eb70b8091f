//! How knowledge about a cloud reaches the engine. Rules only advise; the engine decides.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_value::{Origin, Str, Value};

use crate::drift::{
    Equivalences, Examination, ExistingObject, RepairRequest, Review, ReviewContext, Upload,
};
use crate::{Action, InstanceAddress, ProviderAddress, Resource, Target};

pub trait Rules {
    fn advise(&self, subjects: &[RuleSubject<'_>]) -> Advice;

    /// Runs the checks. No subject is one that is only being removed.
    fn inspect(
        &self,
        _subjects: &[RuleSubject<'_>],
        _moment: crate::CheckStage,
    ) -> crate::Inspection {
        crate::Inspection::default()
    }

    /// How to find the object that a create of `planned` makes. `generated_by` is left empty.
    fn recovery_hint(&self, _resource: &Resource, _planned: &Value) -> Option<crate::RecoveryHint> {
        None
    }

    /// The texts in a new object that were drawn at random, and are too long to be drawn twice.
    fn generated(&self, _resource: &Resource, _created: &Value) -> Vec<String> {
        Vec::new()
    }

    /// Whether the rule with this id exists and is switched on.
    fn is_on(&self, _rule: &str) -> bool {
        false
    }

    /// Whether it gives a permission. A grant need not wait for an update of what it names.
    fn is_grant(&self, resource: &Resource) -> bool;

    /// The rule that says that `reader` works whether or not a `target` that it names exists.
    fn takes_only_name(&self, reader: &Resource, target: &Resource) -> Option<Str>;

    /// Whether a resource of the type `part` holds one of the settings of an `owner`, as a queue's
    /// policy does. Both may write the same thing, so the order between them is never cut.
    fn is_setting_of(&self, _part: &Resource, _owner: &Resource) -> bool {
        false
    }

    /// Whether a provider's error says that there is no room for this resource under a quota.
    fn is_quota_refusal(&self, _resource: &Resource, _message: &str) -> bool {
        false
    }

    /// `config` with a document that also keeps what `prior` allows, if one can be made.
    fn widen(&self, resource: &Resource, prior: &Value, config: &Value) -> Option<Value>;

    /// Whether an object still holds content that its provider uploads and never compares.
    fn examine(&self, _case: &ExistingObject<'_>, _demand: RepairRequest) -> Examination {
        Examination::default()
    }

    /// The resources and modules for which the user has said what to do about drift.
    fn addresses_with_drift_mode(&self) -> Vec<Target> {
        Vec::new()
    }

    /// Whether the step from `prior`, which is null for a create, to `planned` writes such content.
    fn upload(&self, _resource: &Resource, _prior: &Value, _planned: &Value) -> Upload {
        Upload::Unwatched
    }

    /// The parts of a planned change that mean what the object has already.
    fn equivalences(&self, _case: &ExistingObject<'_>) -> Equivalences {
        Equivalences::default()
    }

    /// The rule that lets apply skip a replacement whose unknown inputs turn out the same.
    fn rechecks(&self, _resource: &Resource) -> Option<Str> {
        None
    }

    /// Whether `review` has a use for objects of this type.
    fn reviews(&self, _resource: &Resource) -> bool {
        false
    }

    /// Each subject has a background, at the same position.
    fn review(&self, _subjects: &[RuleSubject<'_>], _backgrounds: &[ReviewContext<'_>]) -> Review {
        Review::default()
    }
}

/// One object of a plan, changed or not. Advice names a subject by its position.
pub struct RuleSubject<'a> {
    pub address: &'a InstanceAddress,
    pub provider: &'a ProviderAddress,
    /// Those of its provider, if the program shows them.
    pub settings: Option<&'a Value>,
    pub action: Action,
    /// The origin that values read from it carry, unless it is only being removed.
    pub origin: Option<Origin>,
    pub prior: &'a Value,
    /// Its unknowns have shapes: that of the input, or else the attribute itself.
    pub planned: &'a Value,
    /// With the origins of its parts.
    pub config: &'a Value,
}

#[derive(Debug, Default)]
pub struct Advice {
    pub orders: Vec<Order>,
    /// For a consumer, the subjects that set it running and wait for the same things.
    pub triggers: HashMap<usize, Vec<usize>>,
    /// Replacements that should create before they delete, with the rule that says so.
    pub create_first: Vec<(usize, Str)>,
    pub widenings: Vec<Widening>,
    /// Updates that change nothing that another resource could rely on or undo, such as only tags.
    pub inert: HashSet<usize>,
    pub warnings: Vec<(usize, Diagnostic)>,
}

/// Each of `first` should end before any of `then` starts.
#[derive(Debug)]
pub struct Order {
    pub rule: Str,
    pub reason: Str,
    pub purpose: Purpose,
    pub first: Vec<SubjectStep>,
    pub then: Vec<SubjectStep>,
    /// How long a change among `first` needs to take effect.
    pub settle: Duration,
}

/// What an order is for. Where two orders conflict, the one listed later gives way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Two addresses stand for one remote object, so deleting last would remove the live one.
    SameObject,
    /// Something new fits under a quota only once something old has gone.
    Quota,
    /// An object that has to be deleted early is deleted only after the objects that stand on it.
    Teardown,
    /// A consumer waits for what it needs.
    Prerequisite,
    /// Access is restricted before it is extended, so that the two never add up to more than either
    /// revision gives. It gives way to a prerequisite, since a grant that was forced to follow its
    /// consumer could fail a valid run.
    Restriction,
    /// Something is taken away only once its consumers have stopped needing it.
    Withdrawal,
}

/// A step of a subject. One that the plan does not perform is left out of its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SubjectStep {
    /// Its create or update, its deferred read, or its interim write if it is widened.
    Write(usize),
    /// The last write of a subject that is widened.
    Narrow(usize),
    Delete(usize),
    /// Its delete, unless that is the first half of a replacement.
    Retire(usize),
}

impl SubjectStep {
    pub fn subject(self) -> usize {
        let (Self::Write(at) | Self::Narrow(at) | Self::Delete(at) | Self::Retire(at)) = self;
        at
    }
}

/// An update that both gives and takes away, and so is made in two writes.
#[derive(Debug)]
pub struct Widening {
    pub subject: usize,
    pub rule: Str,
    pub attribute: Str,
    /// The text of the interim document, for people to read. It may be sensitive.
    pub interim: Value,
}
