//! Static analysis of expressions: reading their structure without evaluating them.

use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics};

use crate::expr::{Accessor, ExprKind, For};
use crate::{Call, Expr, Name, Step, Traversal, parse};

/// A step of [`Expr::as_dynamic_traversal`].
#[derive(Clone, Debug)]
pub enum DynamicStep {
    Static(Step),
    Index(Expr),
}

/// The evaluator implements this function itself, so it never reaches [`crate::Scope::call`].
pub(crate) const CONVERT: &str = "convert";

impl Call {
    /// Whether this calls `convert`, which takes a value and a type.
    pub(crate) fn is_conversion(&self) -> bool {
        self.name.strip_prefix("core::").unwrap_or(&self.name) == CONVERT
    }
}

impl Expr {
    /// Reads the expression as a static reference, such as `a.b[0]` or in JSON `"a.b[0]"`. The
    /// keywords `true`, `false` and `null` count as names.
    pub fn as_traversal(&self) -> Result<Traversal, Diagnostic> {
        let bare = |text: &str| Traversal {
            root: Name { text: text.into(), span: self.span() },
            steps: Vec::new(),
        };
        let traversal = match self.kind() {
            ExprKind::Reference(traversal) => Some(traversal.clone()),
            ExprKind::BareKey(name) => Some(bare(name)),
            ExprKind::Literal(value) if value.is_null() => Some(bare("null")),
            ExprKind::Literal(value) => value.as_bool().map(|flag| bare(&flag.to_string())),
            ExprKind::JsonString(_) => self.to_native().ok().and_then(|e| e.as_traversal().ok()),
            _ => None,
        };
        traversal.ok_or_else(|| {
            self.not_static("A reference is required here.")
                .hint("Write a name followed only by attributes and literal indexes, unquoted.")
        })
    }

    /// Reads the expression as a single name, such as `all` or `string`. In JSON the name is in a
    /// string.
    pub fn as_keyword(&self) -> Option<Arc<str>> {
        self.as_traversal().ok().filter(|found| found.steps.is_empty()).map(|found| found.root.text)
    }

    /// The elements of `[a, b]`.
    pub fn as_list(&self) -> Result<&[Expr], Diagnostic> {
        match self.kind() {
            ExprKind::Tuple(elements) => Ok(elements),
            _ => Err(self
                .not_static("A list written out in brackets is required here.")
                .hint("Write it as [a, b].")),
        }
    }

    /// The keys and values of `{ a = b }`.
    pub fn as_map(&self) -> Result<&[(Expr, Expr)], Diagnostic> {
        match self.kind() {
            ExprKind::Object(items) | ExprKind::JsonObject(items) => Ok(items),
            _ => Err(self
                .not_static("A map written out in braces is required here.")
                .hint("Write it as { key = value }.")),
        }
    }

    /// Reads the expression as a function call, such as `f(a, b)` or in JSON `"f(a, b)"`.
    pub fn as_call(&self) -> Option<Call> {
        match self.to_native().ok()?.kind() {
            ExprKind::Call(call) => Some(call.clone()),
            _ => None,
        }
    }

    /// The text of a native string that has no interpolations, or the raw text of any JSON string.
    pub fn as_string(&self) -> Option<&str> {
        match self.kind() {
            ExprKind::Literal(value) => value.as_str(),
            ExprKind::JsonString(string) => Some(&string.text),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.kind() {
            ExprKind::Literal(value) => value.as_bool(),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind(), ExprKind::Literal(value) if value.is_null())
    }

    /// Whether this is a quoted string or heredoc in native syntax, with or without interpolations.
    pub fn is_quoted(&self) -> bool {
        match self.kind() {
            ExprKind::Literal(value) => value.as_str().is_some(),
            kind => matches!(kind, ExprKind::Template(_) | ExprKind::Interpolation(_)),
        }
    }

    /// Parses a JSON string, such as `"a.b[count.index]"`, as a native expression. Any other
    /// expression is returned unchanged.
    pub fn to_native(&self) -> Result<Expr, Diagnostics> {
        match self.kind() {
            ExprKind::JsonString(string) => parse::embedded_expression(&string.text, self.span()),
            _ => Ok(self.clone()),
        }
    }

    /// Parses the contents of a native quoted string as an expression. This supports the legacy
    /// form `depends_on = ["a.b"]`.
    pub fn unquoted(&self) -> Option<Expr> {
        match self.kind() {
            ExprKind::Literal(text) => parse::embedded_expression(text.as_str()?, self.span()).ok(),
            _ => None,
        }
    }

    /// Reads the expression as a reference whose indexes may be expressions, such as
    /// `module.m[each.key].a.b[count.index]`.
    pub fn as_dynamic_traversal(&self) -> Option<(Name, Vec<DynamicStep>)> {
        let native = self.to_native().ok()?;
        let (base, accessors) = match native.kind() {
            ExprKind::Access(base, accessors) => (base, accessors.as_slice()),
            _ => (&native, [].as_slice()),
        };
        // As in HCL, `null`, `true` and `false` count as names here.
        let traversal = base.as_traversal().ok()?;
        let mut steps: Vec<_> = traversal.steps.iter().cloned().map(DynamicStep::Static).collect();
        for accessor in accessors {
            steps.push(match accessor {
                Accessor::Step(step) => DynamicStep::Static(step.clone()),
                Accessor::Index(key, _) => DynamicStep::Index(key.clone()),
                Accessor::Splat(..) => return None,
            });
        }
        Some((traversal.root.clone(), steps))
    }

    /// Every reference in the expression, in source order, except those to the variables of a
    /// `for`.
    pub fn variables(&self) -> Vec<&Traversal> {
        let mut found = Vec::new();
        self.walk(&mut Vec::new(), &mut |expr, bound| {
            if let ExprKind::Reference(traversal) = expr.kind()
                && !bound.contains(&traversal.root.as_str())
            {
                found.push(traversal);
            }
        });
        found
    }

    /// Every function that is called, in the order written.
    pub fn functions(&self) -> Vec<&Name> {
        let mut found = Vec::new();
        self.walk(&mut Vec::new(), &mut |expr, _| {
            if let ExprKind::Call(call) = expr.kind() {
                found.push(&call.name);
            }
        });
        found
    }

    fn not_static(&self, detail: &str) -> Diagnostic {
        Diagnostic::error("Invalid expression", detail).at(self.span())
    }

    fn walk<'a>(&'a self, bound: &mut Vec<&'a str>, visit: &mut Visitor<'a, '_>) {
        visit(self, bound);
        let mut walk = |expr: &'a Expr| expr.walk(bound, visit);
        match self.kind() {
            ExprKind::Literal(_) | ExprKind::BareKey(_) | ExprKind::Reference(_) => {}
            ExprKind::Access(base, accessors) => {
                walk(base);
                each_index(accessors, &mut walk);
            }
            // The second argument is a type, whose words are neither references nor functions.
            ExprKind::Call(call) if call.is_conversion() => {
                call.arguments.iter().take(1).for_each(walk);
            }
            ExprKind::Call(Call { arguments: parts, .. })
            | ExprKind::Tuple(parts)
            | ExprKind::Template(parts) => parts.iter().for_each(walk),
            ExprKind::Object(items) | ExprKind::JsonObject(items) => {
                items.iter().flat_map(|(key, value)| [key, value]).for_each(walk);
            }
            ExprKind::Parentheses(inner)
            | ExprKind::Unary(_, inner)
            | ExprKind::Interpolation(inner) => walk(inner),
            ExprKind::Binary(first, rest) => {
                walk(first);
                rest.iter().for_each(|(_, operand)| walk(operand));
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                [condition, then, otherwise].into_iter().for_each(walk);
            }
            ExprKind::For(each) | ExprKind::Join(each) => walk_for(each, bound, visit),
            ExprKind::JsonString(string) => string.template(self.span()).iter().for_each(walk),
        }
    }
}

/// A callback that receives each expression, and the `for` variables that are in scope there.
type Visitor<'a, 'v> = dyn FnMut(&'a Expr, &[&'a str]) + 'v;

fn walk_for<'a>(each: &'a For, bound: &mut Vec<&'a str>, visit: &mut Visitor<'a, '_>) {
    each.header.collection.walk(bound, visit);
    let outer = bound.len();
    bound.extend(each.header.key_name.iter().chain([&each.header.value_name]).map(Name::as_str));
    for part in each.key.iter().chain([&each.value]).chain(&each.condition) {
        part.walk(bound, visit);
    }
    bound.truncate(outer);
}

pub(crate) fn each_index<'a>(accessors: &'a [Accessor], visit: &mut impl FnMut(&'a Expr)) {
    for accessor in accessors {
        match accessor {
            Accessor::Step(_) => {}
            Accessor::Index(key, _) => visit(key),
            Accessor::Splat(inner, _) => each_index(inner, visit),
        }
    }
}
