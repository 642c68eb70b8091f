//! Custom conditions and `check` blocks.

use trueup_hcl::{Block, Expr, FixedSchema};
use trueup_model::{Resource, ResourceMode};

use super::Decoder;
use super::layers::Layers;
use crate::{Check, Condition, Reference, Referent};

const CONDITION: FixedSchema =
    FixedSchema { required: &["condition", "error_message"], ..FixedSchema::EMPTY };

const CHECK: FixedSchema =
    FixedSchema { blocks: &[("data", &["type", "name"]), ("assert", &[])], ..FixedSchema::EMPTY };

/// The references in `expr` that refer to `referent`.
pub(super) fn references_to(expr: &Expr, referent: &Referent) -> Vec<Reference> {
    let references = expr.variables().into_iter().filter_map(|it| Reference::parse(it).ok());
    references.filter(|reference| reference.referent == *referent).collect()
}

impl Decoder<'_> {
    pub(super) fn conditions(&mut self, layers: &Layers, kind: &str) -> Vec<Condition> {
        for block in layers.overrides().iter().flat_map(|layer| layer.blocks_of(kind)) {
            self.not_overridable(block);
        }
        layers.base().blocks_of(kind).filter_map(|block| self.condition(block)).collect()
    }

    pub(super) fn condition(&mut self, block: &Block) -> Option<Condition> {
        let content = block.body.content(&CONDITION, self.problems);
        let condition = content.expr("condition")?.clone();
        if condition.variables().is_empty() {
            self.error(
                condition.span(),
                format!("Invalid {} expression", block.kind),
                "This condition refers to nothing, so its result is always the same.",
                "Refer to the value that it should check.",
            );
            return None;
        }
        let error_message = content.expr("error_message")?.clone();
        Some(Condition { span: block.header, condition, error_message })
    }

    pub(super) fn check(&mut self, block: &Block) {
        let (name, span) = (self.name(&block.labels[0], "check block name"), block.header);
        let content = block.body.content(&CHECK, self.problems);
        if content.blocks_of("assert").next().is_none() {
            let hint = "Add assert { ... } with a condition and an error_message.";
            self.error(span, "Zero assert blocks", "This check asserts nothing.", hint);
        }
        let assertions = content.blocks_of("assert").filter_map(|it| self.condition(it)).collect();
        let data = self.at_most_one(content.blocks_of("data")).map(|data| {
            self.declare(data.clone(), false, Some(block));
            let [type_name, name] = [0, 1].map(|at| data.labels[at].text.clone());
            Resource { mode: ResourceMode::Data, type_name, name }
        });
        let check = Check { name: name.clone(), span, data, assertions };
        if let Some(first) = self.module.checks.insert(name.clone(), check) {
            self.duplicate("check block", &name, first.span, span);
        }
    }
}
