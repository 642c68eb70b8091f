//! One value on trial. All wording passes through here, which keeps secrets out of it.

use std::fmt::Display;

use trueup_model::Violation;
use trueup_model::rules::RuleSubject;
use trueup_value::{Path, Step};

use super::Trial;
use super::leaves::Leaf;
use super::scene::{Scene, Use};
use crate::pack::check::Severity;
use crate::survey::text;

pub(super) struct Case<'a> {
    pub trial: Trial<'a>,
    /// The subject that holds the value.
    pub at: usize,
    pub leaf: Leaf,
    /// Who needs the value to be right, if that is another subject.
    pub usage: Option<Use>,
    pub is_secret: bool,
    pub violations: Vec<Violation>,
}

/// What an operator has against a value, or a part of it.
#[derive(Default)]
pub(super) struct Objection {
    /// From the value to the part.
    pub inside: Path,
    /// What follows the part's name in a sentence.
    pub problem: String,
    /// In place of the check's own.
    pub fix: Option<String>,
    /// It may do no harm, so it is only a warning.
    pub is_doubtful: bool,
    pub related: Vec<usize>,
}

impl Objection {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), ..Self::default() }
    }

    pub(super) fn at(inside: &Path, problem: impl Into<String>) -> Self {
        Self { inside: inside.clone(), ..Self::new(problem) }
    }

    pub(super) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(super) fn doubtful(self) -> Self {
        Self { is_doubtful: true, ..self }
    }
}

impl<'a> Case<'a> {
    pub(super) fn new(trial: Trial<'a>, at: usize, leaf: Leaf, usage: Option<Use>) -> Self {
        let is_secret = leaf.value.deep_marks().is_secret();
        Self { trial, at, leaf, usage, is_secret, violations: Vec::new() }
    }

    pub(super) fn scene(&self) -> &'a Scene<'a> {
        self.trial.scene
    }

    pub(super) fn subject(&self) -> &'a RuleSubject<'a> {
        self.scene().subject(self.at)
    }

    pub(super) fn is_changed(&self) -> bool {
        self.leaf.is_new || self.usage.as_ref().is_some_and(|it| it.is_new)
    }

    /// Something computed from the value, fit for a message.
    pub(super) fn show(&self, shown: impl Display) -> String {
        if self.is_secret { "(sensitive value)".into() } else { shown.to_string() }
    }

    pub(super) fn quote(&self, text: &str) -> String {
        self.show(format_args!("{:?}", text::filled(text, "(known after apply)")))
    }

    /// The path of a key that the user chose, which may be a secret too.
    pub(super) fn key_path(&self, map: &Path, key: &str) -> Path {
        let is_hidden = self.is_secret || !text::is_known(key);
        if is_hidden { map.clone() } else { map.join(Step::Attribute(key.into())) }
    }

    pub(super) fn fail(&mut self, problem: impl Into<String>) {
        self.object(Objection::new(problem));
    }

    pub(super) fn object(&mut self, objection: Objection) {
        let Trial { scene, rule, check, test } = self.trial;
        let address = |at: usize| scene.subject(at).address.clone();
        let path = Path([self.leaf.path.0.clone(), objection.inside.0].concat());
        let mut message = format!("{path} of {} {}.", address(self.at), objection.problem);
        let mut related = objection.related;
        if let Some(usage) = &self.usage {
            message += &format!(" It is used by {}.", address(usage.user));
            related.extend([usage.user].iter().chain(&usage.via));
        }
        let will_fail = self.usage.as_ref().map_or(self.leaf.is_new, |it| it.is_new && it.is_sure);
        self.violations.push(Violation {
            rule: rule.id.clone(),
            summary: check.summary.clone(),
            is_error: test.severity == Severity::Error && will_fail && !objection.is_doubtful,
            address: address(self.at),
            related: related.into_iter().map(address).collect(),
            path,
            message: format!("{message} {}", rule.reason),
            fix: objection.fix.unwrap_or_else(|| check.fix.clone()),
            is_sensitive: self.is_secret,
            location: None,
        });
    }
}
