//! What an audit finds.

use std::path::{Component, Path, PathBuf};

use trueup_diagnostic::{Diagnostics, Sources, Span};
use trueup_model::Location;
use trueup_value::Str;

use crate::patch::Addition;

#[derive(Default)]
pub struct Audit {
    /// By place.
    pub findings: Vec<Finding>,
    /// What limits the audit, such as a value that could not be evaluated.
    pub warnings: Diagnostics,
    pub(crate) additions: Vec<Addition>,
}

/// None of its text holds a sensitive value.
pub struct Finding {
    pub rule: Str,
    pub kind: Kind,
    pub severity: Severity,
    /// The block that is at risk.
    pub address: String,
    /// For a missing order, the one block that should go first.
    pub related: Vec<String>,
    pub location: Option<Location>,
    /// What can go wrong.
    pub message: String,
    pub fix: String,
    pub fix_kind: FixKind,
    /// It holds only once a block that now has no instance gets one.
    pub is_dormant: bool,
    pub is_silenced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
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
    /// `check -fix` writes it.
    Automatic,
    Manual,
    /// An explicit dependency would close a cycle.
    Cycle,
}

impl Audit {
    /// Those that no comment silences.
    pub fn unsuppressed(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|it| !it.is_silenced)
    }

    pub(crate) fn sort(&mut self) {
        self.findings.sort_by_cached_key(|it| {
            let place = it.location.as_ref().map(|at| (at.file.clone(), at.line));
            (place, it.address.clone(), it.kind, it.rule.clone(), it.severity, it.related.clone())
        });
    }
}

impl Finding {
    /// A warning that is to be fixed by hand.
    pub(crate) fn new(rule: &Str, kind: Kind, address: impl ToString, message: &str) -> Self {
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
            is_silenced: false,
        }
    }

    /// What is wrong, in a sentence that names the blocks.
    pub(crate) fn headline(&self) -> String {
        let address = &self.address;
        match self.kind {
            Kind::Order => format!("{address} does not wait for {}.", self.related.join(", ")),
            Kind::Check => format!("{address} fails a check."),
            Kind::Phantom => format!("{address} can show a change that changes nothing."),
            Kind::Drift => format!("{address} can drift without a plan showing it."),
        }
    }
}

impl Kind {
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

/// The shortest spelling of a file of the root module, to which `base` leads.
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
