//! Parses expressions: operators (by precedence climbing), operands, attribute accesses, indexes
//! and splats.

use trueup_diagnostic::{Diagnostic, Span};
use trueup_value::{Number, Value};

use super::Parsed;
use super::cursor::{Expected, LineEndings, Parser};
use crate::expr::{Accessor, BinaryOperator, ExprKind, UnaryOperator};
use crate::token::{Kind, Token};
use crate::{Call, Expr, Key, Name, Step, StepKind, Traversal};

const OPERAND: Expected = Expected {
    summary: "Invalid expression",
    what: "a value",
    hint: "Write a literal, a reference or a call. To go on in the next line, use parentheses.",
};
const END_OF_EXPRESSION: Expected = Expected {
    summary: "Extra characters after expression",
    what: "the end of the expression",
    hint: "Put text in double quotes, and operators between values.",
};
const OTHERWISE: Expected = Expected {
    summary: "Missing false expression in conditional",
    what: "\":\"",
    hint: "Write condition ? a : b. To spread it over several lines, use parentheses.",
};
const CLOSE_PAREN: Expected = Expected {
    summary: "Unbalanced parentheses",
    what: "\")\"",
    hint: "Close the parenthesis, or put an operator between the values.",
};
const CLOSE_INDEX: Expected = Expected {
    summary: "Missing close bracket on index",
    what: "\"]\"",
    hint: "An index holds one key: write a[key], or a[*] for every element.",
};
const ATTRIBUTE: Expected = Expected {
    summary: "Invalid attribute name",
    what: "a name after the dot",
    hint: "For a key that is not a plain name, write a[\"key\"].",
};
const FUNCTION: Expected = Expected {
    summary: "Invalid function call",
    what: "the rest of a function call",
    hint: "Call a provider's function as provider::NAME::FUNCTION(...).",
};
const AFTER_ARGUMENT: Expected = Expected {
    summary: "Missing argument separator",
    what: "\",\" or \")\"",
    hint: "Separate arguments with commas, and close the call. Only the last may end in \"...\".",
};

impl Parser<'_> {
    pub(super) fn standalone_expression(mut self) -> Parsed<Expr> {
        let expr = self.expression()?;
        self.expect(Kind::End, &END_OF_EXPRESSION)?;
        Ok(expr)
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let condition = self.operators(0)?;
        match self.take_if(Kind::Question) {
            Some(_) => self.nested(self.lines, |parser| parser.conditional(condition)),
            None => Ok(condition),
        }
    }

    fn conditional(&mut self, condition: Expr) -> Parsed<Expr> {
        let then = self.expression()?;
        self.expect(Kind::Colon, &OTHERWISE)?;
        let otherwise = self.expression()?;
        let span = condition.span().to(otherwise.span());
        Ok(Expr::new(ExprKind::Conditional { condition, then, otherwise }, span))
    }

    /// Parses an operand, and the operators after it whose precedence is higher than `min_precedence`.
    fn operators(&mut self, min_precedence: u8) -> Parsed<Expr> {
        let first = self.operand()?;
        let mut rest = Vec::new();
        while let Some((operator, precedence)) = binary_operator(self.peek().kind)
            && precedence > min_precedence
        {
            self.take();
            rest.push((operator, self.nested(self.lines, |parser| parser.operators(precedence))?));
        }
        let Some((_, last)) = rest.last() else { return Ok(first) };
        let span = first.span().to(last.span());
        Ok(Expr::new(ExprKind::Binary(first, rest), span))
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let first = self.peek();
        let parse: fn(&mut Self, Token) -> Parsed<ExprKind> = match first.kind {
            Kind::Name => Self::named,
            Kind::Number => |parser, token| Ok(ExprKind::Literal(parser.number(token)?.into())),
            Kind::OpenQuote | Kind::OpenHeredoc => Self::template,
            Kind::OpenParen => Self::parentheses,
            Kind::OpenBracket => Self::tuple,
            Kind::OpenBrace => Self::object,
            Kind::Minus | Kind::Bang => Self::unary,
            _ => return Err(self.missing_operand()),
        };
        self.take();
        let term = parse(self, first)?;
        self.with_accessors(term, first)
    }

    fn missing_operand(&self) -> Diagnostic {
        let starts_heredoc = self.input.text[self.peek().start as usize..].starts_with("<<");
        let hint = "Start a heredoc with <<NAME or <<-NAME, and nothing else on that line.";
        self.unexpected(&OPERAND).maybe_hint(starts_heredoc.then(|| hint.into()))
    }

    fn unary(&mut self, sign: Token) -> Parsed<ExprKind> {
        let operator =
            if sign.kind == Kind::Minus { UnaryOperator::Negate } else { UnaryOperator::Not };
        Ok(ExprKind::Unary(operator, self.nested(self.lines, Self::operand)?))
    }

    fn parentheses(&mut self, open: Token) -> Parsed<ExprKind> {
        self.nested(LineEndings::Ignored, |parser| {
            let inner = parser.expression()?;
            parser.close(open, &CLOSE_PAREN)?;
            Ok(ExprKind::Parentheses(inner))
        })
    }

    fn number(&self, token: Token) -> Parsed<Number> {
        super::text::number(self.text(token), self.input.span_of(token))
    }

    fn named(&mut self, token: Token) -> Parsed<ExprKind> {
        if matches!(self.peek().kind, Kind::OpenParen | Kind::DoubleColon) {
            return self.call(token);
        }
        Ok(match super::text::keyword(self.text(token)) {
            Some(value) => ExprKind::Literal(value),
            None => ExprKind::Reference(Traversal { root: self.name(token), steps: Vec::new() }),
        })
    }

    fn function_name(&mut self, first: Token) -> Parsed<Name> {
        let mut text = self.text(first).to_owned();
        while self.take_if(Kind::DoubleColon).is_some() {
            text.extend(["::", &self.expect_name(&FUNCTION)?]);
        }
        Ok(Name { text: text.into(), span: self.span_from(first) })
    }

    fn call(&mut self, first: Token) -> Parsed<ExprKind> {
        let name = self.function_name(first)?;
        let open = self.expect(Kind::OpenParen, &FUNCTION)?;
        self.nested(LineEndings::Ignored, |parser| {
            let (arguments, ends_in_value) = parser.comma_separated(open)?;
            let expands_last = ends_in_value && parser.take_if(Kind::Ellipsis).is_some();
            parser.close(open, &AFTER_ARGUMENT)?;
            Ok(ExprKind::Call(Call { name, arguments, expands_last }))
        })
    }

    /// Parses the accessors after `term`. If it is a reference, the leading literal steps become
    /// part of it, so that the scope sees them when it resolves the reference.
    fn with_accessors(&mut self, mut term: ExprKind, first: Token) -> Parsed<Expr> {
        let mut span = self.span_from(first);
        let mut accessors = self.accessors()?.into_iter().peekable();
        if let ExprKind::Reference(traversal) = &mut term {
            while let Some(Accessor::Step(step)) =
                accessors.next_if(|next| matches!(next, Accessor::Step(_)))
            {
                span = span.to(step.span);
                traversal.steps.push(step);
            }
        }
        let (mut base, mut accessors) = (Expr::new(term, span), Vec::from_iter(accessors));
        // In `a.*.id[count.index]`, make the splat an expression of its own, so that the memo can
        // cache its result.
        if let Some(at) = accessors.iter().position(|it| matches!(it, Accessor::Splat(..)))
            && at + 1 < accessors.len()
        {
            let span = span.to(accessors[at].last_span());
            base = Expr::new(ExprKind::Access(base, accessors.drain(..=at).collect()), span);
        }
        Ok(match accessors.is_empty() {
            true => base,
            false => Expr::new(ExprKind::Access(base, accessors), self.span_from(first)),
        })
    }

    fn accessors(&mut self) -> Parsed<Vec<Accessor>> {
        let mut accessors = Vec::new();
        loop {
            if let Some(dot) = self.take_if(Kind::Dot) {
                accessors.push(self.after_dot(dot)?);
            } else if let Some(open) = self.take_if(Kind::OpenBracket) {
                accessors.push(self.after_bracket(open)?);
            } else {
                return Ok(accessors);
            }
        }
    }

    /// Parses what follows a dot. The legacy splat `.*` applies only the dotted steps after it to
    /// each element, so in `a.*.b[0]` the index applies to the resulting list.
    fn after_dot(&mut self, dot: Token) -> Parsed<Accessor> {
        if self.take_if(Kind::Star).is_none() {
            return self.dotted_step(dot);
        }
        let span = self.span_from(dot);
        let mut each = Vec::new();
        while let Some(dot) = self.take_if(Kind::Dot) {
            if self.peek().kind == Kind::Star {
                let detail = "A \".*\" splat cannot stand inside another.";
                let problem = Diagnostic::error("Nested splat expression not allowed", detail);
                return Err(problem.at(self.input.span_of(self.peek())).hint("Write [*] instead."));
            }
            each.push(self.dotted_step(dot)?);
        }
        Ok(Accessor::Splat(each, span))
    }

    fn dotted_step(&mut self, dot: Token) -> Parsed<Accessor> {
        let Some(token) = self.take_if(Kind::Number) else {
            let kind = StepKind::Attribute(self.expect_name(&ATTRIBUTE)?.text);
            return Ok(Accessor::Step(Step { kind, span: self.span_from(dot) }));
        };
        let span = self.span_from(dot);
        if self.text(token).contains('.') {
            let detail = "Two indexes in a row cannot both be written with a dot.";
            let problem = Diagnostic::error("Invalid legacy index syntax", detail);
            return Err(problem.at(span).hint("Use brackets, as in a[0][1]."));
        }
        Ok(index(Expr::from_value(Value::from(self.number(token)?), span), span))
    }

    fn after_bracket(&mut self, open: Token) -> Parsed<Accessor> {
        if self.take_if(Kind::Star).is_some() {
            self.close(open, &CLOSE_INDEX)?;
            let span = self.span_from(open);
            return Ok(Accessor::Splat(self.nested(self.lines, Self::accessors)?, span));
        }
        self.nested(LineEndings::Ignored, |parser| {
            let key = parser.expression()?;
            parser.close(open, &CLOSE_INDEX)?;
            Ok(index(key, parser.span_from(open)))
        })
    }
}

fn index(key: Expr, span: Span) -> Accessor {
    let literal = match key.kind() {
        ExprKind::Literal(value) => Key::of(value),
        _ => None,
    };
    match literal {
        Some(key) => Accessor::Step(Step { kind: StepKind::Index(key), span }),
        None => Accessor::Index(key, span),
    }
}

/// The binary operator for a token, and its precedence.
fn binary_operator(kind: Kind) -> Option<(BinaryOperator, u8)> {
    Some(match kind {
        Kind::Or => (BinaryOperator::Or, 1),
        Kind::And => (BinaryOperator::And, 2),
        Kind::Equal => (BinaryOperator::Equal, 3),
        Kind::NotEqual => (BinaryOperator::NotEqual, 3),
        Kind::Less => (BinaryOperator::Less, 4),
        Kind::LessOrEqual => (BinaryOperator::LessOrEqual, 4),
        Kind::Greater => (BinaryOperator::Greater, 4),
        Kind::GreaterOrEqual => (BinaryOperator::GreaterOrEqual, 4),
        Kind::Plus => (BinaryOperator::Add, 5),
        Kind::Minus => (BinaryOperator::Subtract, 5),
        Kind::Star => (BinaryOperator::Multiply, 6),
        Kind::Slash => (BinaryOperator::Divide, 6),
        Kind::Percent => (BinaryOperator::Modulo, 6),
        _ => return None,
    })
}
