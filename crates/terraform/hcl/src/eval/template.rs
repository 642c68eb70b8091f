//! Evaluation of string templates.

use trueup_diagnostic::Span;
use trueup_value::{Marks, Refinements, Shape, Str, Type, Unknown, Value, stable_prefix};

use super::error::Usage;
use super::{Evaluator, marked_unknown, origins_in};
use crate::Expr;
use crate::expr::For;

/// The longest known prefix that OpenTofu keeps for an unknown string.
const MAX_PREFIX_BYTES: usize = 128;

impl<'a> Evaluator<'a> {
    pub(super) fn template(&mut self, parts: &'a [Expr], span: Span) -> Value {
        let parts: Vec<_> = parts.iter().map(|part| self.template_part(part)).collect();
        if !self.check_size(parts.iter().map(Value::extent).sum(), span) {
            return Value::unknown(Type::String);
        }
        joined(parts, |text| stable_prefix(&text[..text.floor_char_boundary(MAX_PREFIX_BYTES)]))
    }

    fn template_part(&mut self, part: &'a Expr) -> Value {
        let value = self.value(part);
        match value.as_unknown() {
            Some(unknown) if unknown.ty == Type::String => value,
            Some(unknown) => {
                let text = Unknown { shape: unknown.shape.clone(), ..Unknown::new(Type::String) };
                Value::from(text).with_marks(value.marks())
            }
            None => self.require(&value, Usage::Text, part.span()).unwrap_or_else(|| {
                let placeholder = Value::from("");
                if value.is_null() { placeholder } else { placeholder.with_marks(value.marks()) }
            }),
        }
    }

    pub(super) fn join(&mut self, each: &'a For) -> Value {
        let iterations = self.for_expression(each);
        let Some(parts) = iterations.as_items() else {
            return marked_unknown(Type::String, [origins_in(&iterations)]);
        };
        let text = joined(parts.to_vec(), |_| None);
        let text =
            if text.is_known() { text } else { text.unmarked().with_marks(&origins_in(&text)) };
        text.with_marks(iterations.marks())
    }
}

/// Concatenates `parts`. If one is unknown, `prefix` receives the known text before it, and returns
/// the prefix refinement of the result.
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
