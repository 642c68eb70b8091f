//! YAML as Pulumi's settings use it. A scalar keeps its text, so that `1.10` stays as written.

use std::collections::HashMap;
use std::path::Path;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use trueup_diagnostic::{Diagnostic, SourceFile, Sources, Span};

const MAX_DEPTH: usize = 100;
/// Aliases can multiply a few lines into more nodes than memory holds.
const MAX_NODES: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) content: Content,
    pub(crate) span: Option<Span>,
}

#[derive(Clone)]
pub(crate) enum Content {
    Null,
    /// One that is not quoted may be a number or a boolean.
    Scalar {
        text: String,
        is_plain: bool,
    },
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) const NULL: Self = Self { content: Content::Null, span: None };

    /// A file that does not exist is null.
    pub(crate) fn read(path: &Path, sources: &Sources) -> Result<Self, Diagnostic> {
        let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
        let text = match trueup_diagnostic::not_special(path).and_then(std::fs::read_to_string) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Self::NULL),
            read => read.map_err(|error| {
                Diagnostic::error(format!("Cannot read {name}"), format!("{error}."))
                    .hint("Check its permissions, and that it is UTF-8.")
            })?,
        };
        let file = sources.add(name, text.trim_start_matches('\u{feff}'));
        let parser = Parser::new_from_str(&file.text);
        let mut reader = Reader { parser, file: &file, line: 1, anchors: HashMap::new(), nodes: 0 };
        let root = reader.document().map_err(|reason| {
            let problem =
                Diagnostic::error("Invalid YAML", format!("Cannot read {}: {reason}.", file.name));
            problem.at(line_span(&file, reader.line)).hiding_source()
        })?;
        root.entries().map(drop).map(|()| root)
    }

    pub(crate) fn get(&self, key: &str) -> &Node {
        let Content::Map(entries) = &self.content else { return &Self::NULL };
        entries.iter().rfind(|(name, _)| name == key).map_or(&Self::NULL, |(_, node)| node)
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Content::Scalar { text, .. } = &self.content { Some(text) } else { None }
    }

    pub(crate) fn entries(&self) -> Result<&[(String, Node)], Diagnostic> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            Content::Null => Ok(&[]),
            _ => Err(Diagnostic::error(
                "Invalid Pulumi settings",
                "Keys and values are expected here.",
            )
            .at(self.span)
            .hiding_source()),
        }
    }
}

pub(crate) fn line_span(file: &SourceFile, line: usize) -> Option<Span> {
    let (start, text) = file.line(line)?;
    let (start, indent) = (start as usize, text.len() - text.trim_start().len());
    Some(Span::new(file.id, start + indent, start + text.len()))
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    file: &'a SourceFile,
    line: usize,
    /// Each with the number of nodes in it.
    anchors: HashMap<usize, (Node, usize)>,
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

    /// `None` at the end of a list or a map.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, String> {
        let (event, before) = (self.next()?, self.nodes);
        let span = line_span(self.file, self.line);
        self.nodes += 1;
        let (anchor, content) = match event {
            _ if depth > MAX_DEPTH || self.nodes > MAX_NODES => {
                return Err("it is too large".into());
            }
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
            Event::SequenceStart(anchor, _) => (anchor, Content::List(self.rest(depth)?)),
            Event::MappingStart(anchor, _) => (anchor, Content::Map(paired(self.rest(depth)?)?)),
            _ => return Ok(None),
        };
        let node = Node { content, span };
        self.anchors.extend((anchor != 0).then(|| (anchor, (node.clone(), self.nodes - before))));
        Ok(Some(node))
    }

    fn rest(&mut self, depth: usize) -> Result<Vec<Node>, String> {
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }
}

fn paired(nodes: Vec<Node>) -> Result<Vec<(String, Node)>, String> {
    let (mut nodes, mut merged, mut entries) = (nodes.into_iter(), Vec::new(), Vec::new());
    while let (Some(key), Some(value)) = (nodes.next(), nodes.next()) {
        match (key.text().ok_or("a key is not a string")?, value.content) {
            ("<<", Content::Map(inherited)) => merged.extend(inherited),
            (name, content) => entries.push((name.into(), Node { content, span: key.span })),
        }
    }
    Ok([merged, entries].concat())
}
