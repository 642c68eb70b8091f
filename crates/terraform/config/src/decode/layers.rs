//! Reading a block together with the blocks that override it. The original block and each override
//! are called its layers.

use trueup_diagnostic::Span;
use trueup_hcl::{Attribute, Block, Body, Content, Expr, FixedSchema};
use trueup_value::Str;

use super::Decoder;

pub(super) struct Declaration {
    pub base: Block,
    pub overrides: Vec<Block>,
    /// For a data source inside a `check` block, the name of that block.
    pub check: Option<Str>,
}

impl Declaration {
    pub(super) fn of(block: &Block) -> Self {
        Self { base: block.clone(), overrides: Vec::new(), check: None }
    }
}

/// The content of the original block, followed by that of each override.
pub(super) struct Layers(pub Vec<Content>);

impl Layers {
    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().rev().find_map(|layer| layer.attribute(name))
    }

    pub(super) fn expr(&self, name: &str) -> Option<&Expr> {
        self.attribute(name).map(|attribute| &attribute.expr)
    }

    /// The expression of each layer that sets an attribute.
    pub(super) fn exprs<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Expr> {
        self.0.iter().filter_map(move |layer| layer.expr(name))
    }

    /// The blocks of type `kind` from the last layer that has any, since an override replaces them
    /// all.
    pub(super) fn blocks<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        let last = self.0.iter().rfind(|layer| layer.blocks_of(kind).next().is_some());
        last.into_iter().flat_map(move |layer| layer.blocks_of(kind))
    }

    pub(super) fn base(&self) -> &Content {
        &self.0[0]
    }

    pub(super) fn overrides(&self) -> &[Content] {
        &self.0[1..]
    }
}

impl Decoder<'_> {
    /// Decodes a block that may contain only what the schema names. Overrides need not repeat the
    /// required arguments.
    pub(super) fn layers(&mut self, declaration: &Declaration, schema: &FixedSchema) -> Layers {
        let optional = [schema.required, schema.optional].concat();
        let lenient = FixedSchema { required: &[], optional: &optional, blocks: schema.blocks };
        let mut layers = vec![declaration.base.body.content(schema, self.problems)];
        let overrides = declaration.overrides.iter();
        layers.extend(overrides.map(|block| block.body.content(&lenient, self.problems)));
        Layers(layers)
    }

    /// Decodes the meta-arguments of a block. Returns them with the rest of the body, into which
    /// the `_` escaping block is merged.
    pub(super) fn meta_layers(
        &mut self,
        declaration: &Declaration,
        schema: &FixedSchema,
    ) -> (Layers, Body) {
        let mut split = |block: &Block| {
            let (content, rest) = block.body.partial_content(schema, self.problems);
            let rest = match self.at_most_one(content.blocks_of("_")) {
                Some(escape) => rest.joined_with(&escape.body),
                None => rest,
            };
            (content, rest)
        };
        let (base, mut body) = split(&declaration.base);
        let mut layers = vec![base];
        for (content, rest) in declaration.overrides.iter().map(split) {
            layers.push(content);
            body = body.overridden_by(&rest);
        }
        (Layers(layers), body)
    }

    /// Decodes the `lifecycle` block of each layer. Unlike other nested blocks, it is overridden
    /// one argument at a time.
    pub(super) fn lifecycle(&mut self, layers: &Layers, schema: &FixedSchema) -> Layers {
        let read = |layer: &Content| match self.at_most_one(layer.blocks_of("lifecycle")) {
            Some(block) => block.body.content(schema, self.problems),
            None => Content::default(),
        };
        Layers(layers.0.iter().map(read).collect())
    }

    /// Reads an argument from the original block only, and warns if an override sets it. OpenTofu
    /// accepts such an argument in an override but ignores it.
    pub(super) fn base_only<'a>(&mut self, layers: &'a Layers, name: &str) -> Option<&'a Expr> {
        for attribute in layers.overrides().iter().filter_map(|layer| layer.attribute(name)) {
            self.ignored_override(name, attribute.name.span);
        }
        layers.base().expr(name)
    }

    pub(super) fn ignored_override(&mut self, name: &str, span: Span) {
        let detail = format!("As in OpenTofu, {name} has no effect in this override.");
        self.warn(span, "Override ignored", detail, "Set it in the original block.");
    }

    /// Reports an error for each argument or block whose name the language reserves for future use.
    pub(super) fn reserved(&mut self, layers: &Layers, names: &[&str]) {
        for layer in &layers.0 {
            let attributes = layer.attributes.iter().map(|attribute| &attribute.name);
            let written = attributes.chain(layer.blocks.iter().map(|block| &block.kind));
            for name in written.filter(|name| names.contains(&name.as_str())) {
                let detail =
                    format!("{:?} is reserved, and cannot be used in this block.", name.text);
                let hint = "Remove it. If it is not meant for the language, put it in _ { ... }.";
                self.error(name.span, "Reserved name", detail, hint);
            }
        }
    }
}
