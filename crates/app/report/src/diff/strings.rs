//! Writes the diff of a primitive. A string that holds JSON or several lines is diffed by its
//! contents.

use trueup_value::{Data, Value, json};

use super::{Diff, Edit, Layout, Pair, Shape, Writer, align};
use crate::escape::{one_line, quoted};
use crate::style::Style;

type Sides<'a> = [Option<&'a Value>; 2];

impl Writer {
    pub(super) fn leaf(&mut self, diff: &Diff, sides: Sides<'_>, layout: Layout) {
        let [before, after] = sides;
        let texts = sides.map(|side| side.and_then(Value::as_str));
        let documents = texts.map(|text| text.and_then(json_document));
        match (diff.edit, &documents) {
            (Edit::Change, [Some(_), None] | [None, Some(_)]) => {
                let sides = [Pair::of(before, None), Pair::of(None, after)];
                self.retyped(diff, &sides.map(|side| side.diff(Shape::Json)), layout);
            }
            (_, [Some(_), _] | [_, Some(_)]) => {
                self.document(diff, documents.each_ref().map(Option::as_ref), layout);
            }
            _ if texts.iter().flatten().any(|text| text.contains('\n')) => {
                self.heredoc(diff, texts, layout)
            }
            (Edit::Change, _) => {
                self.primitive(before);
                self.arrow();
                self.primitive(after);
                self.replacement(diff, layout);
            }
            _ => {
                self.primitive(after.or(before));
                self.word("", diff, layout);
            }
        }
    }

    fn primitive(&mut self, value: Option<&Value>) {
        self.out += &match value.map(Value::data) {
            Some(Data::String(text)) => quoted(text),
            Some(Data::Number(number)) => number.to_string(),
            Some(Data::Bool(flag)) => flag.to_string(),
            _ => self.color.paint(Style::Gray, "null"),
        };
    }

    fn document(&mut self, diff: &Diff, [before, after]: Sides<'_>, layout: Layout) {
        let inside = Pair::of(before, after).diff(Shape::Json);
        let only_spacing = diff.edit == Edit::Change && inside.edit == Edit::Same;
        let spacing = match (only_spacing, diff.forces_replacement) {
            (false, _) => "",
            (true, false) => " # whitespace changes",
            (true, true) => " # whitespace changes force replacement",
        };
        let is_empty = [before, after].iter().flatten().all(|it| it.children().next().is_none());
        let inner = layout.deeper().omitting_null().showing_unchanged(only_spacing);
        self.out += "jsonencode(";
        if is_empty {
            self.value(&inside, inner);
            self.out.extend([")", spacing]);
        } else {
            self.out += spacing;
            self.line(if inside.edit == Edit::Change { Edit::Change } else { Edit::Same }, inner);
            self.value(&inside, inner);
        }
        if !only_spacing {
            self.replacement(diff, layout);
        }
        if !is_empty {
            self.line(Edit::Same, layout);
            self.out += ")";
            self.null_suffix(diff, layout);
        }
    }

    fn heredoc(&mut self, diff: &Diff, texts: [Option<&str>; 2], layout: Layout) {
        let [before, after] = texts.map(|text| text.map(lines).unwrap_or_default());
        self.out += "<<-EOT";
        self.replacement(diff, layout);
        for (old, new) in align::rows(&before, &after, |_, _| false) {
            let edit = match (old, new) {
                (Some(_), None) if diff.edit == Edit::Change => Edit::Remove,
                (None, Some(_)) if diff.edit == Edit::Change => Edit::Add,
                _ => Edit::Same,
            };
            self.line(edit, layout.deeper());
            self.out.extend(old.map(|at| before[at]).or(new.map(|at| after[at])).map(one_line));
        }
        self.line(Edit::Same, layout);
        self.out += "EOT";
        self.null_suffix(diff, layout);
    }
}

fn lines(text: &str) -> Vec<&str> {
    if text.contains('\n') { text.trim().split('\n').collect() } else { vec![text] }
}

fn json_document(text: &str) -> Option<Value> {
    text.starts_with(['{', '[']).then(|| json::implied(text).ok()).flatten()
}
