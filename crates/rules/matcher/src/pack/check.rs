//! Checks, as they are loaded.

use serde::Deserialize;
use trueup_value::Str;

use super::{Pattern, Selector};

pub(crate) struct Check {
    pub summary: Str,
    pub fix: String,
    /// The cloud accepts the fault, so it is still there once nothing changes any more.
    pub is_standing: bool,
    pub tests: Vec<Test>,
    /// The selectors of all its tests.
    pub selectors: Vec<Selector>,
}

pub(crate) struct Test {
    pub values: Vec<Selector>,
    /// If there are any, only the objects of `kind` that these name are tested.
    pub used_by: Vec<Selector>,
    pub kind: String,
    pub must: Requirement,
    /// The most that a finding can be.
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    #[default]
    Warning,
    Error,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Requirement {
    BeSet,
    BeUnset,
    Match(#[serde(deserialize_with = "pattern")] Pattern),
    NotMatch(#[serde(deserialize_with = "pattern")] Pattern),
    BeAtLeast(f64),
    BeAtMost(f64),
    BeNoLongerThan(usize),
    /// As `BeNoLongerThan`, unless the value is an ARN.
    FitFunctionName(usize),
    BeUnique,
    BePolicy(PolicyUse),
    FitPolicySize(usize),
    /// Together with the other documents of the role that it is for.
    FitRoleSize(usize),
    /// The first label of a service principal, such as `lambda`.
    Trust(String),
    BeAwsAuth(AuthAspect),
    NameEdgeVersion,
    OutlastFunction,
    BeReadableByFunction,
    Exist,
    /// The attribute that declares the file's SHA-256.
    MatchHash(String),
    HoldHandler,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PolicyUse {
    Identity,
    Trust,
    Resource,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AuthAspect {
    Shape,
    Spelling,
    Arns,
    Duplicates,
    Nodes,
}

impl Requirement {
    pub(crate) fn reads_file(&self) -> bool {
        matches!(self, Self::Exist | Self::MatchHash(_) | Self::HoldHandler)
    }
}

fn pattern<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Pattern, D::Error> {
    String::deserialize(deserializer).map(|source| Pattern::new(&source))
}
