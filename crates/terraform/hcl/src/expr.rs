//! The syntax tree of expressions. Chains of operators and of steps are flat, so the depth of a
//! tree is bounded by the parser's nesting limit and every walk over it may recurse.

use std::fmt;
use std::sync::{Arc, OnceLock};

use trueup_diagnostic::{Diagnostics, Span};
use trueup_value::Value;

use crate::{Step, Traversal};

/// An expression in either syntax. Clones share the tree.
#[derive(Clone)]
pub struct Expr(Arc<(Span, ExprKind)>);

impl Expr {
    pub(crate) fn new(kind: ExprKind, span: Span) -> Self {
        Self(Arc::new((span, kind)))
    }

    /// An expression that yields `value`, for what has no source text of its own.
    pub fn from_value(value: Value, span: Span) -> Self {
        Self::new(ExprKind::Literal(value), span)
    }

    pub fn span(&self) -> Span {
        self.0.0
    }

    /// Shared by all clones, and by no other expression while one of them lives.
    pub(crate) fn address(&self) -> *const () {
        Arc::as_ptr(&self.0).cast()
    }

    pub(crate) fn kind(&self) -> &ExprKind {
        &self.0.1
    }
}

/// Shows only the place, because a literal may be a secret.
impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr({}..{})", self.span().start, self.span().end)
    }
}

/// An identifier or a block label, and where it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub text: Arc<str>,
    pub span: Span,
}

impl Name {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A function call. A provider's function has its whole name: `provider::aws::arn_parse`.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Expr>,
    /// The last argument is followed by `...`.
    pub expands_last: bool,
}

pub(crate) enum ExprKind {
    /// Also a string without interpolations, and a literal part of a template.
    Literal(Value),
    /// An object key that is a bare name, and so stands for itself.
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
    /// `%{ for }`, which joins the strings that it yields.
    Join(Box<For>),
    JsonString(Box<JsonString>),
    /// Its keys are JSON strings, in the order written and with any repeats.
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

/// `k, v in collection`.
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

/// Whether a JSON string is a template, an expression or plain text depends on who reads it.
pub(crate) struct JsonString {
    pub text: Arc<str>,
    /// The nesting around the string, which counts toward that of its template.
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
