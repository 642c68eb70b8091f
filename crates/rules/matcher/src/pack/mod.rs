//! Packs of rules, checked and merged into one [`Library`].

pub(crate) mod check;
mod document;
pub(crate) mod drift;
mod drift_file;
mod file;
mod load;
mod pattern;
mod selector;

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use trueup_model::{Resource, ResourceMode};
use trueup_value::Str;

pub(crate) use document::Document;
pub(crate) use file::{Exclusive, Grant, Occasion, Scope, Seconds};
pub(crate) use load::{Waits, load};
pub(crate) use pattern::{Pattern, Types, fits};
pub(crate) use selector::{AttributePath, Part, Reading, Selector};

/// The kind of a rule that names none: texts that match when they are equal.
pub(crate) const PLAIN: &str = "text";

#[derive(Default)]
pub(crate) struct Library {
    pub places: Vec<Places>,
    pub kinds: HashMap<String, Kind>,
    pub links: HashMap<String, Link>,
    /// By managed type.
    pub grants: HashMap<String, Grant>,
    pub quotas: Vec<Quota>,
    /// The arguments whose change cannot alter what a resource needs.
    pub inert: Vec<Selector>,
    pub rules: Vec<Rule>,
    pub drift_modes: crate::drift::Modes,
    /// For the types that were asked about, whether any check concerns them.
    pub checked_types: RefCell<HashMap<(ResourceMode, Str), bool>>,
}

/// Where resources say which account and region they are in.
pub(crate) struct Places {
    /// The first that gives an account gives it for the whole provider configuration.
    pub account: Vec<Selector>,
    pub account_pattern: Option<Pattern>,
    pub region: Vec<Selector>,
}

/// A sort of remote object, and the ways to name one.
#[derive(Default)]
pub(crate) struct Kind {
    pub scope: Scope,
    pub ignore_case: bool,
    /// Each captures `name`, and perhaps `account` and `region`.
    pub patterns: Vec<Pattern>,
    /// The types that stand for such an object, each with the attributes that name it.
    pub defined_by: Vec<(Types, Vec<AttributePath>)>,
}

/// A way from objects of one kind to objects of another, through the resources that join them.
pub(crate) struct Link {
    pub from: String,
    pub to: String,
    pub through: Vec<(Selector, Reading)>,
}

/// A limit on what one object can hold at a time.
pub(crate) struct Quota {
    /// The rule that puts removals before additions where both do not fit, if there is one.
    pub rule: Option<Str>,
    pub kind: String,
    pub holders: Vec<Selector>,
    /// Lists all that the object holds, also what other configurations put there.
    pub listed_by: Option<(Selector, Reading)>,
    pub count: Option<usize>,
    pub size: Option<usize>,
    /// A holder's size is this, plus that of its document and of the `measured` attributes.
    pub overhead: usize,
    pub measured: Vec<AttributePath>,
    /// Matches the error of a call that would pass the limit.
    pub refusal: Option<Pattern>,
}

/// An attribute of a resource, and the object that its value belongs to.
pub(crate) struct Held {
    pub kind: String,
    pub holder: Selector,
    pub path: AttributePath,
}

/// Where policies are written, and how they reach those who hold them.
pub(crate) struct Permissions {
    /// Documents that apply to the object which has them, and to whoever is attached to that.
    pub identity_policies: Vec<Held>,
    /// Documents that apply to anyone who uses the object.
    pub resource_policies: Vec<Held>,
    /// Documents that say who may act as the object.
    pub trust_policies: Vec<Held>,
    /// The names of links that lead from a policy or group to its holders.
    pub attachments: Vec<String>,
    /// The names of links that lead from a policy to those whom it limits.
    pub boundaries: Vec<String>,
    /// Those of the identity and resource policies.
    pub selectors: Vec<Selector>,
}

/// One setting that can be written as an argument of its object, or as a separate resource.
pub(crate) struct SettingPair {
    pub kind: String,
    pub owners: Vec<Held>,
    pub parts: Vec<Selector>,
}

pub(crate) struct Rule {
    pub id: Str,
    pub reason: Str,
    pub pack: String,
    pub is_off: bool,
    pub body: Body,
}

pub(crate) enum Body {
    Check(check::Check),
    Order(OrderRule),
    Drift(Box<drift::Drift>),
    Recovery(Recovery),
    NameOnly { readers: Vec<Selector>, targets: Vec<Selector> },
    SameObject { identities: Vec<Selector>, across_types: bool },
    LostOnReplace { kind: String, owners: Vec<Selector>, parts: Vec<Selector> },
    Quota { holders: Vec<Selector> },
    Permissions(Permissions),
    Settings { pairs: Vec<SettingPair>, selectors: Vec<Selector> },
}

pub(crate) struct Recovery {
    /// The id that imports an object, from its planned value.
    pub ids: Vec<Selector>,
    /// What a person can find an object by.
    pub labels: Vec<Selector>,
    /// Random texts that prove whose an object is, if its id holds one.
    pub generated: Vec<Selector>,
}

pub(crate) struct OrderRule {
    pub kind: String,
    pub first: Vec<Selector>,
    pub then: Vec<Selector>,
    pub on: Vec<Occasion>,
    pub settle: Duration,
    /// Whether a grant among `first` counts for what it allows, or only for existing.
    pub as_grants: bool,
}

impl Library {
    pub(crate) fn active(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| !rule.is_off)
    }

    pub(crate) fn grant(&self, resource: &Resource) -> Option<&Grant> {
        self.grants.get(&*resource.type_name).filter(|_| resource.mode == ResourceMode::Managed)
    }
}

impl Selector {
    pub(crate) fn covers(&self, resource: &Resource) -> bool {
        self.types.has(resource) && !self.except.iter().any(|types| types.has(resource))
    }
}

impl Body {
    /// The lists of selectors that the rule needs, each under its name in a pack.
    pub(crate) fn sides(&self) -> Vec<(&'static str, &[Selector])> {
        match self {
            Self::Order(order) => vec![("first", &order.first), ("then", &order.then)],
            Self::Drift(drift) => drift.sides(),
            Self::Check(check) => vec![("reads", &check.selectors)],
            Self::Recovery(Recovery { ids, labels, generated }) => {
                let all = [("ids", &ids[..]), ("labels", labels), ("generated", generated)];
                all.into_iter().filter(|(_, side)| !side.is_empty()).collect()
            }
            Self::NameOnly { readers, targets } => vec![("readers", readers), ("targets", targets)],
            Self::SameObject { identities, .. } => vec![("identities", identities)],
            Self::LostOnReplace { owners, parts, .. } => vec![("owners", owners), ("parts", parts)],
            Self::Quota { holders } => vec![("holders", holders)],
            Self::Permissions(rule) => vec![("policies", &rule.selectors)],
            Self::Settings { selectors, .. } => vec![("pairs", selectors)],
        }
    }

    /// The attributes that the rule reads besides those of its selectors.
    pub(crate) fn held(&self) -> Vec<&Held> {
        match self {
            Self::Permissions(it) => {
                [&it.identity_policies, &it.resource_policies, &it.trust_policies]
                    .into_iter()
                    .flatten()
                    .collect()
            }
            Self::Settings { pairs, .. } => pairs.iter().flat_map(|pair| &pair.owners).collect(),
            _ => Vec::new(),
        }
    }
}
