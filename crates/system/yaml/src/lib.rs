//! Reads the first document of a YAML file into a tree of [`Node`]s with source positions.
//!
//! A scalar keeps its text, so `1.10` stays as written. Pulumi's settings and the checks on YAML
//! strings both use this tree. It does not serve `yamldecode`, whose results must equal Go's.
//!
//! The tree is built here from the events of `saphyr-parser`. The loader of the `saphyr` crate has
//! no limit on depth, and it cannot leave aliases unresolved, which the checks need.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use trueup_diagnostic::{SourceFile, Span};

const MAX_DEPTH: usize = 100;
/// Aliases can multiply a few lines into more nodes than memory holds.
const MAX_NODES: usize = 1 << 20;

#[derive(Clone)]
pub struct Node {
    pub content: Content,
    /// The line on which the node starts. For a value in a map, it is the line of the key.
    pub span: Option<Span>,
}

#[derive(Clone)]
pub enum Content {
    Null,
    /// A plain scalar is one without quotes, which may stand for a number or a boolean.
    Scalar {
        text: String,
        is_plain: bool,
    },
    List(Vec<Node>),
    /// The entries in the order of the file. If a key is repeated, the last entry counts.
    Map(Vec<(String, Node)>),
    /// A node that [`Mode::Literal`] does not interpret.
    Unresolved,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Expands aliases and merge keys, ignores tags, and refuses a key that is not a string.
    Resolve,
    /// Leaves aliases, tagged scalars and maps with a merge key unresolved, and reads a key that is
    /// not a string as an empty one. This suits a file that another program will interpret.
    Literal,
}

pub struct Error {
    /// A clause that says what is wrong, without a full stop.
    pub reason: String,
    pub line: usize,
}

impl Node {
    pub const NULL: Self = Self { content: Content::Null, span: None };

    /// A file without a document is null.
    pub fn parse(file: &SourceFile, mode: Mode) -> Result<Self, Error> {
        let parser = Parser::new_from_str(&file.text);
        let mut reader = Reader { parser, file, mode, line: 1, anchors: HashMap::new(), nodes: 0 };
        reader.document().map_err(|reason| Error { reason, line: reader.line })
    }

    /// The value of `key`. It is null if the key is missing, or if this node is not a map.
    pub fn get(&self, key: &str) -> &Node {
        let Content::Map(entries) = &self.content else { return &Self::NULL };
        entries.iter().rfind(|(name, _)| name == key).map_or(&Self::NULL, |(_, node)| node)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Scalar { text, .. } = &self.content { Some(text) } else { None }
    }
}

/// The span of a line without its indentation. Lines are counted from 1.
pub fn line_span(file: &SourceFile, line: usize) -> Option<Span> {
    let (start, text) = file.line(line)?;
    let (start, indent) = (start as usize, text.len() - text.trim_start().len());
    Some(Span::new(file.id, start + indent, start + text.len()))
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    file: &'a SourceFile,
    mode: Mode,
    /// The line of the latest event.
    line: usize,
    /// The node of each anchor, with the number of nodes in it.
    anchors: HashMap<usize, (Node, usize)>,
    /// How many nodes the tree has so far, including the copies that aliases make.
    nodes: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, String> {
        let (event, line) = match self.parser.next() {
            Some(Ok((event, span))) => (Ok(event), span.start.line()),
            Some(Err(error)) => (Err(error.info().into()), error.marker().line()),
            None => (Ok(Event::StreamEnd), self.line),
        };
        self.line = line;
        event
    }

    fn document(&mut self) -> Result<Node, String> {
        let (Event::StreamStart, Event::DocumentStart(_)) = (self.next()?, self.next()?) else {
            return Ok(Node::NULL);
        };
        let root = self.node(0)?;
        self.next().map(|_| root.unwrap_or(Node::NULL))
    }

    /// Returns `None` at the end of a list or a map.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, String> {
        let (event, before) = (self.next()?, self.nodes);
        let (span, is_literal) = (line_span(self.file, self.line), self.mode == Mode::Literal);
        self.nodes += 1;
        let (anchor, content) = match event {
            _ if depth > MAX_DEPTH || self.nodes > MAX_NODES => {
                return Err("it is too large".into());
            }
            Event::Alias(_) | Event::Scalar(.., Some(_)) if is_literal => (0, Content::Unresolved),
            Event::Alias(anchor) => {
                let (node, size) =
                    self.anchors.get(&anchor).ok_or("an alias is inside its anchor")?;
                self.nodes += size;
                return Ok(Some(node.clone()));
            }
            Event::Scalar(text, style, anchor, _) => match (&*text, style == ScalarStyle::Plain) {
                ("" | "~" | "null", true) => (anchor, Content::Null),
                (_, is_plain) => (anchor, Content::Scalar { text: text.into(), is_plain }),
            },
            Event::SequenceStart(anchor, _) => (anchor, Content::List(self.children(depth)?)),
            Event::MappingStart(anchor, _) => (anchor, self.map(depth)?),
            _ => return Ok(None),
        };
        let node = Node { content, span };
        self.anchors.extend((anchor != 0).then(|| (anchor, (node.clone(), self.nodes - before))));
        Ok(Some(node))
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>, String> {
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }

    fn map(&mut self, depth: usize) -> Result<Content, String> {
        let (mut nodes, is_literal) =
            (self.children(depth)?.into_iter(), self.mode == Mode::Literal);
        let (mut merged, mut entries) = (Vec::new(), Vec::new());
        while let (Some(key), Some(value)) = (nodes.next(), nodes.next()) {
            let name = key.text().or(is_literal.then_some("")).ok_or("a key is not a string")?;
            match (name, value.content) {
                ("<<", _) if is_literal => return Ok(Content::Unresolved),
                ("<<", Content::Map(inherited)) => merged.extend(inherited),
                (name, content) => entries.push((name.into(), Node { content, span: key.span })),
            }
        }
        merged.extend(entries);
        Ok(Content::Map(merged))
    }
}

#[cfg(test)]
mod tests {
    use trueup_diagnostic::Sources;

    use super::*;

    fn parse(text: &str, mode: Mode) -> Result<Node, String> {
        Node::parse(&Sources::default().add("a.yaml", text), mode).map_err(|error| error.reason)
    }

    #[test]
    fn aliases_and_merge_keys_are_resolved_only_on_request() {
        let text = "base: &b {x: 1.10, y: 1}\ncopy: *b\nmerged: {y: 2, <<: *b}\ntagged: !t 3";
        let root = parse(text, Mode::Resolve).unwrap();
        assert_eq!(root.get("copy").get("x").text(), Some("1.10"));
        assert_eq!(
            ["x", "y"].map(|it| root.get("merged").get(it).text()),
            [Some("1.10"), Some("2")]
        );
        let root = parse(text, Mode::Literal).unwrap();
        for key in ["copy", "merged", "tagged"] {
            assert!(matches!(root.get(key).content, Content::Unresolved), "{key}");
        }
    }

    #[test]
    fn a_key_must_be_a_string_unless_the_file_is_read_literally() {
        assert_eq!(parse("a: {{b}}", Mode::Resolve).err().unwrap(), "a key is not a string");
        assert!(parse("a: {{b}}", Mode::Literal).is_ok());
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
        let bomb = String::from("a0: &a0 x\n") + &String::from_iter((1..20).map(level));
        for text in [bomb, "- ".repeat(100_000)] {
            assert_eq!(parse(&text, Mode::Resolve).err().unwrap(), "it is too large");
        }
    }
}
