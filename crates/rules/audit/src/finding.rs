//! The results of an audit.

use std::path::{Component, Path, PathBuf};

use trueup_diagnostic::{Diagnostics, Sources, Span};
use trueup_model::Location;
use trueup_value::Str;

#[derive(Default)]
pub struct Audit {
    /// The findings are sorted by file and line.
    pub findings: Vec<Finding>,
    /// Problems that limit the audit, such as a value that could not be evaluated.
    pub warnings: Diagnostics,
    pub(crate) edits: Vec<DependsOnEdit>,
}

/// Addresses to add to the `depends_on` of the block whose header is at `block`.
pub(crate) struct DependsOnEdit {
    pub block: Span,
    pub targets: Vec<String>,
}

/// No text in a finding holds a sensitive value.
pub struct Finding {
    pub rule: Str,
    pub kind: FindingKind,
    pub severity: Severity,
    /// The block that is at risk.
    pub address: String,
    /// The other blocks involved. For a missing order, this is the one block that should go first.
    pub related: Vec<String>,
    pub location: Option<Location>,
    /// This says what can go wrong.
    pub message: String,
    pub fix: String,
    pub fix_kind: FixKind,
    /// The finding will apply only once a block that has no instances gets one.
    pub is_dormant: bool,
    pub is_suppressed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    Order,
    Check,
    Phantom,
    Drift,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixKind {
    /// `trueup check -fix` can write the fix.
    Automatic,
    Manual,
    /// An explicit dependency would close a cycle.
    Cycle,
}

impl Audit {
    /// The findings that no `trueup:ignore` comment suppresses.
    pub fn unsuppressed(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|it| !it.is_suppressed)
    }

    pub(crate) fn sort(&mut self) {
        self.findings.sort_by_cached_key(|it| {
            let place = it.location.as_ref().map(|at| (at.file.clone(), at.line));
            (place, it.address.clone(), it.kind, it.rule.clone(), it.severity, it.related.clone())
        });
    }
}

impl Finding {
    /// Creates a warning that has to be fixed by hand.
    pub(crate) fn new(
        rule: &Str,
        kind: FindingKind,
        address: impl ToString,
        message: &str,
    ) -> Self {
        Self {
            rule: rule.clone(),
            kind,
            severity: Severity::Warning,
            address: address.to_string(),
            related: Vec::new(),
            location: None,
            message: message.into(),
            fix: String::new(),
            fix_kind: FixKind::Manual,
            is_dormant: false,
            is_suppressed: false,
        }
    }

    /// One sentence that names the blocks and says what is wrong with them.
    pub(crate) fn headline(&self) -> String {
        let address = &self.address;
        match self.kind {
            FindingKind::Order => {
                format!("{address} does not wait for {}.", self.related.join(", "))
            }
            FindingKind::Check => format!("{address} fails a check."),
            FindingKind::Phantom => format!("{address} can show a change that changes nothing."),
            FindingKind::Drift => format!("{address} can drift without a plan showing it."),
        }
    }
}

impl FindingKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Order => "order",
            Self::Check => "check",
            Self::Phantom => "phantom",
            Self::Drift => "drift",
        }
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl FixKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Automatic => "automatic",
            Self::Manual => "manual",
            Self::Cycle => "cycle",
        }
    }
}

/// Joins the root module's folder `base` with a file name in it, and removes `.` and `..` where
/// possible.
pub fn path_from(base: &Path, file: &str) -> PathBuf {
    let mut short = PathBuf::new();
    for part in base.join(file).components().filter(|it| *it != Component::CurDir) {
        match (part, short.components().next_back()) {
            (Component::ParentDir, Some(Component::Normal(_))) => _ = short.pop(),
            _ => short.push(part),
        }
    }
    short
}

pub(crate) fn locate(sources: &Sources, span: Span) -> Option<Location> {
    let file = sources.get(span.file)?;
    let position = file.position(span.start);
    Some(Location { file: file.name.clone(), line: position.line, column: position.column })
}
