//! Expressions in the JSON form of a plan, where each is described by its constant value and its
//! references.

use serde_json::{Map, Value as Json};
use trueup_diagnostic::Diagnostics;
use trueup_hcl::{Body, Content, Expr, FixedSchema, StepKind, Traversal};
use trueup_model::{Block, InstanceKey, Nesting};
use trueup_value::{ObjectType, Type, Value};

use super::Object;
use crate::reference::instance_key;
use crate::{Reference, Referent};

pub(super) fn expression(expr: &Expr) -> Json {
    describe(expr.constant().ok(), [expr])
}

fn describe<'a>(constant: Option<Value>, exprs: impl IntoIterator<Item = &'a Expr>) -> Json {
    let exprs = Vec::from_iter(exprs);
    let functions = exprs.iter().flat_map(|expr| expr.functions()).map(|name| name.to_string());
    let references = (exprs.iter().flat_map(|expr| expr.variables()).flat_map(references))
        .chain(functions.filter(|name| name.starts_with("provider::")));
    let object = Object::default().unless_empty("references", Json::from_iter(references));
    match constant.as_ref().and_then(plain) {
        Some(constant) => object.with("constant_value", constant).into(),
        None => object.into(),
    }
}

pub(super) fn plain(value: &Value) -> Option<Json> {
    trueup_value::json::encode_plain(value).ok()?.parse().ok()
}

/// The address of the object that `traversal` refers to, including any instance key and module
/// output.
pub(super) fn object_address(traversal: &Traversal) -> Option<String> {
    Some(split(traversal, &Reference::parse(traversal).ok()?).0)
}

fn split<'a>(traversal: &'a Traversal, reference: &Reference) -> (String, &'a [trueup_hcl::Step]) {
    let Reference { referent, key, output, .. } = reference;
    let text = match (referent, output) {
        (Referent::Workspace | Referent::Applying, _) => {
            format!("{}{}", traversal.root, traversal.steps[0].kind)
        }
        (_, Some(output)) => format!("{referent}{key}.{output}"),
        (_, None) => format!("{referent}{key}"),
    };
    (text, &traversal.steps[reference.whole_steps()..])
}

/// The `references` for one traversal, longest first: the traversal itself, each shorter prefix
/// down to the object that it refers to, and then the resource or module that contains that object.
fn references(traversal: &Traversal) -> Vec<String> {
    let Ok(reference) = Reference::parse(traversal) else { return Vec::new() };
    let Reference { referent, key, output, .. } = &reference;
    let mut found = match (output, key) {
        (Some(_), _) => vec![format!("{referent}{key}")],
        (None, InstanceKey::None) => Vec::new(),
        (None, _) => vec![referent.to_string()],
    };
    let (mut text, rest) = split(traversal, &reference);
    found.push(text.clone());
    for step in rest {
        match &step.kind {
            StepKind::Index(key) => text += &instance_key(key).to_string(),
            other => text += &other.to_string(),
        }
        found.push(text.clone());
    }
    found.reverse();
    found
}

/// Describes the arguments and nested blocks of a body. As in OpenTofu, `dynamic` blocks are left
/// out.
pub(super) fn body(body: &Body, schema: &Block) -> Json {
    let attributes = schema.attributes.iter().map(|(name, it)| (&**name, &it.ty));
    let blocks = schema.blocks.iter().map(|(name, nested)| {
        let labels: &[&str] = if nested.nesting == Nesting::Map { &["key"] } else { &[] };
        (&**name, labels)
    });
    let content = content(body, attributes, blocks.collect());
    let mut object = Map::new();
    for attribute in &content.attributes {
        object.insert(attribute.name.to_string(), expression(&attribute.expr));
    }
    for block in &content.blocks {
        let Some(nested) = schema.blocks.get(block.kind.as_str()) else { continue };
        let inner = self::body(&block.body, &nested.block);
        match (nested.nesting, object.entry(block.kind.as_str()).or_insert(Json::Null)) {
            (Nesting::Single | Nesting::Group, slot) => *slot = inner,
            (Nesting::Map, slot) => slot[block.labels[0].as_str()] = inner,
            (_, Json::Array(earlier)) => earlier.push(inner),
            (_, slot) => *slot = Json::Array(vec![inner]),
        }
    }
    for (name, attribute) in &schema.attributes {
        if content.blocks_of(name).next().is_some() {
            let exprs = content.blocks_of(name).flat_map(|block| block.body.expressions());
            let constant = blocks_as_value(&content, name, &attribute.ty);
            object.insert(name.to_string(), describe(constant, exprs));
        }
    }
    Json::Object(object)
}

/// Decodes a body, allowing an attribute that holds a list or set of objects to be written as
/// blocks.
fn content<'a>(
    body: &Body,
    attributes: impl Iterator<Item = (&'a str, &'a Type)>,
    mut blocks: Vec<(&'a str, &'a [&'a str])>,
) -> Content {
    let mut optional = Vec::new();
    for (name, ty) in attributes {
        optional.push(name);
        if object_element(ty).is_some() {
            blocks.push((name, &[]));
        }
    }
    let schema = FixedSchema { required: &[], optional: &optional, blocks: &blocks };
    body.partial_content(&schema, &mut Diagnostics::new()).0
}

fn object_element(ty: &Type) -> Option<&ObjectType> {
    match ty {
        Type::List(element) | Type::Set(element) => match &**element {
            Type::Object(object) => Some(object),
            _ => None,
        },
        _ => None,
    }
}

/// The value of an attribute that is written as blocks, if all their arguments are constant.
fn blocks_as_value(outer: &Content, name: &str, ty: &Type) -> Option<Value> {
    let fields = &object_element(ty)?.attributes;
    let objects = outer.blocks_of(name).map(|block| {
        let inner = content(&block.body, fields.iter().map(|(name, ty)| (&**name, ty)), Vec::new());
        let values = fields.iter().map(|(name, ty)| {
            let value = match (inner.attribute(name), inner.blocks_of(name).next()) {
                (Some(attribute), _) => attribute.expr.constant().ok()?,
                (None, Some(_)) => blocks_as_value(&inner, name, ty)?,
                (None, None) => Value::null(ty.clone()),
            };
            Some((name.clone(), value))
        });
        Some(Value::object(values.collect::<Option<Vec<_>>>()?))
    });
    Value::tuple(objects.collect::<Option<Vec<_>>>()?).convert(ty).ok()
}
