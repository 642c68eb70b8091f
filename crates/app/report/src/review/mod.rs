//! A plan arranged for a reviewer. The HTML page and the Markdown comment are both rendered from
//! it.
//!
//! None of its text contains a sensitive value, or a control character other than a tab.

mod changes;
mod findings;
mod order;

use trueup_diagnostic::Diagnostic;
use trueup_model::Mode;
use trueup_model::plan::Plan;

use crate::Tally;
use crate::escape::one_line;
use crate::plan_text::is_shown;
use crate::schemas::Schemas;
pub(crate) use order::rules;

pub(crate) struct Review {
    pub headline: String,
    /// A warning to show above everything else.
    pub alert: Option<&'static str>,
    /// The sections, sorted by part. None is empty.
    pub sections: Vec<Section>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Findings,
    Changes,
    Outputs,
    Drift,
    Order,
}

pub(crate) struct Section {
    pub part: Part,
    pub title: String,
    pub about: String,
    pub entries: Vec<Entry>,
}

pub(crate) struct Entry {
    /// One word, such as `create` or `warning`.
    pub label: &'static str,
    pub subject: String,
    pub brief: String,
    pub notes: Vec<String>,
    pub diff: Vec<Line>,
}

pub(crate) struct Line {
    /// `+`, `-` or `~` for an edit, `#` for a comment, and otherwise a space.
    pub mark: char,
    pub text: String,
}

impl Review {
    pub(crate) fn of(plan: &Plan, schemas: &Schemas) -> Result<Self, Diagnostic> {
        let shown: Vec<_> = plan.changes.iter().filter(|it| is_shown(plan, it)).collect();
        let mut tally = Tally::of_invocations(plan);
        shown.iter().for_each(|change| tally.plan(change));
        let mut sections = changes::sections(plan, &shown, schemas)?;
        sections.extend(findings::sections(plan));
        sections.extend(order::sections(&plan.order));
        sections.retain(|section| !section.entries.is_empty());
        sections.sort_by_key(|section| section.part);
        let headline = match plan.mode {
            _ if plan.errored => "Planning failed".into(),
            _ if !plan.has_changes() => "No changes".into(),
            Mode::RefreshOnly if plan.invocations.is_empty() => {
                "Refresh only: the state changes, and no object does".into()
            }
            Mode::Normal | Mode::Destroy | Mode::RefreshOnly => tally.planned_in_words(),
        };
        let alert = match (plan.errored, plan.waiting.is_empty()) {
            (true, _) => Some("This plan is incomplete, and cannot be applied."),
            (_, false) => {
                Some("Some changes cannot be planned yet, and wait for a later round of planning.")
            }
            _ => None,
        };
        Ok(Self { headline, alert, sections })
    }
}

impl Part {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Findings => "Findings",
            Self::Changes => "Changes",
            Self::Outputs => "Outputs",
            Self::Drift => "Drift",
            Self::Order => "Order",
        }
    }
}

impl Section {
    fn new(part: Part, title: &str, about: &str, entries: impl IntoIterator<Item = Entry>) -> Self {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|entry| !entry.is_urgent());
        Self { part, title: one_line(title), about: one_line(about), entries }
    }
}

impl Entry {
    fn new(
        label: &'static str,
        subject: impl std::fmt::Display,
        brief: &str,
        notes: impl IntoIterator<Item = String>,
    ) -> Self {
        let notes = notes.into_iter().map(one_line).collect();
        Self { label, subject: one_line(subject), brief: one_line(brief), notes, diff: Vec::new() }
    }

    /// Whether the entry must still be shown when a list is shortened.
    pub(crate) fn is_urgent(&self) -> bool {
        matches!(self.label, "error" | "destroy" | "replace")
    }
}
