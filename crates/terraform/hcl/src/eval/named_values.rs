//! Describes the values of the references in a failed expression, such as `var.size is "2"`.

use std::collections::BTreeMap;

use trueup_diagnostic::{NamedValue, counted};
use trueup_value::{Data, Type, Value};

use super::error::EvalError;
use super::{Evaluator, Scope};
use crate::expr::ExprKind;
use crate::{Expr, Traversal};

const MAX_NAMES: usize = 20;
const MAX_SHOWN_BYTES: usize = 200;

impl Expr {
    /// Describes the value of each reference, for an error message. Sensitive and ephemeral values
    /// are not revealed.
    pub fn named_values(&self, scope: &dyn Scope) -> Vec<NamedValue> {
        Evaluator::new(Some(scope)).describe_all(self.variables())
    }
}

impl EvalError {
    pub(super) fn named_values(&self, scope: Option<&dyn Scope>) -> Vec<NamedValue> {
        let Some(expr) = self.within.as_ref().filter(|_| !self.hides_values) else {
            return Vec::new();
        };
        // When an attribute or index lookup fails, the value before it matters, so keep all
        // references. For other errors, keep the references inside the error's span.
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

    /// Describes the longest prefix of `reference` that can be evaluated.
    fn describe(&mut self, reference: &Traversal) -> Option<(String, String)> {
        let (mut value, mut taken) = self.look_up(reference).ok()?;
        while let Some(step) = reference.steps.get(taken..=taken) {
            match self.catching(|this| this.steps(value.clone(), step)) {
                (next, problems) if problems.is_empty() => (value, taken) = (next, taken + 1),
                _ => break,
            }
        }
        let steps = reference.steps.iter().take(taken).cloned().collect();
        Some((Traversal { root: reference.root.clone(), steps }.to_string(), statement(&value)?))
    }
}

fn statement(value: &Value) -> Option<String> {
    let sized = |kind: &str, count: usize, noun: &str| match count {
        0 => format!("is empty {kind}"),
        _ => format!("is {kind} with {}", counted(count, noun)),
    };
    Some(match value.data() {
        _ if value.marks().sensitive => "has a sensitive value".into(),
        _ if value.marks().ephemeral => "has an ephemeral value".into(),
        Data::Unknown(unknown) if unknown.ty == Type::Dynamic => return None,
        Data::Unknown(unknown) => format!("is {}, not known yet", kind(&unknown.ty)),
        Data::Object(entries) if entries.is_empty() => "is object with no attributes".into(),
        Data::Object(entries) => sized("object", entries.len(), "attribute"),
        Data::Map(_) | Data::List(_) | Data::Set(_) | Data::Tuple(_) => {
            sized(&kind(&value.ty()), value.children().count(), "element")
        }
        Data::String(text) if text.len() > MAX_SHOWN_BYTES => {
            format!("is {:?}...", &text[..text.floor_char_boundary(MAX_SHOWN_BYTES)])
        }
        _ => format!("is {value:?}"),
    })
}

/// Names a type without listing its attributes, because their names may come from a secret.
fn kind(ty: &Type) -> String {
    match ty {
        Type::List(element) => format!("list of {}", kind(element)),
        Type::Set(element) => format!("set of {}", kind(element)),
        Type::Map(element) => format!("map of {}", kind(element)),

        Type::Dynamic => "dynamic".into(),
        other => other.to_string(),
    }
}
