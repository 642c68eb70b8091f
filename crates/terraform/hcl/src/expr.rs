//! The syntax tree of expressions.
//!
//! Chains of operators and of steps are stored flat. The depth of a tree is therefore bounded by
//! the parser's nesting limit, and code that walks a tree can safely recurse.

use std::fmt;
use std::sync::{Arc, OnceLock};

use trueup_diagnostic::{Diagnostics, Span};
use trueup_value::Value;

use crate::{Name, Step, Traversal};

/// An expression in either syntax. Clones share the tree.
#[derive(Clone)]
pub struct Expr(Arc<(Span, ExprKind)>);

impl Expr {
    pub(crate) fn new(kind: ExprKind, span: Span) -> Self {
        Self(Arc::new((span, kind)))
    }

    /// A literal expression, for a value that does not appear in any source file.
    pub fn from_value(value: Value, span: Span) -> Self {
        Self::new(ExprKind::Literal(value), span)
    }

    pub fn span(&self) -> Span {
        self.0.0
    }

    /// The identity of the expression. All clones share it, and no other expression has it while a
    /// clone is alive.
    pub(crate) fn address(&self) -> *const () {
        Arc::as_ptr(&self.0).cast()
    }

    pub(crate) fn kind(&self) -> &ExprKind {
        &self.0.1
    }
}

/// Shows only the span, because a literal may be a secret.
impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr({}..{})", self.span().start, self.span().end)
    }
}

/// A function call. The name of a provider's function is complete, as in
/// `provider::aws::arn_parse`.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Expr>,
    /// The last argument is followed by `...`.
    pub expands_last: bool,
}

pub(crate) enum ExprKind {
    /// A number, bool or null, a string without interpolations, or a literal part of a template.
    Literal(Value),
    /// An object key that is a bare name, which is taken as a string and not as a reference.
    BareKey(Arc<str>),
    Reference(Traversal),
    Access(Expr, Vec<Accessor>),
    Call(Call),
    Tuple(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Parentheses(Expr),
    Unary(UnaryOperator, Expr),
    /// Operators applied from left to right. Tighter operators are nested in the operands.
    Binary(Expr, Vec<(BinaryOperator, Expr)>),
    Conditional {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    For(Box<For>),
    /// Parts that are converted to strings and joined.
    Template(Vec<Expr>),
    /// `"${x}"`, which yields `x` unconverted.
    Interpolation(Expr),
    /// A `%{ for }` directive, which concatenates the strings from its iterations.
    Join(Box<For>),
    JsonString(Box<JsonString>),
    /// A JSON object. Its keys are JSON strings in source order, and may contain duplicates.
    JsonObject(Vec<(Expr, Expr)>),
}

pub(crate) enum Accessor {
    Step(Step),
    Index(Expr, Span),
    /// `[*]` or `.*`, with the accessors that apply to each element.
    Splat(Vec<Accessor>, Span),
}

impl Accessor {
    pub(crate) fn last_span(&self) -> Span {
        match self {
            Self::Step(Step { span, .. }) | Self::Index(_, span) => *span,
            Self::Splat(each, span) => each.last().map_or(*span, Self::last_span),
        }
    }
}

/// The `k, v in collection` part of a `for`.
pub(crate) struct ForHeader {
    pub key_name: Option<Name>,
    pub value_name: Name,
    pub collection: Expr,
}

pub(crate) struct For {
    pub header: ForHeader,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    pub groups: bool,
}

/// A string in a JSON file. Depending on where it is used, it is a template, an expression or plain
/// text.
pub(crate) struct JsonString {
    pub text: Arc<str>,
    /// The nesting depth of the string, which counts toward the nesting limit of its template.
    pub depth: usize,
    pub template: OnceLock<Result<Expr, Diagnostics>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnaryOperator {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryOperator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}
