//! `module` blocks.

use std::collections::HashMap;

use trueup_hcl::{Expr, FixedSchema, Schema};

use super::Decoder;
use super::layers::Declaration;
use crate::{ModuleCall, PassedProvider};

const CALL: FixedSchema = FixedSchema {
    required: &[],
    optional: &["source", "version", "count", "for_each", "depends_on", "providers"],
    blocks: &[("_", &[]), ("lifecycle", &[]), ("locals", &[]), ("provider", &["type"])],
};

const LIFECYCLE: FixedSchema = FixedSchema { optional: &["enabled"], ..FixedSchema::EMPTY };

pub(super) fn is_meta_argument(name: &str) -> bool {
    CALL.has_attribute(name) || CALL.block_labels(name).is_some()
}

impl Decoder<'_> {
    pub(super) fn call(&mut self, declaration: &Declaration) {
        let name = self.name(&declaration.base.labels[0], "module instance name");
        let span = declaration.base.header;
        let (layers, rest) = self.meta_layers(declaration, &CALL);
        self.reserved(&layers, &["locals", "provider"]);
        let lifecycle = self.lifecycle(&layers, &LIFECYCLE);
        let arguments = rest.just_attributes(self.problems).into_iter();
        let Some(source) = layers.expr("source").cloned() else {
            let detail = "The argument \"source\" is required, but is not set.";
            let hint = "Add source = \"./DIR\".";
            return self.error(span, "Missing required argument", detail, hint);
        };
        let maps: Vec<_> = layers.exprs("providers").map(|it| self.passed_providers(it)).collect();
        let call = ModuleCall {
            name: name.clone(),
            span,
            source,
            version: layers.expr("version").cloned(),
            arguments: arguments.map(|it| (it.name.text.clone(), it)).collect(),
            repetition: self.repetition(&layers, &lifecycle),
            depends_on: self.depends_on(&layers),
            providers: maps.into_iter().rfind(|map| !map.is_empty()).unwrap_or_default(),
        };
        self.module.calls.insert(name, call);
    }

    pub(super) fn passed_providers(&mut self, map: &Expr) -> Vec<PassedProvider> {
        let (mut passed, mut seen) = (Vec::new(), HashMap::new());
        for (key, value) in self.problems.keep(map.as_map()).unwrap_or_default() {
            let (Some(in_child), Some(in_parent)) =
                (self.provider_ref(key), self.provider_ref(value))
            else {
                continue;
            };
            if let Some(index) = &in_child.key {
                let detail = "The name that the module uses cannot have an instance key.";
                let hint = "Put the key on the right of \"=\".";
                self.error(index.span(), "Invalid provider configuration reference", detail, hint);
            }
            if let Some(first) = seen.insert(in_child.name.clone(), in_child.span) {
                let name = in_child.name.to_string();
                self.duplicate("provider address", &name, first, in_child.span);
            }
            passed.push(PassedProvider { in_child, in_parent });
        }
        passed
    }
}
