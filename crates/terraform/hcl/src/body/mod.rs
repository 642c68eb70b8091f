//! A common interface to the bodies of native files and JSON files, and to bodies merged from them.

mod json;
mod native;
mod schema;
mod substitute;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};

pub use schema::{FixedSchema, Schema};

use crate::{Expr, Name};

/// The contents of a file or a block. Clones share the syntax tree.
#[derive(Clone, Debug)]
pub struct Body(Arc<(Span, BodyKind)>);

#[derive(Debug)]
enum BodyKind {
    Native(Content),
    /// The properties of a JSON object. Only a schema can tell which are attributes and which are
    /// blocks.
    Json(Vec<Attribute>),
    Overridden {
        base: Body,
        overrides: Vec<Body>,
    },
    Joined(Body, Body),
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Name,
    pub expr: Expr,
}

impl Attribute {
    pub fn span(&self) -> Span {
        self.name.span.to(self.expr.span())
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Name,
    pub labels: Vec<Name>,
    pub body: Body,
    /// The span of the type and labels. Messages about the whole block point here.
    pub header: Span,
}

impl Block {
    /// The type of the blocks that this block produces: the label of a `dynamic` block, and
    /// otherwise the block's own type.
    pub fn generated_kind(&self) -> &str {
        match self.labels.first() {
            Some(label) if self.kind.as_str() == "dynamic" => label,
            _ => &self.kind,
        }
    }
}

/// The attributes and blocks that a schema matched in a body, in source order. Each block has as
/// many labels as the schema requires.
#[derive(Clone, Debug, Default)]
pub struct Content {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

impl Content {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name.as_str() == name)
    }

    pub fn expr(&self, name: &str) -> Option<&Expr> {
        self.attribute(name).map(|attribute| &attribute.expr)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind.as_str() == kind)
    }

    fn override_with(&mut self, over: Content) {
        let mut places: HashMap<_, _> =
            self.attributes.iter().map(|found| found.name.text.clone()).zip(0..).collect();
        for attribute in over.attributes {
            match places.remove(&attribute.name.text) {
                Some(place) => self.attributes[place] = attribute,
                None => self.attributes.push(attribute),
            }
        }
        let replaced: HashSet<_> = over.blocks.iter().map(Block::generated_kind).collect();
        self.blocks.retain(|block| !replaced.contains(block.generated_kind()));
        self.blocks.extend(over.blocks);
    }

    fn join(&mut self, other: Content, problems: &mut Diagnostics) {
        self.attributes.extend(other.attributes);
        self.blocks.extend(other.blocks);
        self.drop_duplicates(problems);
    }

    /// Keeps the first attribute of each name, and reports the others as errors.
    pub(crate) fn drop_duplicates(&mut self, problems: &mut Diagnostics) {
        let mut seen = HashSet::new();
        self.attributes.retain(|Attribute { name, .. }| {
            let is_first = seen.insert(name.text.clone());
            if !is_first {
                let detail = format!("The argument {:?} is already set in this body.", name.text);
                let problem = Diagnostic::error("Attribute redefined", detail);
                problems.push(problem.at(name.span).hint("Remove one of the two."));
            }
            is_first
        });
    }
}

impl Body {
    /// A native body that holds `content`. `span` is where a missing argument is reported.
    pub fn new(content: Content, span: Span) -> Self {
        Self::of(BodyKind::Native(content), span)
    }

    pub fn empty(span: Span) -> Self {
        Self::new(Content::default(), span)
    }

    fn of(kind: BodyKind, span: Span) -> Self {
        Self(Arc::new((span, kind)))
    }

    /// Where a missing argument is reported: the header of the block, or the start of the file.
    pub fn span(&self) -> Span {
        self.0.0
    }

    /// Decodes the body with `schema`. Anything that the schema does not name is an error.
    pub fn content(&self, schema: &dyn Schema, problems: &mut Diagnostics) -> Content {
        let (content, rest) = self.partial_content(schema, problems);
        rest.report_unexpected(schema, problems);
        content
    }

    /// Decodes what `schema` names, and returns the rest as a body to decode with another schema.
    pub fn partial_content(
        &self,
        schema: &dyn Schema,
        problems: &mut Diagnostics,
    ) -> (Content, Body) {
        let (content, rest) = self.split(schema, problems);
        for name in schema.required() {
            if content.attribute(name).is_none() {
                let detail = format!("The argument {name:?} is required, but is not set.");
                let problem = Diagnostic::error("Missing required argument", detail);
                problems.push(problem.at(self.span()).hint(format!("Add {name} = ... here.")));
            }
        }
        (content, rest)
    }

    /// Decodes a body that may have attributes of any name, such as `locals`. A block is an error.
    pub fn just_attributes(&self, problems: &mut Diagnostics) -> Vec<Attribute> {
        self.content(&AnyAttribute, problems).attributes
    }

    /// Applies an override file: its attributes replace those of the same name, and its blocks
    /// replace all blocks of their type, `dynamic` ones included.
    pub fn overridden_by(&self, over: &Body) -> Body {
        let (base, mut overrides) = match &self.0.1 {
            BodyKind::Overridden { base, overrides } => (base.clone(), overrides.clone()),
            _ => (self.clone(), Vec::new()),
        };
        overrides.push(over.clone());
        Self::of(BodyKind::Overridden { base, overrides }, self.span())
    }

    /// Merges two bodies, as the `_` escaping block needs. An attribute that is set in both is an
    /// error.
    pub fn joined_with(&self, other: &Body) -> Body {
        Self::of(BodyKind::Joined(self.clone(), other.clone()), self.span())
    }

    /// Every expression at any depth, found without a schema. In JSON, a nested block counts as one
    /// expression. The result includes overridden expressions, and expressions that refer to the
    /// iterator of a `dynamic` block.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut found = Vec::new();
        let mut pending = vec![self];
        while let Some(body) = pending.pop() {
            match &body.0.1 {
                BodyKind::Native(content) => {
                    found.extend(content.attributes.iter().map(|attribute| &attribute.expr));
                    pending.extend(content.blocks.iter().rev().map(|block| &block.body));
                }
                BodyKind::Json(properties) => found.extend(properties.iter().map(|p| &p.expr)),
                BodyKind::Overridden { base, overrides } => {
                    pending.extend(overrides.iter().rev().chain([base]));
                }
                BodyKind::Joined(first, second) => pending.extend([second, first]),
            }
        }
        found
    }

    /// The contents of a native body, which can be read without a schema.
    pub(crate) fn native_content(&self) -> Option<&Content> {
        if let BodyKind::Native(content) = &self.0.1 { Some(content) } else { None }
    }

    fn split(&self, schema: &dyn Schema, problems: &mut Diagnostics) -> (Content, Body) {
        let (content, rest) = match &self.0.1 {
            BodyKind::Native(items) => {
                let (content, rest) = native::split(items, schema, problems);
                (content, BodyKind::Native(rest))
            }
            BodyKind::Json(properties) => {
                let (content, rest) = json::split(properties, schema, problems);
                (content, BodyKind::Json(rest))
            }
            BodyKind::Overridden { base, overrides } => {
                let (mut content, base) = base.split(schema, problems);
                let overrides = overrides.iter().map(|body| {
                    let (over, rest) = body.split(schema, problems);
                    content.override_with(over);
                    rest
                });
                let rest = BodyKind::Overridden { base, overrides: overrides.collect() };
                (content, rest)
            }
            BodyKind::Joined(first, second) => {
                let (mut content, first) = first.split(schema, problems);
                let (more, second) = second.split(schema, problems);
                content.join(more, problems);
                (content, BodyKind::Joined(first, second))
            }
        };
        (content, Self::of(rest, self.span()))
    }

    fn report_unexpected(&self, schema: &dyn Schema, problems: &mut Diagnostics) {
        match &self.0.1 {
            BodyKind::Native(Content { attributes, blocks }) => {
                problems.extend(attributes.iter().map(|a| unexpected_attribute(&a.name, schema)));
                problems.extend(blocks.iter().map(|block| unexpected_block(&block.kind, schema)));
            }
            BodyKind::Json(properties) => {
                problems.extend(properties.iter().map(|p| unexpected_attribute(&p.name, schema)));
            }
            BodyKind::Overridden { base, overrides } => {
                for body in [base].into_iter().chain(overrides) {
                    body.report_unexpected(schema, problems);
                }
            }
            BodyKind::Joined(first, second) => {
                first.report_unexpected(schema, problems);
                second.report_unexpected(schema, problems);
            }
        }
    }
}

struct AnyAttribute;

impl Schema for AnyAttribute {
    fn has_attribute(&self, _: &str) -> bool {
        true
    }

    fn block_labels(&self, _: &str) -> Option<&[&str]> {
        None
    }

    fn names(&self) -> Vec<&str> {
        Vec::new()
    }
}

fn unexpected_attribute(name: &Name, schema: &dyn Schema) -> Diagnostic {
    let hint = match schema.block_labels(name) {
        Some(_) => format!("This is a block type: write {name} {{ ... }} without \"=\"."),
        None => spelling_hint(name, schema),
    };
    let detail = format!("An argument named {:?} is not expected here.", name.text);
    Diagnostic::error("Unsupported argument", detail).at(name.span).hint(hint)
}

fn unexpected_block(kind: &Name, schema: &dyn Schema) -> Diagnostic {
    let hint = match schema.has_attribute(kind) {
        true => format!("To set an argument, write {kind} = ... with \"=\"."),
        false => spelling_hint(kind, schema),
    };
    let detail = format!("Blocks of type {:?} are not expected here.", kind.text);
    Diagnostic::error("Unsupported block type", detail).at(kind.span).hint(hint)
}

fn spelling_hint(name: &str, schema: &dyn Schema) -> String {
    did_you_mean(name, schema.names())
        .unwrap_or_else(|| "Check its name, and which block it belongs in.".into())
}
