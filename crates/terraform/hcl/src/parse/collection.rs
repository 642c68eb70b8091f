//! Tuples, objects and `for` expressions.

use trueup_diagnostic::Diagnostic;

use super::Parsed;
use super::cursor::{Expected, LineEndings, Parser};
use crate::Expr;
use crate::expr::{ExprKind, For, ForHeader};
use crate::token::{Kind, Token};

const AFTER_ELEMENT: Expected = Expected {
    summary: "Missing item separator",
    what: "\",\" or \"]\"",
    hint: "Separate elements with commas, even on separate lines, and close the list.",
};
const AFTER_KEY: Expected = Expected {
    summary: "Missing key/value separator",
    what: "\"=\" after the key",
    hint: "Write key = value, and quote a key that is not a plain name.",
};
const AFTER_ITEM: Expected = Expected {
    summary: "Missing attribute separator",
    what: "\",\", a new line or \"}\"",
    hint: "Separate items with commas or line ends, and close the object.",
};

const fn in_for(what: &'static str) -> Expected {
    Expected {
        summary: "Invalid 'for' expression",
        what,
        hint: "Write [for v in list : value] or {for k, v in map : key => value}.",
    }
}

impl Parser<'_> {
    pub(super) fn tuple(&mut self, open: Token) -> Parsed<ExprKind> {
        self.nested(LineEndings::Ignored, |parser| {
            if parser.take_keyword("for") {
                return parser.for_expression(open);
            }
            let (elements, _) = parser.comma_separated(open)?;
            parser.close(open, &AFTER_ELEMENT)?;
            Ok(ExprKind::Tuple(elements))
        })
    }

    /// Parses comma-separated expressions up to the bracket that closes `open`. The flag is true if
    /// the last expression has no trailing comma.
    pub(super) fn comma_separated(&mut self, open: Token) -> Parsed<(Vec<Expr>, bool)> {
        let mut values = Vec::new();
        while !self.is_at_closer(open) {
            values.push(self.expression()?);
            if self.take_if(Kind::Comma).is_none() {
                return Ok((values, true));
            }
        }
        Ok((values, false))
    }

    fn is_at_closer(&self, open: Token) -> bool {
        let next = self.peek().kind;
        next == Kind::End || Some(next) == open.kind.closer()
    }

    pub(super) fn object(&mut self, open: Token) -> Parsed<ExprKind> {
        match self.take_keyword("for") {
            true => self.nested(LineEndings::Ignored, |parser| parser.for_expression(open)),
            false => self.nested(LineEndings::Significant, |parser| parser.object_items(open)),
        }
    }

    fn object_items(&mut self, open: Token) -> Parsed<ExprKind> {
        let mut items = Vec::new();
        self.skip_line_ends();
        while !self.is_at_closer(open) {
            let key = object_key(self.expression()?);
            if self.take_if(Kind::Colon).is_none() {
                self.expect(Kind::Assign, &AFTER_KEY)?;
            }
            items.push((key, self.expression()?));
            if self.take_if(Kind::Comma).is_none() && !self.peek().kind.ends_line() {
                break;
            }
            self.skip_line_ends();
        }
        self.close(open, &AFTER_ITEM)?;
        Ok(ExprKind::Object(items))
    }

    /// Reads `k, v in collection`.
    pub(super) fn for_header(&mut self) -> Parsed<ForHeader> {
        let variable = in_for("a variable name");
        let first = self.expect_name(&variable)?;
        let (key_name, value_name) = match self.take_if(Kind::Comma) {
            Some(_) => (Some(first), self.expect_name(&variable)?),
            None => (None, first),
        };
        if !self.take_keyword("in") {
            return Err(self.unexpected(&in_for("\"in\"")));
        }
        Ok(ForHeader { key_name, value_name, collection: self.expression()? })
    }

    fn for_expression(&mut self, open: Token) -> Parsed<ExprKind> {
        let makes_object = open.kind == Kind::OpenBrace;
        let header = self.for_header()?;
        self.expect(Kind::Colon, &in_for("\":\""))?;
        let mut key = None;
        if makes_object {
            key = Some(self.expression()?);
            self.expect(Kind::Arrow, &in_for("\"=>\", since braces make an object"))?;
        }
        let value = self.expression()?;
        if !makes_object && matches!(self.peek().kind, Kind::Arrow | Kind::Ellipsis) {
            return Err(self.key_in_tuple());
        }
        let groups = self.take_if(Kind::Ellipsis).is_some();
        let condition = self.take_keyword("if").then(|| self.expression()).transpose()?;
        self.close(open, &in_for("\"if\" or the closing bracket"))?;
        Ok(ExprKind::For(Box::new(For { header, key, value, condition, groups })))
    }

    fn key_in_tuple(&self) -> Diagnostic {
        self.unexpected(&in_for("\"if\" or \"]\""))
            .hint("Keys and grouping need an object: write {for ...} in braces.")
    }
}

fn object_key(key: Expr) -> Expr {
    match key.as_keyword() {
        Some(name) => Expr::new(ExprKind::BareKey(name), key.span()),
        None => key,
    }
}
