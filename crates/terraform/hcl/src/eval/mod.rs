//! Evaluation of expressions.
//!
//! An expression that fails records a [`Problem`] and still yields a stand-in value. That lets one
//! run report independent errors, and it is how OpenTofu types a conditional whose other branch
//! fails.
//!
//! Two kinds of mark travel differently. Sensitivity follows OpenTofu exactly, even where it drops
//! the mark from an unknown. Origins are never dropped: an unknown result carries the origins of
//! everything that could flow into it once it is known.

mod access;
mod call;
mod conditional;
mod iteration;
mod limits;
mod memo;
mod mention;
mod operator;
mod problem;
mod scope;
mod template;

use std::collections::BTreeMap;

use trueup_diagnostic::{Diagnostics, Span};
use trueup_value::{Data, Marks, Str, Type, Value};

pub use call::LAZY_FUNCTIONS;
pub use memo::Memo;
pub use scope::{Failure, Scope};

use crate::expr::{ExprKind, JsonString};
use crate::{Expr, Step, Traversal};
use problem::{Fault, Problem, Role};

impl Expr {
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        Evaluator::run(Some(scope), |evaluator| evaluator.value(self))
    }

    /// Evaluates without variables or functions. A JSON string is then plain text.
    pub fn constant(&self) -> Result<Value, Diagnostics> {
        Evaluator::run(None, |evaluator| evaluator.value(self))
    }
}

/// Applies `steps` to `value`, as an expression would.
pub fn traverse(value: Value, steps: &[Step]) -> Result<Value, Diagnostics> {
    Evaluator::run(None, |evaluator| evaluator.steps(value, steps))
}

struct Evaluator<'a> {
    scope: Option<&'a dyn Scope>,
    /// The variables of the enclosing `for` expressions, innermost last.
    bound: Vec<(Str, Value)>,
    problems: Vec<Problem>,
    /// Problems that nothing catches.
    fatal: Vec<Problem>,
    /// The elements of a secret collection carry no mark while it is iterated, so messages from
    /// inside the loop must not quote any value.
    in_secret_loop: bool,
    /// A limit was passed, so nothing more is evaluated.
    is_exhausted: bool,
    /// Roughly how many steps have been taken, which tells what is worth remembering.
    effort: usize,
}

impl<'a> Evaluator<'a> {
    fn new(scope: Option<&'a dyn Scope>) -> Self {
        Self {
            scope,
            bound: Vec::new(),
            problems: Vec::new(),
            fatal: Vec::new(),
            in_secret_loop: false,
            is_exhausted: false,
            effort: 0,
        }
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
                // One from inside a template file is about other names.
                if it.span == span {
                    it.values.clone_from(&values);
                }
                it
            })
        });
        Err(rendered.collect::<Diagnostics>().deduplicated())
    }

    fn value(&mut self, expr: &'a Expr) -> Value {
        if self.is_exhausted {
            return Value::unknown(Type::Dynamic);
        }
        let before = self.problems.len();
        self.effort += 1;
        let value = match self.memo_for(expr) {
            Some(memo) => self.recall_or_compute(expr, memo),
            None => self.compute(expr),
        };
        for problem in &mut self.problems[before..] {
            problem.within.get_or_insert_with(|| expr.clone());
        }
        let is_built = matches!(
            expr.kind(),
            ExprKind::Call(_)
                | ExprKind::Tuple(_)
                | ExprKind::Object(_)
                | ExprKind::JsonObject(_)
                | ExprKind::For(_)
        );
        if is_built && !self.admits(value.extent(), expr.span()) {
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
            ExprKind::Object(items) => self.object(items, Repeats::LastWins),
            ExprKind::JsonObject(items) => self.object(items, Repeats::Refused),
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

    /// Records a problem, and gives the stand-in for the value that could not be made.
    fn fail(&mut self, span: Span, fault: Fault) -> Value {
        let list = if fault.is_fatal() { &mut self.fatal } else { &mut self.problems };
        let (hides_values, bound) = (self.in_secret_loop, self.bound.clone());
        list.push(Problem { span, fault, hides_values, within: None, bound });
        Value::unknown(Type::Dynamic)
    }

    /// Runs `work`, and hands its problems to the caller to keep or to drop.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Vec<Problem>) {
        let before = self.problems.len();
        let result = work(self);
        (result, self.problems.split_off(before))
    }

    /// Converts to the primitive type that `role` needs. Null does not qualify.
    fn require(&mut self, value: &Value, role: Role, span: Span) -> Option<Value> {
        let converted = value.convert(&role.ty()).ok().filter(|value| !value.is_null());
        if converted.is_none() {
            self.fail(span, Fault::Unsuitable(role, value.clone()));
        }
        converted
    }

    /// The value of the reference's start, and how many steps that took.
    fn look_up(&self, reference: &Traversal) -> Result<(Value, usize), Fault> {
        let bound = self.bound.iter().rev().find(|(name, _)| *name == reference.root.text);
        match (bound, self.scope) {
            (Some((_, value)), _) => Ok((value.clone(), 0)),
            (None, Some(scope)) => scope.resolve(reference).map_err(Fault::Reference),
            (None, None) => Err(Fault::NoVariables),
        }
    }

    fn reference(&mut self, reference: &Traversal) -> Value {
        match self.look_up(reference) {
            Ok((value, taken)) => {
                self.steps(value, reference.steps.get(taken..).unwrap_or_default())
            }
            Err(fault) => self.fail(reference.span(), fault),
        }
    }

    /// The origins of all that `exprs` refer to, for when they cannot be evaluated yet.
    fn mentioned(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Marks {
        let references = exprs.into_iter().flat_map(Expr::variables);
        references.map(|found| origins_in(&self.attempt(|this| this.reference(found)).0)).collect()
    }

    fn json_string(&mut self, string: &'a JsonString, span: Span) -> Value {
        if self.scope.is_none() {
            return Value::string(string.text.clone());
        }
        match string.template(span) {
            Ok(template) => self.value(template),
            Err(problems) => self.fail(span, Fault::Syntax(problems.clone())),
        }
    }

    fn object(&mut self, items: &'a [(Expr, Expr)], repeats: Repeats) -> Value {
        let mut entries = BTreeMap::new();
        let (mut key_marks, mut unplaced) = (Vec::new(), Vec::new());
        for (key_expr, value) in items {
            let key = self.object_key(key_expr);
            let value = self.value(value);
            key_marks.extend(key.has_marks().then(|| key.marks().clone()));
            match shared_text(&key) {
                None => unplaced.push(value),
                Some(name) => {
                    if entries.insert(name, value).is_some() && repeats == Repeats::Refused {
                        self.fail(key_expr.span(), Fault::RepeatedProperty(key));
                    }
                }
            }
        }
        let key_marks: Marks = key_marks.into_iter().collect();
        if unplaced.is_empty() {
            return Value::object(entries).with_marks(&key_marks);
        }
        let values = entries.values().chain(&unplaced).map(origins_in);
        pending(Type::Dynamic, values.chain([Marks::from_origins(key_marks.origins)]))
    }

    fn object_key(&mut self, key: &'a Expr) -> Value {
        if let ExprKind::Reference(_) = key.kind() {
            return self.fail(key.span(), Fault::AmbiguousKey);
        }
        let before = self.problems.len();
        let value = self.value(key);
        let text =
            (self.problems.len() == before).then(|| self.require(&value, Role::Key, key.span()));
        text.flatten().unwrap_or_else(|| Value::unknown(Type::String))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Repeats {
    LastWins,
    Refused,
}

/// An unknown with all of `marks`.
fn pending(ty: Type, marks: impl IntoIterator<Item = Marks>) -> Value {
    Value::unknown(ty).with_marks(&marks.into_iter().collect())
}

/// The origins found anywhere in `value`, without its other marks.
fn origins_in(value: &Value) -> Marks {
    Marks::from_origins(value.deep_marks().origins)
}

fn shared_text(value: &Value) -> Option<Str> {
    if let Data::String(text) = value.data() { Some(text.clone()) } else { None }
}

/// Whether the type is still open. Unlike [`Value::ty`], this never looks at elements.
fn is_untyped(value: &Value) -> bool {
    (value.is_null() || !value.is_known()) && value.ty() == Type::Dynamic
}

fn is_never_null(value: &Value) -> bool {
    value.as_unknown().map_or(!value.is_null(), |unknown| unknown.refinements.not_null)
}

/// The least and the greatest length that a collection may have.
fn length_range(value: &Value) -> (usize, Option<usize>) {
    match (value.as_unknown(), value.known_length(), value.as_items()) {
        (Some(unknown), ..) => (unknown.refinements.min_length, unknown.refinements.max_length),
        (_, Some(length), _) => (length, Some(length)),
        (.., Some(may_merge)) => (1, Some(may_merge.len())),
        _ => (0, None),
    }
}
