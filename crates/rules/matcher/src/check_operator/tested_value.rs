//! One value under test. All messages are built here, so that secrets are kept out of them.

use std::fmt::Display;

use trueup_model::Violation;
use trueup_model::rules::RuleSubject;
use trueup_value::{Path, Step, Str};

use super::context::{CheckContext, Usage};
use super::leaves::Leaf;
use crate::placeholder;

pub struct TestedValue<'a> {
    pub context: &'a CheckContext<'a>,
    /// The subject that holds the value.
    pub at: usize,
    pub leaf: Leaf,
    /// An operator must set this before it quotes anything that it derived from another secret.
    pub is_secret: bool,
    /// The other subject that depends on the value being right, if there is one.
    usage: Option<Usage>,
    rule: ReportingRule<'a>,
}

/// The parts of a check that go into its violations.
#[derive(Clone, Copy)]
pub(crate) struct ReportingRule<'a> {
    pub id: &'a Str,
    pub summary: &'a Str,
    pub reason: &'a str,
    pub fix: &'a str,
    pub may_be_error: bool,
}

/// What is wrong with a value, or with a part of it.
#[derive(Default)]
pub struct Problem {
    /// The path from the tested value to the part.
    inside: Path,
    /// The words that follow the part's name in a sentence, such as "is not set".
    description: String,
    fix: Option<String>,
    is_uncertain: bool,
    related: Vec<usize>,
}

impl Problem {
    pub fn new(description: impl Into<String>) -> Self {
        Self { description: description.into(), ..Self::default() }
    }

    pub fn at(inside: &Path, description: impl Into<String>) -> Self {
        Self { inside: inside.clone(), ..Self::new(description) }
    }

    /// Gives advice that takes the place of the check's own.
    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// A problem that may do no harm is reported as a warning, whatever the check's severity.
    pub fn uncertain(self, is_uncertain: bool) -> Self {
        Self { is_uncertain, ..self }
    }

    /// Names another subject that is involved.
    pub fn related(self, subject: usize) -> Self {
        Self { related: vec![subject], ..self }
    }
}

impl<'a> TestedValue<'a> {
    pub(crate) fn new(
        context: &'a CheckContext<'a>,
        rule: ReportingRule<'a>,
        at: usize,
        leaf: Leaf,
        usage: Option<Usage>,
    ) -> Self {
        Self { context, at, is_secret: leaf.value.deep_marks().is_secret(), leaf, usage, rule }
    }

    /// A value of the subject that `usage` leads to, for reporting a problem under the same check.
    pub fn of_target(&self, usage: Usage, leaf: Leaf) -> Self {
        Self::new(self.context, self.rule, usage.target, leaf, Some(usage))
    }

    pub fn subject(&self) -> &'a RuleSubject<'a> {
        self.context.subject(self.at)
    }

    /// Whether the plan changes the value, or makes another subject start to depend on it.
    pub(crate) fn is_changed(&self) -> bool {
        self.leaf.is_new || self.usage.as_ref().is_some_and(|it| it.is_new)
    }

    /// The value as the name of a local file, unless a later step of the run may write that file.
    pub fn finished_file(&self) -> Option<String> {
        // The provider expands `~` itself.
        let name = self.leaf.value.as_str().filter(|name| !name.starts_with('~'))?;
        (!self.context.may_write_files()).then(|| name.into())
    }

    /// Formats something that was computed from the value, or hides it if the value is secret.
    pub fn show(&self, shown: impl Display) -> String {
        if self.is_secret { "(sensitive value)".into() } else { shown.to_string() }
    }

    pub fn quote(&self, text: &str) -> String {
        self.show(format_args!("{:?}", placeholder::fill(text, placeholder::KNOWN_AFTER_APPLY)))
    }

    /// The path of a key in `map`. It stops at the map if the key is secret or unknown.
    pub fn key_path(&self, map: &Path, key: &str) -> Path {
        let is_hidden = self.is_secret || !placeholder::is_known(key);
        if is_hidden { map.clone() } else { map.join(Step::Attribute(key.into())) }
    }

    /// Reports a problem with the whole value.
    pub fn fail(&self, description: impl Into<String>) {
        self.report(Problem::new(description));
    }

    pub fn report(&self, problem: Problem) {
        let address = |at: usize| self.context.subject(at).address.clone();
        let path = Path([self.leaf.path.0.clone(), problem.inside.0].concat());
        let mut message = format!("{path} of {} {}.", address(self.at), problem.description);
        let mut related = problem.related;
        if let Some(usage) = &self.usage {
            message += &format!(" It is used by {}.", address(usage.user));
            related.extend([usage.user].iter().chain(&usage.via));
        }
        let will_fail =
            self.usage.as_ref().map_or(self.leaf.is_new, |it| it.is_new && it.is_certain);
        self.context.violations.borrow_mut().push(Violation {
            rule: self.rule.id.clone(),
            summary: self.rule.summary.clone(),
            is_error: self.rule.may_be_error && will_fail && !problem.is_uncertain,
            address: address(self.at),
            related: related.into_iter().map(address).collect(),
            path,
            message: format!("{message} {}", self.rule.reason),
            fix: problem.fix.unwrap_or_else(|| self.rule.fix.into()),
            is_sensitive: self.is_secret,
            location: None,
        });
    }
}
