//! Rules in their loaded and validated form.

pub(crate) mod check;
pub(crate) mod drift;

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use trueup_model::rules::{Order, Purpose, SubjectStep};
use trueup_model::{Resource, ResourceMode};
use trueup_value::Str;

use crate::definitions::Definitions;
use crate::drift_modes::DriftModes;
use crate::selector::{AttributePath, Selector};
use drift::DriftRule;

/// The rules of all packs, with the definitions that they share.
#[derive(Default)]
pub(crate) struct RuleSet {
    pub definitions: Definitions,
    /// This includes the rules that are switched off.
    pub all: Vec<Rule>,
    pub drift_modes: DriftModes,
    /// A cache for `has_check_for`.
    checked_types: RefCell<HashMap<(ResourceMode, Str), bool>>,
}

pub(crate) struct Rule {
    pub id: Str,
    pub reason: Str,
    pub pack: String,
    pub is_off: bool,
    pub body: RuleBody,
}

/// There is one variant for each table of a pack. `docs/custom-rules` explains their fields.
pub(crate) enum RuleBody {
    Check(check::Check),
    Order(OrderRule),
    Drift(Box<DriftRule>),
    Recovery(RecoveryRule),
    NameOnly { readers: Vec<Selector>, targets: Vec<Selector> },
    SameObject { identities: Vec<Selector>, across_types: bool },
    LostOnReplace { kind: String, owners: Vec<Selector>, parts: Vec<Selector> },
    Quota { holders: Vec<Selector> },
    Permissions(PermissionsRule),
    Settings { pairs: Vec<SettingPair>, selectors: Vec<Selector> },
}

/// The prerequisites in `first` go before the consumers in `then` that name the same object.
pub(crate) struct OrderRule {
    pub kind: String,
    pub first: Vec<Selector>,
    pub then: Vec<Selector>,
    pub on: Vec<ConsumerEvent>,
    /// How long a changed prerequisite needs to take effect.
    pub settle: Duration,
    /// If this is false, a grant among `first` only has to exist, whatever it allows.
    pub as_grants: bool,
}

/// A change of a consumer to which an ordering rule applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ConsumerEvent {
    Create,
    Update,
    Destroy,
    /// The consumer is updated to stop using something that is being removed.
    Release,
}

/// Says how to find an object whose create was interrupted.
pub(crate) struct RecoveryRule {
    /// These give the import id from the planned value.
    pub ids: Vec<Selector>,
    /// These give a name by which a person can find the object.
    pub labels: Vec<Selector>,
    /// These give random values. An object whose id holds one was certainly made by this run.
    pub generated: Vec<Selector>,
}

/// Says where policies are written, and how they reach the identities that hold them.
pub(crate) struct PermissionsRule {
    /// These documents apply to the object that owns them, and to everyone attached to that object.
    pub identity_policies: Vec<OwnedAttribute>,
    /// These documents apply to anyone who uses the object.
    pub resource_policies: Vec<OwnedAttribute>,
    /// These documents say who may act as the object.
    pub trust_policies: Vec<OwnedAttribute>,
    /// The names of the links from a policy or group to its holders.
    pub attachments: Vec<String>,
    /// The names of the links from a permissions boundary to the identities that it limits.
    pub boundaries: Vec<String>,
    /// The selectors of the identity and resource policies.
    pub selectors: Vec<Selector>,
}

/// An attribute of a resource, and the object of `kind` that the attribute's value belongs to.
pub(crate) struct OwnedAttribute {
    pub kind: String,
    pub owner: Selector,
    pub path: AttributePath,
}

/// One setting that can be written as an argument of its object, or as a separate resource.
pub(crate) struct SettingPair {
    pub kind: String,
    pub arguments: Vec<OwnedAttribute>,
    pub resources: Vec<Selector>,
}

impl RuleSet {
    pub(crate) fn active(&self) -> impl Iterator<Item = &Rule> {
        self.all.iter().filter(|rule| !rule.is_off)
    }

    pub(crate) fn drift_rules(&self) -> impl Iterator<Item = (&Rule, &DriftRule)> {
        self.active().filter_map(|rule| match &rule.body {
            RuleBody::Drift(drift) => Some((rule, &**drift)),
            _ => None,
        })
    }

    /// Whether any check reads this type. The answer is cached, as an apply asks before each call.
    pub(crate) fn has_check_for(&self, resource: &Resource) -> bool {
        let mut known = self.checked_types.borrow_mut();
        *known.entry((resource.mode, resource.type_name.clone())).or_insert_with(|| {
            self.all.iter().any(|rule| {
                let RuleBody::Check(check) = &rule.body else { return false };
                check.selectors.iter().any(|selector| selector.types.matches(resource))
            })
        })
    }
}

impl Rule {
    /// An order in this rule's name, with no wait between `first` and `then`.
    pub(crate) fn order(
        &self,
        purpose: Purpose,
        first: impl IntoIterator<Item = SubjectStep>,
        then: impl IntoIterator<Item = SubjectStep>,
    ) -> Order {
        let (rule, reason, settle) = (self.id.clone(), self.reason.clone(), Duration::ZERO);
        let (first, then) = (Vec::from_iter(first), Vec::from_iter(then));
        Order { rule, reason, purpose, first, then, settle }
    }
}
