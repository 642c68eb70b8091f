//! Matches the arguments and blocks of a body against a schema, without evaluating anything.

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_hcl::{self as hcl, Body, Expr, FixedSchema, Schema};
use trueup_model::{Attribute, Block, NestedBlock, Nesting};
use trueup_value::{ObjectType, Str, Type, Value};

use super::{Argument, BlockType, BoundBlock, BoundBody, Dynamic};

const DYNAMIC: FixedSchema = FixedSchema {
    required: &["for_each"],
    optional: &["iterator", "labels"],
    blocks: &[("content", &[])],
};

impl BoundBody {
    pub(crate) fn bind(body: &Body, schema: &Block, problems: &mut Diagnostics) -> BoundBody {
        let names = BodySchema { schema, legacy: is_legacy(schema) };
        let content = body.content(&names, problems);
        let mut written = BTreeMap::<&str, Vec<&hcl::Block>>::new();
        for block in &content.blocks {
            written.entry(block.generated_kind()).or_default().push(block);
        }
        for (name, nested) in &schema.blocks {
            if nested.min_items > 0 {
                written.entry(name).or_default();
            }
        }
        for (name, _) in schema.attributes.iter().filter(|(_, it)| it.required) {
            if content.attribute(name).is_none() && !written.contains_key(&**name) {
                let detail = format!("The argument {name:?} is required, but is not set.");
                let problem = Diagnostic::error("Missing required argument", detail);
                problems.push(problem.at(body.span()).hint(format!("Add {name} = ... here.")));
            }
        }
        let arguments = content.attributes.iter().filter_map(|found| {
            if written.contains_key(found.name.as_str()) {
                let detail =
                    format!("{} is written both as an argument and as blocks.", found.name);
                let problem = Diagnostic::error("Unsupported argument", detail);
                problems.push(problem.at(found.name.span).hint("Keep one of the two forms."));
            }
            let attribute = schema.attributes.get(found.name.as_str())?;
            Some(Argument {
                name: found.name.text.clone(),
                expr: found.expr.clone(),
                constraint: constraint(attribute),
                read_only: attribute.computed && !attribute.optional && !attribute.required,
            })
        });
        let arguments = arguments.collect();
        let types = written.iter().filter_map(|(name, all)| names.bind_blocks(name, all, problems));
        let block_types = types.collect();
        BoundBody { span: body.span(), empty: schema.empty_value(), arguments, block_types }
    }
}

/// Presents a provider's schema to the HCL crate, which reports unexpected arguments and blocks.
struct BodySchema<'a> {
    schema: &'a Block,
    /// Whether the schema may come from the legacy plugin SDK. That SDK declares some nested blocks
    /// as attributes, and configurations may still write those with block syntax.
    legacy: bool,
}

impl BodySchema<'_> {
    /// If an attribute may be written as blocks, returns their nesting and the type of each.
    fn attribute_as_blocks(&self, name: &str) -> Option<(Nesting, &ObjectType)> {
        let attribute = self.schema.attributes.get(name).filter(|_| self.legacy)?;
        let (nesting, element) = match &attribute.ty {
            Type::List(element) => (Nesting::List, element),
            Type::Set(element) => (Nesting::Set, element),
            _ => return None,
        };
        if let Type::Object(object) = &**element { Some((nesting, object)) } else { None }
    }

    fn bind_blocks(
        &self,
        name: &str,
        blocks: &[&hcl::Block],
        problems: &mut Diagnostics,
    ) -> Option<BlockType> {
        if let Some(nested) = self.schema.blocks.get(name) {
            return Some(BlockType::bind(name, nested, blocks, problems));
        }
        let Some((nesting, object)) = self.attribute_as_blocks(name) else {
            let detail = format!("Blocks of type {name:?} are not expected here.");
            let label = blocks.first().and_then(|block| block.labels.first());
            let problem = Diagnostic::error("Unsupported block type", detail)
                .at(label.map(|label| label.span))
                .hint("A dynamic block can only generate one of the nested block types.");
            problems.push(problem.maybe_hint(did_you_mean(name, self.schema.blocks.keys())));
            return None;
        };
        let attributes = (object.attributes.iter()).map(|(name, ty)| {
            (name.clone(), Attribute { optional: true, ..Attribute::of(ty.clone()) })
        });
        let block = Block::new(attributes.collect(), BTreeMap::new());
        let nested = NestedBlock { nesting, block, min_items: 0, max_items: 0 };
        // If the dynamic blocks generate nothing, the attribute is null rather than empty.
        let empty = Value::null(nested.ty());
        Some(BlockType { empty, ..BlockType::bind(name, &nested, blocks, problems) })
    }
}

impl Schema for BodySchema<'_> {
    fn has_attribute(&self, name: &str) -> bool {
        self.schema.attributes.contains_key(name)
    }

    fn block_labels(&self, name: &str) -> Option<&[&str]> {
        match self.schema.blocks.get(name) {
            Some(nested) if nested.nesting == Nesting::Map => Some(&["key"]),
            Some(_) => Some(&[]),
            None if name == "dynamic" => Some(&["type"]),
            None => self.attribute_as_blocks(name).map(|_| [].as_slice()),
        }
    }

    fn names(&self) -> Vec<&str> {
        self.schema.attributes.keys().chain(self.schema.blocks.keys()).map(|it| &**it).collect()
    }
}

/// Whether the schema uses only features that the legacy plugin SDK has.
fn is_legacy(schema: &Block) -> bool {
    let old_nesting =
        |it: &NestedBlock| matches!(it.nesting, Nesting::List | Nesting::Set | Nesting::Single);
    schema.attributes.values().all(|attribute| attribute.nested.is_none())
        && schema.blocks.values().all(old_nesting)
}

/// The type that an argument is converted to, with a nested type's optional attributes marked.
fn constraint(attribute: &Attribute) -> Type {
    let Some(nested) = &attribute.nested else { return attribute.ty.clone() };
    let members = &nested.block.attributes;
    let object = ObjectType {
        attributes: members.iter().map(|(name, it)| (name.clone(), constraint(it))).collect(),
        optional: members.iter().filter(|(_, it)| !it.required).map(|it| it.0.clone()).collect(),
    };
    nested.nesting.wrap(Type::Object(Arc::new(object)))
}

impl BlockType {
    fn bind(
        name: &str,
        nested: &NestedBlock,
        blocks: &[&hcl::Block],
        problems: &mut Diagnostics,
    ) -> BlockType {
        let blocks = blocks.iter().filter_map(|block| match block.kind.as_str() == name {
            true => Some(BoundBlock::written(block, &nested.block, problems)),
            false => BoundBlock::dynamic(block, nested, problems),
        });
        BlockType {
            name: name.into(),
            nesting: nested.nesting,
            min_items: nested.min_items,
            max_items: nested.max_items,
            element: nested.block.ty().clone(),
            empty: nested.empty_value(),
            blocks: blocks.collect(),
        }
    }
}

impl BoundBlock {
    fn written(block: &hcl::Block, schema: &Block, problems: &mut Diagnostics) -> BoundBlock {
        let label = block.labels.first();
        BoundBlock {
            header: block.header,
            label: label.map(|it| Expr::from_value(Value::string(it.text.clone()), it.span)),
            dynamic: None,
            body: BoundBody::bind(&block.body, schema, problems),
        }
    }

    fn dynamic(
        block: &hcl::Block,
        nested: &NestedBlock,
        problems: &mut Diagnostics,
    ) -> Option<BoundBlock> {
        let content = block.body.content(&DYNAMIC, problems);
        let iterator = match content.attribute("iterator") {
            Some(found) => problems.keep(iterator_name(&found.expr))?,
            None => block.generated_kind().into(),
        };
        let labels = match content.attribute("labels") {
            Some(found) => problems.keep(found.expr.as_list())?,
            None => &[],
        };
        let wanted = usize::from(nested.nesting == Nesting::Map);
        if labels.len() != wanted {
            let detail = format!("A {} block takes {wanted} labels.", block.generated_kind());
            let problem = Diagnostic::error("Invalid dynamic block labels", detail);
            problems.push(problem.at(block.header).hint("Give labels that many elements."));
            return None;
        }
        let [body] = &content.blocks[..] else {
            let summary = match content.blocks.len() {
                0 => "Missing dynamic content block",
                _ => "Extraneous dynamic content block",
            };
            let problem = Diagnostic::error(summary, "A dynamic block has one content block.");
            problems.push(problem.at(block.header).hint("Put its arguments in content { ... }."));
            return None;
        };
        let body = BoundBody::bind(&body.body, &nested.block, problems);
        let dynamic = Dynamic { for_each: content.attribute("for_each")?.expr.clone(), iterator };
        let label = labels.first().cloned();
        Some(BoundBlock { header: block.header, label, dynamic: Some(dynamic), body })
    }
}

fn iterator_name(expr: &Expr) -> Result<Str, Diagnostic> {
    expr.as_keyword().ok_or_else(|| {
        Diagnostic::error("Invalid dynamic iterator name", "An iterator is a single name.")
            .at(expr.span())
            .hint("Write it without quotes or dots, as in iterator = rule.")
    })
}
