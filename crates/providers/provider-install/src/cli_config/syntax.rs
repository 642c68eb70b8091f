//! Parses HCL 1 and JSON, the two syntaxes of CLI configuration.
//!
//! This is written by hand because it must accept what OpenTofu's HCL 1 parser does. HCL 2 parsers
//! refuse forms that these files need, such as a quoted name on the left of `=`.

use trueup_diagnostic::{Diagnostic, SourceFile, Span};

use super::invalid;
use crate::Result;

const MAX_NESTING: usize = 64;

/// A key and its value. A labelled block, `a "b" { }`, is read as `a = { b = { } }`.
pub(super) struct Item {
    pub(super) key: String,
    pub(super) span: Span,
    pub(super) value: Node,
}

pub(super) enum Node {
    /// A string, number or keyword.
    Text(String),
    List(Vec<Node>),
    Object(Vec<Item>),
}

pub(super) fn parse(file: &SourceFile) -> Result<Vec<Item>> {
    let mut parser = Parser { file, rest: file.text.trim_start_matches('\u{feff}') };
    let items = if parser.eat("{") { parser.object(0)? } else { parser.items(0)? };
    match parser.peek() {
        None => Ok(items),
        Some(_) => Err(parser.expected("a name")),
    }
}

struct Parser<'a> {
    file: &'a SourceFile,
    rest: &'a str,
}

impl Parser<'_> {
    fn items(&mut self, depth: usize) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while !matches!(self.peek(), None | Some('}')) {
            items.push(self.item(depth)?);
            self.eat(",");
        }
        Ok(items)
    }

    fn item(&mut self, depth: usize) -> Result<Item> {
        self.check_depth(depth)?;
        let start = self.offset();
        let key = self.text("a name")?;
        let span = Span::new(self.file.id, start, self.offset());
        let value = if self.eat("=") || self.eat(":") || self.peek() == Some('{') {
            self.value(depth + 1)?
        } else if self.peek().is_some_and(|c| c == '"' || is_word(c)) {
            Node::Object(vec![self.item(depth + 1)?])
        } else {
            return Err(self.expected("\"=\" or \"{\""));
        };
        Ok(Item { key, span, value })
    }

    fn value(&mut self, depth: usize) -> Result<Node> {
        self.check_depth(depth)?;
        if self.eat("{") {
            self.object(depth).map(Node::Object)
        } else if self.eat("[") {
            self.list(depth).map(Node::List)
        } else if self.eat("<<") {
            self.heredoc().map(Node::Text)
        } else {
            self.text("a value").map(Node::Text)
        }
    }

    fn object(&mut self, depth: usize) -> Result<Vec<Item>> {
        let items = self.items(depth)?;
        if self.eat("}") { Ok(items) } else { Err(self.expected("\"}\"")) }
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        while !self.eat("]") {
            nodes.push(self.value(depth + 1)?);
            if !self.eat(",") && self.peek() != Some(']') {
                return Err(self.expected("\",\" or \"]\""));
            }
        }
        Ok(nodes)
    }

    fn heredoc(&mut self) -> Result<String> {
        let mut lines = self.rest.split_inclusive('\n');
        let opening = lines.next().unwrap_or_default();
        let mut end = opening.len();
        for line in lines {
            if line.trim() == opening.trim().trim_start_matches('-') {
                let text = self.rest[opening.len()..end].into();
                self.rest = &self.rest[end + line.len()..];
                return Ok(text);
            }
            end += line.len();
        }
        Err(self.expected("a line that ends this heredoc"))
    }

    fn text(&mut self, what: &str) -> Result<String> {
        if self.peek() == Some('"') {
            return self.string();
        }
        let (word, rest) =
            self.rest.split_at(self.rest.find(|c| !is_word(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        if word.is_empty() { Err(self.expected(what)) } else { Ok(word.into()) }
    }

    fn string(&mut self) -> Result<String> {
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else {
            return Err(self.expected("a string on one line, with each backslash doubled"));
        };
        self.rest = &self.rest[strings.byte_offset()..];
        Ok(text)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Skips spaces and comments, and returns the next character without consuming it.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.starts_with('#') || self.rest.starts_with("//") {
                self.rest = self.rest.split_once('\n').unwrap_or_default().1;
            } else if let Some((_, rest)) =
                self.rest.strip_prefix("/*").and_then(|it| it.split_once("*/"))
            {
                self.rest = rest;
            } else {
                return self.rest.chars().next();
            }
        }
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > MAX_NESTING { Err(self.expected("less nesting")) } else { Ok(()) }
    }

    fn offset(&self) -> usize {
        self.file.text.len() - self.rest.len()
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let span = Span::new(self.file.id, self.offset(), self.offset());
        invalid(span, format!("Expected {what} here."))
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || "_-.".contains(c)
}
