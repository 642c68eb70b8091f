//! Rules about drift and phantom changes, in their checked form.

use std::slice::from_ref;

use serde::Deserialize;

use super::{AttributePath, Body, Library, Reading, Rule, Selector};

pub(crate) enum Drift {
    Content(Content),
    /// The attributes, the proof, and the attributes that an audit expects a change in.
    Equivalent(Vec<Selector>, Operator, Vec<Selector>),
    Addition(Addition),
    Source(Source),
    Unobserved(Vec<Selector>),
    Recheck(Vec<Selector>),
}

/// Content that a provider uploads and never compares.
pub(crate) struct Content {
    pub witnesses: Vec<Selector>,
    /// Objects whose witness is not a digest of their content.
    pub opaque: Vec<Selector>,
    /// Objects that show no digest of their content at all, so that the state must keep none.
    pub confidential: Vec<Selector>,
    pub terms: Terms,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Terms {
    /// The attributes that say what the content is. A repair alters the first that is set.
    pub inputs: Vec<String>,
    /// Attributes that only tell the provider that the content has changed.
    pub hashes: Vec<String>,
    /// Other attributes whose change makes the provider upload.
    pub also_on: Vec<String>,
    /// What an upload changes, besides the witness.
    pub results: Vec<String>,
    /// The attribute that holds the size of the live content in bytes.
    pub size: Option<String>,
    /// Attributes that have to fit the content. An import does not change them without an upload.
    pub settings: Vec<String>,
    /// The input that is the path of a local file.
    pub file: Option<String>,
    /// That file must be a zip archive.
    pub zip: bool,
    /// The input that holds the content itself.
    pub text: Option<String>,
    pub digest: Option<Digest>,
    /// What the witness holds while the content is the declared one. No baseline is needed then.
    pub label: Option<String>,
    pub repair: Readiness,
    /// The first plan after an import uploads only if one of `settings` changes.
    pub adopt: bool,
    /// Only a new object can hold the declared content.
    pub replace: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Digest {
    Sha256,
    Md5,
}

/// When drift is repaired if the project sets no mode for it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Readiness {
    Always,
    /// Where a configured hash pins the content, and the declared package is no stub.
    Pinned,
    #[default]
    OnDemand,
}

/// A way to prove that a configured value means what the recorded one does.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operator {
    EmptyBlock,
    /// The server fills in this value where none is given.
    Default(String),
    /// The map holds the keys of this other one, some of which are ignored.
    IgnoredKeysOf(String),
    Policy,
    Containers,
    Zip,
}

/// An object that lists its members, of which the configuration may declare only some.
pub(crate) struct Addition {
    pub kind: String,
    pub listed_by: Listing,
    pub declared_by: Vec<Listing>,
    /// Resources that remove what they do not declare.
    pub exclusive: Vec<Selector>,
    pub members: Members,
}

pub(crate) struct Listing {
    pub holder: Selector,
    /// The way to the members. If it is empty, the resource itself is one.
    pub members: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Members {
    #[default]
    Names,
    FirewallRules,
}

/// Content that was copied once from a remote source, which can change under the same name.
pub(crate) struct Source {
    pub kind: String,
    pub users: Vec<Selector>,
    pub sources: Vec<Selector>,
    /// The source's attribute that holds a SHA-256 of its content.
    pub digest: Option<String>,
    /// The source's attribute that changes with its content.
    pub version: Option<String>,
    /// The attribute, of both, that holds the time of the last change.
    pub modified: Option<String>,
}

impl Drift {
    pub(crate) fn sides(&self) -> Vec<(&'static str, &[Selector])> {
        match self {
            Self::Content(it) => vec![("witness", &it.witnesses)],
            Self::Equivalent(attributes, ..) => vec![("attributes", attributes)],
            Self::Addition(it) => vec![("listed_by", from_ref(&it.listed_by.holder))],
            Self::Source(it) => vec![("users", &it.users), ("sources", &it.sources)],
            Self::Unobserved(types) | Self::Recheck(types) => vec![("types", types)],
        }
    }
}

impl Library {
    pub(crate) fn drift_rules(&self) -> impl Iterator<Item = (&Rule, &Drift)> {
        self.active().filter_map(|rule| match &rule.body {
            Body::Drift(drift) => Some((rule, &**drift)),
            _ => None,
        })
    }
}

/// The way to the attribute that a selector reads, if it reads one of the resource's own.
pub(crate) fn names(selector: &Selector) -> &[String] {
    match &selector.reading {
        Reading::Attribute(AttributePath::Own(names)) => names,
        _ => &[],
    }
}
