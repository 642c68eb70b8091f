//! Lays out a tree of differences as Terraform does.

use trueup_diagnostic::counted;
use trueup_value::Str;

use super::{Collection, Diff, Edit, Entry, Form, Kind, Secret};
use crate::escape::{attribute_name, quoted};
use crate::style::{Color, Ink};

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

/// What a value's surroundings decide about its layout.
#[derive(Clone, Copy, Default)]
pub(crate) struct Look {
    pub(super) depth: usize,
    pub(super) shows_unchanged: bool,
    /// A removal is clear without `-> null`.
    pub(super) omits_null: bool,
    /// Its collection forces a replacement, which each element says in its stead.
    inherits_replacement: bool,
}

impl Look {
    pub(crate) fn showing_unchanged(self, shows: bool) -> Self {
        Self { shows_unchanged: self.shows_unchanged || shows, ..self }
    }

    pub(super) fn deeper(self) -> Self {
        Self { depth: self.depth + 1, inherits_replacement: false, ..self }
    }

    pub(super) fn omitting_null(self) -> Self {
        Self { omits_null: true, ..self }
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

    /// Continues the current line, and leaves the last one open.
    pub(crate) fn value(&mut self, diff: &Diff, look: Look) {
        match &diff.kind {
            Kind::Leaf(before, after) => self.leaf(diff, [before, after].map(Option::as_ref), look),
            Kind::Retyped(sides) => self.retyped(diff, sides, look),
            Kind::Unknown(before) => {
                if let Some(before) = before {
                    self.value(
                        before,
                        Look { inherits_replacement: false, ..look.omitting_null() },
                    );
                    self.arrow();
                }
                self.out += "(known after apply)";
                self.replacement(diff, look);
            }
            Kind::Secret(Secret { is_block: true, .. }) => self.secret_block(diff, look),
            Kind::Secret(_) => self.word("(sensitive value)", diff, look),
            Kind::WriteOnly => self.word("(write-only attribute)", diff, look),
            Kind::Collection(collection) => self.collection(diff, collection, look),
            Kind::Block { attributes, blocks } => self.block(diff, attributes, blocks, look),
        }
    }

    /// Starts a line with its indentation and margin.
    pub(crate) fn line(&mut self, edit: Edit, look: Look) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("    ", look.depth));
        if self.has_margin {
            let symbol = match edit {
                Edit::Same => " ".into(),
                Edit::Add => self.color.paint(Ink::Green, '+'),
                Edit::Remove => self.color.paint(Ink::Red, '-'),
                Edit::Change => self.color.paint(Ink::Yellow, '~'),
            };
            self.out.extend(["  ", &symbol, " "]);
        }
    }

    pub(super) fn word(&mut self, text: &str, diff: &Diff, look: Look) {
        self.out += text;
        self.null_suffix(diff, look);
        self.replacement(diff, look);
    }

    pub(super) fn retyped(&mut self, diff: &Diff, [before, after]: &[Diff; 2], look: Look) {
        let side = Look { inherits_replacement: false, ..look.omitting_null() };
        self.value(before, side);
        self.arrow();
        self.value(after, side);
        self.replacement(diff, look);
    }

    pub(super) fn arrow(&mut self) {
        self.out += &format!(" {} ", self.color.paint(Ink::Yellow, "->"));
    }

    pub(super) fn null_suffix(&mut self, diff: &Diff, look: Look) {
        if diff.edit == Edit::Remove && !look.omits_null {
            self.out += &format!(" {}", self.color.paint(Ink::Gray, "-> null"));
        }
    }

    pub(super) fn replacement(&mut self, diff: &Diff, look: Look) {
        if diff.forces_replacement || look.inherits_replacement {
            self.out += &format!(" {}", self.color.paint(Ink::Red, "# forces replacement"));
        }
    }

    fn close(&mut self, bracket: &str, look: Look) {
        self.line(Edit::Same, look);
        self.out += bracket;
    }

    fn hidden(&mut self, count: usize, noun: &str, look: Look) {
        if count > 0 {
            self.line(Edit::Same, look);
            let count = counted(count, &format!("unchanged {noun}"));
            self.out += &self.color.paint(Ink::Gray, format_args!("# ({count} hidden)"));
        }
    }

    /// One line or more: what leads up to a value, and the value.
    fn entry(&mut self, lead: &str, diff: &Diff, look: Look) {
        if let Kind::Secret(secret) = &diff.kind
            && secret.was != secret.is
            && diff.edit == Edit::Change
        {
            self.sensitivity_warning(secret, look);
        }
        self.line(diff.edit, look);
        self.out += lead;
        self.value(diff, look);
    }

    fn sensitivity_warning(&mut self, secret: &Secret, look: Look) {
        let what = if secret.is_block { "block" } else { "attribute value" };
        let (first, second) = match secret.is {
            true => ("be marked as sensitive and will not", "display in UI output "),
            false => ("no longer be marked as sensitive", ""),
        };
        let (indent, warning) =
            ("    ".repeat(look.depth), self.color.paint(Ink::Yellow, "Warning"));
        let same =
            if secret.same_value && !secret.is_block { " The value is unchanged." } else { "" };
        self.out += &format!("\n{indent}  # {warning}: this {what} will {first}");
        self.out += &format!("\n{indent}  # {second}after applying this change.{same}");
    }

    fn secret_block(&mut self, diff: &Diff, look: Look) {
        self.out += "{";
        self.replacement(diff, look);
        let indent = "    ".repeat(look.depth + 1);
        self.out +=
            &format!("\n{indent}  # At least one attribute in this block is (or was) sensitive,");
        self.out += &format!("\n{indent}  # so its contents will not be displayed.");
        self.close("}", look);
    }

    fn block(
        &mut self,
        diff: &Diff,
        attributes: &[Entry],
        blocks: &[(Str, Vec<Entry>)],
        look: Look,
    ) {
        if attributes.is_empty() && blocks.is_empty() {
            self.out += "{}";
            return self.replacement(diff, look);
        }
        self.out += "{";
        self.replacement(diff, look);
        let inner = look.deeper();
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
        self.close("}", look);
    }

    fn attributes(&mut self, entries: &[Entry], look: Look) {
        let mut hidden = 0;
        for (lead, (name, diff)) in leads(entries, attribute_name, true).iter().zip(entries) {
            let look =
                look.showing_unchanged(name.as_deref().is_some_and(|it| IDENTIFYING.contains(&it)));
            if look.hides(diff) {
                hidden += 1;
            } else {
                self.entry(lead, diff, look);
            }
        }
        self.hidden(hidden, "attribute", look);
    }

    fn collection(&mut self, diff: &Diff, collection: &Collection, look: Look) {
        let Collection { form, nested, entries } = collection;
        let [open, close] =
            if matches!(form, Form::Object | Form::Map) { ["{", "}"] } else { ["[", "]"] };
        self.out += open;
        if entries.is_empty() {
            return self.word(close, diff, look);
        }
        let passes_replacement = *nested && matches!(form, Form::Set | Form::Map);
        if !passes_replacement {
            self.replacement(diff, look);
        }
        let inner = Look {
            omits_null: !matches!((form, nested), (Form::Object, true) | (Form::Map, false)),
            inherits_replacement: passes_replacement && diff.forces_replacement,
            ..look.deeper()
        };
        match form {
            Form::Object => self.attributes(entries, inner),
            Form::List if !nested && !look.shows_unchanged => self.in_context(entries, inner),
            _ => self.elements(entries, !nested, inner),
        }
        self.close(close, look);
        self.null_suffix(diff, look);
    }

    fn elements(&mut self, entries: &[Entry], aligned: bool, look: Look) {
        let mut hidden = 0;
        for (lead, (key, diff)) in leads(entries, quoted, aligned).iter().zip(entries) {
            if look.hides(diff) {
                hidden += 1;
                continue;
            }
            self.entry(lead, diff, look);
            if key.is_none()
                || matches!(diff.kind, Kind::Collection(Collection { form: Form::Object, .. }))
            {
                self.out.push(',');
            }
        }
        self.hidden(hidden, "element", look);
    }

    /// The changed elements of a list, each with its neighbours.
    fn in_context(&mut self, entries: &[Entry], look: Look) {
        let mut hidden = 0;
        for (at, (_, diff)) in entries.iter().enumerate() {
            let near = &entries[at.saturating_sub(1)..entries.len().min(at + 2)];
            if near.iter().all(|(_, diff)| diff.edit == Edit::Same) {
                hidden += 1;
                continue;
            }
            self.hidden(std::mem::take(&mut hidden), "element", look);
            self.entry("", diff, look.showing_unchanged(diff.edit == Edit::Same));
            self.out.push(',');
        }
        self.hidden(hidden, "element", look);
    }
}

/// `key = ` for each entry that has a key.
fn leads(entries: &[Entry], spell: fn(&str) -> String, aligned: bool) -> Vec<String> {
    let keys: Vec<_> = entries.iter().map(|(key, _)| key.as_deref().map(spell)).collect();
    let widths = keys.iter().flatten().map(|key| key.chars().count());
    let width = widths.filter(|it| aligned && *it <= WIDEST_KEY).max().unwrap_or(0);
    keys.iter()
        .map(|key| key.as_ref().map(|it| format!("{it:width$} = ")).unwrap_or_default())
        .collect()
}
