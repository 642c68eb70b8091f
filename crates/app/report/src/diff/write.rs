//! Writes a diff tree as text, in Terraform's layout.

use trueup_diagnostic::counted;
use trueup_value::Str;

use super::{Collection, Container, Diff, DiffEntry, Edit, Kind, Secret};
use crate::escape::{attribute_name, quoted};
use crate::style::{Color, Style};

/// Attributes that tell a reader which object this is, and so are shown even when unchanged.
const IDENTIFYING: [&str; 3] = ["id", "name", "tags"];
/// Keys are aligned up to this width, so that one huge key cannot widen every line.
const WIDEST_KEY: usize = 200;

pub(crate) struct Writer {
    pub(crate) out: String,
    pub(super) color: Color,
    /// Whether lines have a margin for `+`, `-` and `~`.
    has_margin: bool,
}

/// The layout options that a value inherits from its container.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layout {
    pub(super) depth: usize,
    pub(super) shows_unchanged: bool,
    /// Whether to leave out `-> null` after a removed value.
    pub(super) omits_null: bool,
    /// Whether the collection forces a replacement, and each element shows that instead of the
    /// collection.
    inherits_replacement: bool,
}

impl Layout {
    pub(crate) fn showing_unchanged(self, shows: bool) -> Self {
        Self { shows_unchanged: self.shows_unchanged || shows, ..self }
    }

    pub(super) fn deeper(self) -> Self {
        Self { depth: self.depth + 1, inherits_replacement: false, ..self }
    }

    pub(super) fn omitting_null(self) -> Self {
        Self { omits_null: true, ..self }
    }

    /// The layout of a value that is written next to an arrow.
    fn beside_arrow(self) -> Self {
        Self { inherits_replacement: false, ..self.omitting_null() }
    }

    fn hides(self, diff: &Diff) -> bool {
        diff.edit == Edit::Same && !self.shows_unchanged
    }
}

impl Writer {
    pub(crate) fn for_changes(color: Color) -> Self {
        Self { out: String::new(), color, has_margin: true }
    }

    pub(crate) fn for_state(color: Color) -> Self {
        Self { has_margin: false, ..Self::for_changes(color) }
    }

    /// Writes a value, starting on the current line. It does not end its last line.
    pub(crate) fn value(&mut self, diff: &Diff, layout: Layout) {
        match &diff.kind {
            Kind::Leaf(before, after) => {
                self.leaf(diff, [before, after].map(Option::as_ref), layout)
            }
            Kind::Retyped(sides) => self.retyped(diff, sides, layout),
            Kind::Unknown(before) => {
                if let Some(before) = before {
                    self.value(before, layout.beside_arrow());
                    self.arrow();
                }
                self.out += "(known after apply)";
                self.replacement(diff, layout);
            }
            Kind::Secret(Secret { is_block: true, .. }) => self.secret_block(diff, layout),
            Kind::Secret(_) => self.word("(sensitive value)", diff, layout),
            Kind::WriteOnly => self.word("(write-only attribute)", diff, layout),
            Kind::Collection(collection) => self.collection(diff, collection, layout),
            Kind::Block { attributes, blocks } => self.block(diff, attributes, blocks, layout),
        }
    }

    /// Starts a line with its indentation and margin.
    pub(crate) fn line(&mut self, edit: Edit, layout: Layout) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("    ", layout.depth));
        if self.has_margin {
            let symbol = match edit {
                Edit::Same => " ".into(),
                Edit::Add => self.color.paint(Style::Green, '+'),
                Edit::Remove => self.color.paint(Style::Red, '-'),
                Edit::Change => self.color.paint(Style::Yellow, '~'),
            };
            self.out.extend(["  ", &symbol, " "]);
        }
    }

    pub(super) fn word(&mut self, text: &str, diff: &Diff, layout: Layout) {
        self.out += text;
        self.null_suffix(diff, layout);
        self.replacement(diff, layout);
    }

    pub(super) fn retyped(&mut self, diff: &Diff, [before, after]: &[Diff; 2], layout: Layout) {
        let side = layout.beside_arrow();
        self.value(before, side);
        self.arrow();
        self.value(after, side);
        self.replacement(diff, layout);
    }

    pub(super) fn arrow(&mut self) {
        self.out += &format!(" {} ", self.color.paint(Style::Yellow, "->"));
    }

    pub(super) fn null_suffix(&mut self, diff: &Diff, layout: Layout) {
        if diff.edit == Edit::Remove && !layout.omits_null {
            self.out += &format!(" {}", self.color.paint(Style::Gray, "-> null"));
        }
    }

    pub(super) fn replacement(&mut self, diff: &Diff, layout: Layout) {
        if diff.forces_replacement || layout.inherits_replacement {
            self.out += &format!(" {}", self.color.paint(Style::Red, "# forces replacement"));
        }
    }

    fn close(&mut self, bracket: &str, layout: Layout) {
        self.line(Edit::Same, layout);
        self.out += bracket;
    }

    fn hidden(&mut self, count: usize, noun: &str, layout: Layout) {
        if count > 0 {
            self.line(Edit::Same, layout);
            let count = counted(count, &format!("unchanged {noun}"));
            self.out += &self.color.paint(Style::Gray, format_args!("# ({count} hidden)"));
        }
    }

    /// Writes `lead`, such as `key = `, and the value, starting on a new line.
    fn entry(&mut self, lead: &str, diff: &Diff, layout: Layout) {
        if let Kind::Secret(secret) = &diff.kind
            && secret.was != secret.is
            && diff.edit == Edit::Change
        {
            self.sensitivity_warning(secret, layout);
        }
        self.line(diff.edit, layout);
        self.out += lead;
        self.value(diff, layout);
    }

    fn sensitivity_warning(&mut self, secret: &Secret, layout: Layout) {
        let what = if secret.is_block { "block" } else { "attribute value" };
        let (first, second) = match secret.is {
            true => ("be marked as sensitive and will not", "display in UI output "),
            false => ("no longer be marked as sensitive", ""),
        };
        let (indent, warning) =
            ("    ".repeat(layout.depth), self.color.paint(Style::Yellow, "Warning"));
        let same =
            if secret.same_value && !secret.is_block { " The value is unchanged." } else { "" };
        self.out += &format!("\n{indent}  # {warning}: this {what} will {first}");
        self.out += &format!("\n{indent}  # {second}after applying this change.{same}");
    }

    fn secret_block(&mut self, diff: &Diff, layout: Layout) {
        self.out += "{";
        self.replacement(diff, layout);
        let indent = "    ".repeat(layout.depth + 1);
        self.out +=
            &format!("\n{indent}  # At least one attribute in this block is (or was) sensitive,");
        self.out += &format!("\n{indent}  # so its contents will not be displayed.");
        self.close("}", layout);
    }

    fn block(
        &mut self,
        diff: &Diff,
        attributes: &[DiffEntry],
        blocks: &[(Str, Vec<DiffEntry>)],
        layout: Layout,
    ) {
        if attributes.is_empty() && blocks.is_empty() {
            self.out += "{}";
            return self.replacement(diff, layout);
        }
        self.out += "{";
        self.replacement(diff, layout);
        let inner = layout.deeper();
        self.attributes(attributes, inner);
        let mut hidden = 0;
        for (name, entries) in blocks {
            let shown: Vec<_> = entries.iter().filter(|(_, diff)| !inner.hides(diff)).collect();
            hidden += entries.len() - shown.len();
            if !shown.is_empty() && !attributes.is_empty() {
                self.out.push('\n');
            }
            for (label, diff) in shown {
                let label = label.as_ref().map(|it| quoted(it) + " ").unwrap_or_default();
                self.entry(&format!("{} {label}", attribute_name(name)), diff, inner);
            }
        }
        if hidden > 0 {
            self.out.push('\n');
        }
        self.hidden(hidden, "block", inner);
        self.close("}", layout);
    }

    fn attributes(&mut self, entries: &[DiffEntry], layout: Layout) {
        let mut hidden = 0;
        for (lead, (name, diff)) in leads(entries, attribute_name, true).iter().zip(entries) {
            let layout = layout
                .showing_unchanged(name.as_deref().is_some_and(|it| IDENTIFYING.contains(&it)));
            if layout.hides(diff) {
                hidden += 1;
            } else {
                self.entry(lead, diff, layout);
            }
        }
        self.hidden(hidden, "attribute", layout);
    }

    fn collection(&mut self, diff: &Diff, collection: &Collection, layout: Layout) {
        use Container::{List, Map, Object, Set};
        let Collection { container, nested, entries } = collection;
        let [open, close] = if matches!(container, Object | Map) { ["{", "}"] } else { ["[", "]"] };
        self.out += open;
        if entries.is_empty() {
            return self.word(close, diff, layout);
        }
        let passes_replacement = *nested && matches!(container, Set | Map);
        if !passes_replacement {
            self.replacement(diff, layout);
        }
        let inner = Layout {
            omits_null: !matches!((container, nested), (Object, true) | (Map, false)),
            inherits_replacement: passes_replacement && diff.forces_replacement,
            ..layout.deeper()
        };
        match container {
            Object => self.attributes(entries, inner),
            List if !nested && !layout.shows_unchanged => self.in_context(entries, inner),
            _ => self.elements(entries, !nested, inner),
        }
        self.close(close, layout);
        self.null_suffix(diff, layout);
    }

    fn elements(&mut self, entries: &[DiffEntry], aligned: bool, layout: Layout) {
        let mut hidden = 0;
        for (lead, (key, diff)) in leads(entries, quoted, aligned).iter().zip(entries) {
            if layout.hides(diff) {
                hidden += 1;
                continue;
            }
            self.entry(lead, diff, layout);
            let is_object =
                matches!(&diff.kind, Kind::Collection(it) if it.container == Container::Object);
            if key.is_none() || is_object {
                self.out.push(',');
            }
        }
        self.hidden(hidden, "element", layout);
    }

    /// Writes the changed elements of a list, each with its unchanged neighbours.
    fn in_context(&mut self, entries: &[DiffEntry], layout: Layout) {
        let mut hidden = 0;
        for (at, (_, diff)) in entries.iter().enumerate() {
            let near = &entries[at.saturating_sub(1)..entries.len().min(at + 2)];
            if near.iter().all(|(_, diff)| diff.edit == Edit::Same) {
                hidden += 1;
                continue;
            }
            self.hidden(std::mem::take(&mut hidden), "element", layout);
            self.entry("", diff, layout.showing_unchanged(diff.edit == Edit::Same));
            self.out.push(',');
        }
        self.hidden(hidden, "element", layout);
    }
}

/// The aligned `key = ` prefix of each entry, which is empty if the entry has no key.
fn leads(entries: &[DiffEntry], spell: fn(&str) -> String, aligned: bool) -> Vec<String> {
    let keys: Vec<_> = entries.iter().map(|(key, _)| key.as_deref().map(spell)).collect();
    let widths = keys.iter().flatten().map(|key| key.chars().count());
    let width = widths.filter(|it| aligned && *it <= WIDEST_KEY).max().unwrap_or(0);
    keys.iter()
        .map(|key| key.as_ref().map(|it| format!("{it:width$} = ")).unwrap_or_default())
        .collect()
}
