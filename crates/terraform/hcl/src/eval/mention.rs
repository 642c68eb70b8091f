//! What the names in a failed expression stood for: `var.size is "2"`.

use std::collections::BTreeMap;

use trueup_diagnostic::NamedValue;
use trueup_value::{Data, Type, Value};

use super::problem::Problem;
use super::{Evaluator, Scope};
use crate::expr::ExprKind;
use crate::{Expr, Traversal};

const MAX_NAMES: usize = 20;
const MAX_SHOWN_BYTES: usize = 200;

impl Expr {
    /// Describes the value of each reference, for a message. It gives away no secret.
    pub fn named_values(&self, scope: &dyn Scope) -> Vec<NamedValue> {
        Evaluator::new(Some(scope)).describe_all(self.variables())
    }
}

impl Problem {
    pub(super) fn named_values(&self, scope: Option<&dyn Scope>) -> Vec<NamedValue> {
        let Some(expr) = self.within.as_ref().filter(|_| !self.hides_values) else {
            return Vec::new();
        };
        // A failed step is about the value before it. Any other fault is about what its span holds.
        let is_step = matches!(expr.kind(), ExprKind::Access(..) | ExprKind::Reference(_));
        let mut references = expr.variables();
        references.retain(|it| is_step || self.span.to(it.span()) == self.span);
        Evaluator { bound: self.bound.clone(), ..Evaluator::new(scope) }.describe_all(references)
    }
}

impl Evaluator<'_> {
    fn describe_all(&mut self, references: Vec<&Traversal>) -> Vec<NamedValue> {
        let described: BTreeMap<_, _> =
            references.into_iter().take(MAX_NAMES).filter_map(|it| self.describe(it)).collect();
        described.into_iter().map(|(name, statement)| NamedValue { name, statement }).collect()
    }

    /// Describes as much of the reference as has a value.
    fn describe(&mut self, reference: &Traversal) -> Option<(String, String)> {
        let (mut value, mut taken) = self.look_up(reference).ok()?;
        while let Some(step) = reference.steps.get(taken..=taken) {
            match self.attempt(|this| this.steps(value.clone(), step)) {
                (next, problems) if problems.is_empty() => (value, taken) = (next, taken + 1),
                _ => break,
            }
        }
        let steps = reference.steps.iter().take(taken).cloned().collect();
        Some((Traversal { root: reference.root.clone(), steps }.to_string(), statement(&value)?))
    }
}

fn statement(value: &Value) -> Option<String> {
    let counted = |kind: &str, count: usize, noun: &str| match count {
        0 => format!("is empty {kind}"),
        1 => format!("is {kind} with 1 {noun}"),
        _ => format!("is {kind} with {count} {noun}s"),
    };
    Some(match value.data() {
        _ if value.marks().sensitive => "has a sensitive value".into(),
        _ if value.marks().ephemeral => "has an ephemeral value".into(),
        Data::Unknown(unknown) if unknown.ty == Type::Dynamic => return None,
        Data::Unknown(unknown) => format!("is {}, not known yet", kind(&unknown.ty)),
        Data::Object(entries) if entries.is_empty() => "is object with no attributes".into(),
        Data::Object(entries) => counted("object", entries.len(), "attribute"),
        Data::Map(_) | Data::List(_) | Data::Set(_) | Data::Tuple(_) => {
            counted(&kind(&value.ty()), value.children().count(), "element")
        }
        Data::String(text) if text.len() > MAX_SHOWN_BYTES => {
            format!("is {:?}...", &text[..text.floor_char_boundary(MAX_SHOWN_BYTES)])
        }
        _ => format!("is {value:?}"),
    })
}

/// The type, without the names of attributes, which may come from a secret.
fn kind(ty: &Type) -> String {
    match ty {
        Type::List(element) => format!("list of {}", kind(element)),
        Type::Set(element) => format!("set of {}", kind(element)),
        Type::Map(element) => format!("map of {}", kind(element)),
        Type::Tuple(_) => "tuple".into(),
        Type::Object(_) => "object".into(),
        Type::Dynamic => "dynamic".into(),
        primitive => primitive.to_string(),
    }
}
