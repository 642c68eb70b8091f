//! Reads blocks from JSON syntax. A block is written as one nested object for each label, followed
//! by the body. At any level, an array of objects can take the place of an object.

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};

use super::{Attribute, Block, Body, BodyKind, Content, Schema};
use crate::expr::ExprKind;
use crate::{Expr, Name};

const COMMENT_KEY: &str = "//";

impl Body {
    pub(crate) fn from_json(value: &Expr, span: Span, problems: &mut Diagnostics) -> Body {
        let mut properties = properties(value, "arguments and blocks", problems);
        properties.retain(|property| property.name.as_str() != COMMENT_KEY);
        Body::of(BodyKind::Json(properties), span)
    }
}

/// Splits `properties` into those that the schema names and the rest.
pub(super) fn split(
    properties: &[Attribute],
    schema: &dyn Schema,
    problems: &mut Diagnostics,
) -> (Content, Vec<Attribute>) {
    let (mut taken, mut rest) = (Content::default(), Vec::new());
    for property in properties {
        if schema.has_attribute(&property.name) {
            taken.attributes.push(property.clone());
        } else if let Some(wanted) = schema.block_labels(&property.name) {
            let mut reader =
                BlockReader { kind: &property.name, blocks: &mut taken.blocks, problems };
            reader.read(&property.expr, wanted, &[]);
        } else {
            rest.push(property.clone());
        }
    }
    taken.drop_duplicates(problems);
    (taken, rest)
}

struct BlockReader<'a> {
    kind: &'a Name,
    blocks: &'a mut Vec<Block>,
    problems: &'a mut Diagnostics,
}

impl BlockReader<'_> {
    fn read(&mut self, value: &Expr, wanted: &[&str], labels: &[Name]) {
        let Some((label, wanted)) = wanted.split_first() else {
            return self.read_bodies(value, labels);
        };
        let keys = format!("the {label} of each {} block", self.kind);
        let known_problems = self.problems.len();
        let properties = properties(value, &keys, self.problems);
        if properties.is_empty() && self.problems.len() == known_problems {
            let detail = format!("This needs at least one property, to give {keys}.");
            let problem = Diagnostic::error("Missing block label", detail).at(value.span());
            self.problems.push(problem.hint("Add a property, or remove the empty object."));
        }
        for Attribute { name, expr } in properties {
            self.read(&expr, wanted, &[labels, &[name]].concat());
        }
    }

    fn read_bodies(&mut self, value: &Expr, labels: &[Name]) {
        let header = labels.last().unwrap_or(self.kind).span;
        for body in one_or_many(value) {
            let body = Body::from_json(body, header, self.problems);
            self.blocks.push(Block {
                kind: self.kind.clone(),
                labels: labels.to_vec(),
                body,
                header,
            });
        }
    }
}

/// The properties of an object, or of every object in an array. `keys` describes what the property
/// names mean, for error messages.
fn properties(value: &Expr, keys: &str, problems: &mut Diagnostics) -> Vec<Attribute> {
    let mut found = Vec::new();
    for object in one_or_many(value) {
        let ExprKind::JsonObject(items) = object.kind() else {
            let detail = format!("An object is required here, whose properties give {keys}.");
            let problem = Diagnostic::error("Incorrect JSON value type", detail).at(object.span());
            problems.push(problem.hint("Write an object, or an array of objects."));
            continue;
        };
        found.extend(items.iter().map(|(key, expr)| Attribute {
            name: Name { text: key.as_string().unwrap_or_default().into(), span: key.span() },
            expr: expr.clone(),
        }));
    }
    found
}

fn one_or_many(value: &Expr) -> &[Expr] {
    match value.kind() {
        _ if value.is_null() => &[],
        ExprKind::Tuple(elements) => elements,
        _ => std::slice::from_ref(value),
    }
}
