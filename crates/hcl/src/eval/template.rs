//! Joins the parts of a template.

use trueup_value::{Marks, Refinements, Shape, Str, Type, Unknown, Value, normalize};
use unicode_segmentation::UnicodeSegmentation;

use super::problem::Role;
use super::{Evaluator, origins_in, pending};
use crate::Expr;
use crate::expr::For;

/// As much of a prefix as OpenTofu keeps.
const MAX_PREFIX_BYTES: usize = 128;

impl<'a> Evaluator<'a> {
    pub(super) fn template(&mut self, parts: &'a [Expr]) -> Value {
        let parts: Vec<_> = parts.iter().filter_map(|part| self.template_part(part)).collect();
        joined(parts, stable_prefix)
    }

    fn template_part(&mut self, part: &'a Expr) -> Option<Value> {
        let value = self.value(part);
        match value.as_unknown() {
            Some(unknown) if unknown.ty == Type::String => Some(value),
            Some(unknown) => {
                let text = Unknown { shape: unknown.shape.clone(), ..Unknown::new(Type::String) };
                Some(Value::from(text).with_marks(value.marks()))
            }
            None => self.require(&value, Role::Text, part.span()),
        }
    }

    pub(super) fn join(&mut self, each: &'a For) -> Value {
        let rounds = self.for_expression(each);
        match rounds.as_items() {
            Some(parts) => joined(parts.to_vec(), |_| None).with_marks(rounds.marks()),
            None => pending(Type::String, [origins_in(&rounds)]),
        }
    }
}

/// `prefix` says how much of the text before the first unknown part may be relied on.
fn joined(parts: Vec<Value>, prefix: fn(&str) -> Option<Str>) -> Value {
    let marks: Marks = parts.iter().map(|part| part.marks().clone()).collect();
    let text: String = parts.iter().map_while(Value::as_str).collect();
    if parts.iter().all(Value::is_known) {
        return Value::string(text).with_marks(&marks);
    }
    let refinements =
        Refinements { not_null: true, prefix: prefix(&text), ..Refinements::default() };
    Value::from(Unknown { ty: Type::String, refinements, shape: Shape::Template(parts) })
        .with_marks(&marks)
}

/// Leaves out a last character that a combining mark after it could change.
fn stable_prefix(text: &str) -> Option<Str> {
    const NEVER_COMBINE: &str = "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'";
    let text = normalize(&text[..text.floor_char_boundary(MAX_PREFIX_BYTES)]);
    let (start, last) = text.grapheme_indices(true).next_back()?;
    let stable =
        if last.len() == 1 && NEVER_COMBINE.contains(last) { &text } else { &text[..start] };
    (!stable.is_empty()).then(|| stable.into())
}
