//! Checks in their loaded form. `docs/custom-rules/check-rules.md` explains the fields and
//! operators.

use serde::Deserialize;
use trueup_value::Str;

use crate::check_operator::CheckOperator;
use crate::pattern::Pattern;
use crate::selector::Selector;

pub(crate) struct Check {
    pub summary: Str,
    pub fix: String,
    /// The cloud accepts this fault, so it remains after the apply and is worth a warning in every
    /// plan. Packs call this `standing`.
    pub warns_when_unchanged: bool,
    pub tests: Vec<Test>,
    /// The selectors of all the tests.
    pub selectors: Vec<Selector>,
}

pub(crate) struct Test {
    pub values: Vec<Selector>,
    /// If this is not empty, only the objects of `kind` that these selectors find are tested.
    pub used_by: Vec<Selector>,
    pub kind: String,
    pub must: Requirement,
    /// The highest severity that a finding can have. An uncertain finding is always a warning.
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    #[default]
    Warning,
    Error,
}

/// The operator that a test names under `must`, with its argument.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Requirement {
    BeSet,
    BeUnset,
    Match(Pattern),
    NotMatch(Pattern),
    BeAtLeast(f64),
    BeAtMost(f64),
    BeNoLongerThan(usize),
    BeUnique,
    Exist,
    /// The argument is the attribute that declares the file's SHA-256.
    MatchHash(String),
    #[serde(skip)]
    OfCloud(CheckOperator),
}
