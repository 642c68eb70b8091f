//! How knowledge about a cloud reaches the engine. Rules only give advice, and the engine decides
//! what to follow.
//!
//! A *grant* is a resource that gives a permission, such as a role's policy. A *consumer* is a
//! resource that needs the permission in order to work, such as a function that runs as that role.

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
    /// Says how the changes of a plan should be ordered.
    fn advise(&self, subjects: &[RuleSubject<'_>]) -> Advice;

    /// Runs the checks. The subjects never include an object that is only being removed.
    fn inspect(
        &self,
        _subjects: &[RuleSubject<'_>],
        _moment: crate::CheckStage,
    ) -> crate::Inspection {
        crate::Inspection::default()
    }

    /// Says how to find the object that a create of `planned` makes. The engine fills in
    /// `generated_by`.
    fn recovery_hint(&self, _resource: &Resource, _planned: &Value) -> Option<crate::RecoveryHint> {
        None
    }

    /// The strings in a new object that were drawn at random, and are too long for anyone else to
    /// draw by chance.
    fn generated(&self, _resource: &Resource, _created: &Value) -> Vec<String> {
        Vec::new()
    }

    /// Whether the rule with this id exists and is switched on.
    fn is_on(&self, _rule: &str) -> bool {
        false
    }

    /// Whether the resource is a grant. A grant need not wait for an update of the object that it
    /// names.
    fn is_grant(&self, resource: &Resource) -> bool;

    /// If `reader` works whether or not a `target` that it names exists, returns the id of the rule
    /// that says so.
    fn takes_only_name(&self, reader: &Resource, target: &Resource) -> Option<Str>;

    /// Whether a resource of the type `part` manages one of the settings of an `owner`, as a
    /// queue's policy does. Both may write the same thing, so the order between them is never cut.
    fn is_setting_of(&self, _part: &Resource, _owner: &Resource) -> bool {
        false
    }

    /// Whether a provider's error message says that this resource would exceed a quota.
    fn is_quota_refusal(&self, _resource: &Resource, _message: &str) -> bool {
        false
    }

    /// Returns `config` with an interim policy document that also allows everything that `prior`
    /// allows, if one can be made.
    fn widen(&self, resource: &Resource, prior: &Value, config: &Value) -> Option<Value>;

    /// Checks whether an object still holds the declared content, which its provider uploads but
    /// never compares.
    fn examine(&self, _case: &ExistingObject<'_>, _demand: RepairRequest) -> Examination {
        Examination::default()
    }

    /// The resources and modules for which the user has set a drift mode.
    fn addresses_with_drift_mode(&self) -> Vec<Target> {
        Vec::new()
    }

    /// Whether the change from `prior`, which is null for a create, to `planned` uploads such
    /// content.
    fn upload(&self, _resource: &Resource, _prior: &Value, _planned: &Value) -> Upload {
        Upload::Unwatched
    }

    /// Finds the parts of a planned change that mean the same as what the object already has.
    fn equivalences(&self, _case: &ExistingObject<'_>) -> Equivalences {
        Equivalences::default()
    }

    /// If the apply may skip this resource's replacement when its unknown inputs turn out
    /// unchanged, returns the id of the rule that allows it.
    fn rechecks(&self, _resource: &Resource) -> Option<Str> {
        None
    }

    /// Whether `review` needs to see the objects of this type.
    fn reviews(&self, _resource: &Resource) -> bool {
        false
    }

    /// Looks for drift that shows only when several objects are compared. Each subject's context is
    /// at the same position in the second slice.
    fn review(&self, _subjects: &[RuleSubject<'_>], _backgrounds: &[ReviewContext<'_>]) -> Review {
        Review::default()
    }
}

/// One object of a plan as rules see it, whether it changes or not. Advice refers to a subject by
/// its position in the slice that was passed.
pub struct RuleSubject<'a> {
    pub address: &'a InstanceAddress,
    pub provider: &'a ProviderAddress,
    /// The settings of its provider, if the program makes them available.
    pub settings: Option<&'a Value>,
    pub action: Action,
    /// The origin that marks the values which are computed from this object. `None` if it is only
    /// being removed.
    pub origin: Option<Origin>,
    pub prior: &'a Value,
    /// The planned value. Each unknown in it remembers the input that it came from, or else which
    /// attribute it is.
    pub planned: &'a Value,
    /// The configuration, with the origins of its parts.
    pub config: &'a Value,
}

#[derive(Debug, Default)]
pub struct Advice {
    pub orders: Vec<Order>,
    /// For each consumer, the subjects that invoke it, such as an event source mapping. They wait
    /// for the same grants.
    pub triggers: HashMap<usize, Vec<usize>>,
    /// The replacements that should create before they destroy, each with the id of the rule that
    /// says so.
    pub create_first: Vec<(usize, Str)>,
    pub widenings: Vec<Widening>,
    /// The updates that change nothing which another resource could rely on or undo, such as an
    /// update of tags alone.
    pub inert: HashSet<usize>,
    pub warnings: Vec<(usize, Diagnostic)>,
}

/// Advice that each of `first` should end before any of `then` starts.
#[derive(Debug)]
pub struct Order {
    pub rule: Str,
    pub reason: Str,
    pub purpose: Purpose,
    pub first: Vec<SubjectStep>,
    pub then: Vec<SubjectStep>,
    /// How long a change among `first` needs to propagate through the cloud.
    pub settle: Duration,
}

/// What an order is for. Where two orders conflict, the one listed later gives way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Two addresses stand for one remote object, so deleting the old one last would remove the
    /// live object.
    SameObject,
    /// Something new fits under a quota only once something old has gone.
    Quota,
    /// An object that has to be deleted early is still deleted after the objects that depend on it.
    Teardown,
    /// A consumer waits for what it needs.
    Prerequisite,
    /// Access is restricted before it is extended, so that nobody ever holds more than either the
    /// old or the new configuration gives. This gives way to a prerequisite, because forcing a
    /// grant to follow its consumer could fail a valid run.
    Restriction,
    /// Something is taken away only once its consumers have stopped needing it.
    Withdrawal,
}

/// One step of the subject at this position. If the plan does not perform that step, the engine
/// leaves it out of the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SubjectStep {
    /// The subject's create, update or deferred read. If the subject is widened, this is its
    /// interim write.
    Write(usize),
    /// The final write of a subject that is widened.
    Narrow(usize),
    Delete(usize),
    /// The subject's delete, unless that is the first step of a delete-first replacement.
    Retire(usize),
}

impl SubjectStep {
    pub fn subject(self) -> usize {
        let (Self::Write(at) | Self::Narrow(at) | Self::Delete(at) | Self::Retire(at)) = self;
        at
    }
}

/// Advice to update a policy in two writes, because it both gains and loses permissions.
#[derive(Debug)]
pub struct Widening {
    pub subject: usize,
    pub rule: Str,
    pub attribute: Str,
    /// The text of the interim document, for people to read. It may be sensitive.
    pub interim: Value,
}
