use std::collections::HashSet;
use std::fmt;

use crate::Span;

const UNSUPPORTED: &str = "Unsupported feature";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

/// An error or a warning for the user. None of its text may contain a sensitive value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic(Box<Problem>);

/// The fields of a [`Diagnostic`], boxed so that a `Result` stays small.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub severity: Severity,
    /// A short fixed phrase, the same for every problem of its kind.
    pub summary: String,
    pub detail: String,
    /// Advice on how to fix the problem.
    pub hint: Option<String>,
    pub span: Option<Span>,
    /// The address of the resource instance or provider that the problem concerns.
    pub address: Option<String>,
    /// The source text at `span` may be a secret, so only its file and line are shown.
    pub hides_source: bool,
    /// The values that the references in the expression at `span` had when it was evaluated.
    pub values: Vec<NamedValue>,
}

/// A reference and a statement about its value, which together read as a sentence: `var.size` and
/// `is "2"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamedValue {
    pub name: String,
    pub statement: String,
}

impl Diagnostic {
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::new(Severity::Error, summary, detail)
    }

    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::new(Severity::Warning, summary, detail)
    }

    pub fn new(severity: Severity, summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self(Box::new(Problem {
            severity,
            summary: summary.into(),
            detail: detail.into(),
            hint: None,
            span: None,
            address: None,
            hides_source: false,
            values: Vec::new(),
        }))
    }

    /// An error for a feature that OpenTofu accepts and trueup does not implement.
    pub fn unsupported(what: impl fmt::Display) -> Self {
        Self::error(UNSUPPORTED, format!("trueup does not support {what}."))
            .hint("Remove it, or run this configuration with OpenTofu or Terraform.")
    }

    /// An error for a feature of a newer release, such as `Terraform 1.14`, that trueup does not
    /// implement.
    pub fn unsupported_from(what: impl fmt::Display, release: &str) -> Self {
        let detail = format!("trueup does not support {what}, which came with {release}.");
        Self::error("Unsupported feature", detail)
            .hint(format!("Use {release} or later for this. It can work on the same state."))
    }

    pub fn at(mut self, span: impl Into<Option<Span>>) -> Self {
        self.span = span.into();
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Replaces the hint if there is a better one, such as a spelling suggestion.
    pub fn maybe_hint(mut self, hint: Option<String>) -> Self {
        self.hint = hint.or(self.hint.take());
        self
    }

    pub fn about(mut self, address: impl fmt::Display) -> Self {
        self.address = Some(address.to_string());
        self
    }

    pub fn hiding_source(mut self) -> Self {
        self.hides_source = true;
        self
    }

    /// Whether this was made by [`Self::unsupported`], so that it shows no mistake of the user's.
    pub fn is_unsupported(&self) -> bool {
        self.summary == UNSUPPORTED
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl std::ops::Deref for Diagnostic {
    type Target = Problem;

    fn deref(&self) -> &Problem {
        &self.0
    }
}

impl std::ops::DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Problem {
        &mut self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.summary, self.detail)
    }
}

impl std::error::Error for Diagnostic {}

/// A list of diagnostics, in the order in which they were found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }

    /// Returns the value of `result`, or records its diagnostics and returns `None`. This lets a
    /// caller go on with independent steps and report all their problems at once.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result.map_err(|problems| self.0.extend(problems.into())).ok()
    }

    /// Removes duplicates, which arise when one expression is evaluated for many instances.
    /// Diagnostics that differ only in `values` count as duplicates, and the first is kept.
    pub fn deduplicated(self) -> Self {
        let mut seen = HashSet::new();
        let is_new = |it: &Diagnostic| seen.insert(Problem { values: Vec::new(), ..*it.0.clone() });
        self.0.into_iter().filter(is_new).collect()
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        self.0.extend(diagnostics);
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        Self(diagnostics.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
