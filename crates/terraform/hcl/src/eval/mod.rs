//! Evaluation of expressions.
//!
//! An expression that fails records a [`EvalError`] and still yields a placeholder value. This lets
//! one run report independent errors, and it is how OpenTofu finds the type of a conditional whose
//! other branch fails.
//!
//! Sensitivity and origins propagate differently. Sensitivity follows OpenTofu exactly, even where
//! OpenTofu drops the mark from an unknown. Origins are never dropped: an unknown result carries
//! the origins of everything that could flow into it once it is known.

mod access;
mod call;
mod conditional;
mod convert;
mod error;
mod failure;
mod iteration;
mod limits;
mod memo;
mod named_values;
mod operator;
mod scope;
mod template;

use std::collections::BTreeMap;

use trueup_diagnostic::{Diagnostics, Span};
use trueup_value::{Data, Marks, Str, Type, Value};

pub use call::LAZY_FUNCTIONS;
pub use failure::Failure;
pub use memo::Memo;
pub use scope::Scope;

use crate::expr::{ExprKind, JsonString};
use crate::{Expr, Step, Traversal};
use error::{Cause, EvalError, Usage};

impl Expr {
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        Evaluator::run(Some(scope), |evaluator| evaluator.value(self))
    }

    /// Evaluates without variables or functions. A JSON string is then taken as plain text, and not
    /// as a template.
    pub fn constant(&self) -> Result<Value, Diagnostics> {
        Evaluator::run(None, |evaluator| evaluator.value(self))
    }
}

/// Applies `steps` to `value`, as an expression would.
pub fn traverse(value: Value, steps: &[Step]) -> Result<Value, Diagnostics> {
    Evaluator::run(None, |evaluator| evaluator.steps(value, steps))
}

#[derive(Default)]
struct Evaluator<'a> {
    scope: Option<&'a dyn Scope>,
    /// The variables of the enclosing `for` expressions, innermost last.
    bound: Vec<(Str, Value)>,
    problems: Vec<EvalError>,
    /// Problems that `try`, `can` and conditionals must not suppress.
    fatal: Vec<EvalError>,
    /// Whether a loop over a sensitive or ephemeral collection is running. The elements carry no
    /// mark during the loop, so messages from inside it must not quote any value.
    in_secret_loop: bool,
    /// Whether a size limit was exceeded, after which nothing more is evaluated.
    limit_exceeded: bool,
    /// A rough count of evaluation steps, which the memo uses to find expensive expressions.
    steps_taken: usize,
}

impl<'a> Evaluator<'a> {
    fn new(scope: Option<&'a dyn Scope>) -> Self {
        Self { scope, ..Self::default() }
    }

    fn run(
        scope: Option<&'a dyn Scope>,
        work: impl FnOnce(&mut Self) -> Value,
    ) -> Result<Value, Diagnostics> {
        let mut evaluator = Self::new(scope);
        let value = work(&mut evaluator);
        let problems =
            if evaluator.fatal.is_empty() { evaluator.problems } else { evaluator.fatal };
        if problems.is_empty() {
            return Ok(value);
        }
        let rendered = problems.into_iter().flat_map(|problem| {
            let values = problem.named_values(scope);
            let span = Some(problem.span);
            problem.render().into_iter().map(move |mut it| {
                // A diagnostic with another span comes from inside a template file, where these
                // values do not apply.
                if it.span == span {
                    it.values.clone_from(&values);
                }
                it
            })
        });
        Err(rendered.collect::<Diagnostics>().deduplicated())
    }

    fn value(&mut self, expr: &'a Expr) -> Value {
        if self.limit_exceeded {
            return Value::unknown(Type::Dynamic);
        }
        let before = self.problems.len();
        self.steps_taken += 1;
        let value = match self.memo_for(expr) {
            Some(memo) => self.cached_or_compute(expr, memo),
            None => self.compute(expr),
        };
        for problem in &mut self.problems[before..] {
            problem.within.get_or_insert_with(|| expr.clone());
        }
        use ExprKind::{Call, For, JsonObject, Object, Tuple};
        let is_built =
            matches!(expr.kind(), Call(_) | Tuple(_) | Object(_) | JsonObject(_) | For(_));
        if is_built && !self.check_size(value.extent(), expr.span()) {
            return Value::unknown(Type::Dynamic);
        }
        value
    }

    fn compute(&mut self, expr: &'a Expr) -> Value {
        match expr.kind() {
            ExprKind::Literal(value) => value.clone(),
            ExprKind::BareKey(name) => Value::string(name.clone()),
            ExprKind::Reference(reference) => self.reference(reference),
            ExprKind::Access(base, accessors) => self.access(base, accessors),
            ExprKind::Call(call) => self.call(call, expr.span()),
            ExprKind::Tuple(elements) => Value::tuple(elements.iter().map(|e| self.value(e))),
            ExprKind::Object(items) => self.object(items, DuplicateKeys::LastWins),
            ExprKind::JsonObject(items) => self.object(items, DuplicateKeys::Error),
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => self.value(inner),
            ExprKind::Unary(operator, operand) => self.unary(*operator, operand),
            ExprKind::Binary(first, rest) => self.binary(first, rest),
            ExprKind::Conditional { condition, then, otherwise } => {
                self.conditional(condition, [then, otherwise])
            }
            ExprKind::For(each) => self.for_expression(each),
            ExprKind::Join(each) => self.join(each),
            ExprKind::Template(parts) => self.template(parts, expr.span()),
            ExprKind::JsonString(string) => self.json_string(string, expr.span()),
        }
    }

    /// Records a problem, and returns a placeholder for the value that could not be computed.
    fn fail(&mut self, span: Span, cause: Cause) -> Value {
        let list = if cause.is_fatal() { &mut self.fatal } else { &mut self.problems };
        let (hides_values, bound) = (self.in_secret_loop, self.bound.clone());
        list.push(EvalError { span, cause, hides_values, within: None, bound });
        Value::unknown(Type::Dynamic)
    }

    /// Runs `work`, and returns its problems separately so that the caller can keep or drop them.
    fn catching<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Vec<EvalError>) {
        let before = self.problems.len();
        let result = work(self);
        (result, self.problems.split_off(before))
    }

    /// Converts `value` to the primitive type that `usage` needs. Records a problem if that fails or
    /// if the value is null.
    fn require(&mut self, value: &Value, usage: Usage, span: Span) -> Option<Value> {
        let converted = value.convert(&usage.ty()).ok().filter(|value| !value.is_null());
        if converted.is_none() {
            self.fail(span, Cause::WrongType(usage, value.clone()));
        }
        converted
    }

    /// Resolves the start of `reference`. Returns its value and the number of steps that were
    /// consumed.
    fn look_up(&self, reference: &Traversal) -> Result<(Value, usize), Cause> {
        let bound = self.bound.iter().rev().find(|(name, _)| *name == reference.root.text);
        match (bound, self.scope) {
            (Some((_, value)), _) => Ok((value.clone(), 0)),
            (None, Some(scope)) => scope.resolve(reference).map_err(Cause::Reference),
            (None, None) => Err(Cause::NoVariables),
        }
    }

    fn reference(&mut self, reference: &Traversal) -> Value {
        match self.look_up(reference) {
            Ok((value, taken)) => {
                self.steps(value, reference.steps.get(taken..).unwrap_or_default())
            }
            Err(cause) => self.fail(reference.span(), cause),
        }
    }

    /// The origins of everything that `exprs` refer to, for expressions that cannot be evaluated
    /// yet.
    fn origins_of(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Marks {
        let references = exprs.into_iter().flat_map(Expr::variables);
        references.map(|found| origins_in(&self.catching(|this| this.reference(found)).0)).collect()
    }

    fn json_string(&mut self, string: &'a JsonString, span: Span) -> Value {
        if self.scope.is_none() {
            return Value::string(string.text.clone());
        }
        match string.template(span) {
            Ok(template) => self.value(template),
            Err(problems) => self.fail(span, Cause::Syntax(problems.clone())),
        }
    }

    fn object(&mut self, items: &'a [(Expr, Expr)], duplicates: DuplicateKeys) -> Value {
        let mut entries = BTreeMap::new();
        let (mut key_marks, mut with_unknown_key) = (Vec::new(), Vec::new());
        for (key_expr, value) in items {
            let key = self.object_key(key_expr);
            let value = self.value(value);
            key_marks.extend(key.has_marks().then(|| key.marks().clone()));
            match shared_text(&key) {
                None => with_unknown_key.push(value),
                Some(name) => {
                    if entries.insert(name, value).is_some() && duplicates == DuplicateKeys::Error {
                        self.fail(key_expr.span(), Cause::DuplicateProperty(key));
                    }
                }
            }
        }
        let key_marks: Marks = key_marks.into_iter().collect();
        if with_unknown_key.is_empty() {
            return Value::object(entries).with_marks(&key_marks);
        }
        let values = entries.values().chain(&with_unknown_key).map(origins_in);
        marked_unknown(Type::Dynamic, values.chain([Marks::from_origins(key_marks.origins)]))
    }

    fn object_key(&mut self, key: &'a Expr) -> Value {
        if let ExprKind::Reference(_) = key.kind() {
            return self.fail(key.span(), Cause::AmbiguousKey);
        }
        let before = self.problems.len();
        let value = self.value(key);
        let text =
            (self.problems.len() == before).then(|| self.require(&value, Usage::Key, key.span()));
        text.flatten().unwrap_or_else(|| Value::unknown(Type::String))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DuplicateKeys {
    LastWins,
    Error,
}

/// An unknown with all of `marks`.
fn marked_unknown(ty: Type, marks: impl IntoIterator<Item = Marks>) -> Value {
    Value::unknown(ty).with_marks(&marks.into_iter().collect())
}

/// The origins found anywhere in `value`, without its other marks.
fn origins_in(value: &Value) -> Marks {
    Marks::from_origins(value.deep_marks().origins)
}

fn shared_text(value: &Value) -> Option<Str> {
    if let Data::String(text) = value.data() { Some(text.clone()) } else { None }
}

/// Whether the value is a null or an unknown without a type. Unlike [`Value::ty`], this never looks
/// at elements.
fn is_untyped(value: &Value) -> bool {
    (value.is_null() || !value.is_known()) && value.ty() == Type::Dynamic
}

fn is_never_null(value: &Value) -> bool {
    value.as_unknown().map_or(!value.is_null(), |unknown| unknown.refinements.not_null)
}

/// The minimum and maximum length that a collection may have.
fn length_range(value: &Value) -> (usize, Option<usize>) {
    match (value.as_unknown(), value.known_length(), value.as_items()) {
        (Some(unknown), ..) => (unknown.refinements.min_length, unknown.refinements.max_length),
        (_, Some(length), _) => (length, Some(length)),
        (.., Some(may_merge)) => (1, Some(may_merge.len())),
        _ => (0, None),
    }
}
