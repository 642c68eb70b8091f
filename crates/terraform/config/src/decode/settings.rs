//! `terraform` blocks.

use std::collections::HashMap;

use trueup_diagnostic::{Diagnostic, Span};
use trueup_hcl::{Block, Content, Expr, FixedSchema};

use super::Decoder;
use crate::BackendBlock;

const TERRAFORM: FixedSchema = FixedSchema {
    required: &[],
    optional: &["required_version", "experiments", "language"],
    blocks: &[
        ("required_providers", &[]),
        ("provider_meta", &["provider"]),
        ("backend", &["type"]),
        ("cloud", &[]),
        ("encryption", &[]),
        ("state_store", &["type"]),
    ],
};

/// The parts of `terraform` blocks that an override file may replace. They are collected from all
/// files before any is decoded.
#[derive(Default)]
pub(super) struct TerraformBlocks {
    versions: Vec<Expr>,
    /// `backend` and `cloud` blocks.
    backends: Vec<Block>,
    required_providers: Vec<Block>,
    overriding_providers: Vec<Block>,
    encryption: Vec<Block>,
    overriding_encryption: Vec<Block>,
}

impl Decoder<'_> {
    /// Reads the `terraform` blocks of one file.
    pub(super) fn settings(
        &mut self,
        file: &Content,
        is_override: bool,
        all: &mut TerraformBlocks,
    ) {
        let (mut versions, mut backends) = (Vec::new(), Vec::new());
        for block in file.blocks_of("terraform") {
            let content = block.body.content(&TERRAFORM, self.problems);
            for attribute in content.attributes {
                match attribute.name.as_str() {
                    "required_version" => versions.push(attribute.expr),
                    "language" => self.edition(&attribute.expr, "TF2021"),
                    _ => self.unsupported("language experiments", attribute.span()),
                }
            }
            for block in content.blocks {
                match (block.kind.as_str(), is_override) {
                    ("required_providers", false) => all.required_providers.push(block),
                    ("required_providers", true) => all.overriding_providers.push(block),
                    ("provider_meta", false) => self.provider_meta(&block),
                    ("provider_meta", true) => self.ignored_override("provider_meta", block.header),
                    ("encryption", false) if self.is_root => all.encryption.push(block),
                    ("encryption", true) if self.is_root => all.overriding_encryption.push(block),
                    ("encryption", _) => self.ignored_in_child(&block),
                    ("state_store", _) => self.problems.push(
                        Diagnostic::unsupported("state_store, an experiment of Terraform's alphas")
                            .at(block.header)
                            .hint("Keep the state in a backend."),
                    ),
                    _ => backends.push(block),
                }
            }
        }
        add_or_replace(&mut all.versions, versions, is_override);
        add_or_replace(&mut all.backends, backends, is_override);
    }

    pub(super) fn apply_settings(&mut self, settings: TerraformBlocks) {
        settings.versions.iter().for_each(|expr| self.required_version(expr));
        let base = self.at_most_one(&settings.required_providers);
        for block in base.into_iter().chain(&settings.overriding_providers) {
            let entries = block.body.just_attributes(self.problems);
            entries.iter().for_each(|entry| self.required_provider(entry));
        }
        self.warn_of_repeated_sources();
        let base = self.at_most_one(&settings.encryption);
        for block in base.into_iter().chain(&settings.overriding_encryption) {
            self.module.encryption.merge(&block.body, self.problems);
        }
        match self.at_most_one(&settings.backends) {
            Some(block) if self.is_root => self.backend(block),
            Some(block) => self.ignored_in_child(block),
            None => {}
        }
    }

    fn unsupported(&mut self, what: &str, span: Span) {
        self.problems.push(Diagnostic::unsupported(what).at(span));
    }

    fn ignored_in_child(&mut self, block: &Block) {
        let summary = match block.kind.as_str() {
            "encryption" => "Encryption configuration ignored",
            _ => "Backend configuration ignored",
        };
        let detail = "Only the root module decides how the state is kept.";
        self.warn(block.header, summary, detail, "Remove it, unless this is also used as a root.");
    }

    fn provider_meta(&mut self, block: &Block) {
        let name = &block.labels[0];
        self.local_name(name, name.span);
        for attribute in block.body.just_attributes(self.problems) {
            self.problems.keep(attribute.expr.constant());
        }
        if let Some(first) = self.module.provider_meta.insert(name.text.clone(), block.body.clone())
        {
            self.duplicate("provider_meta block", name, first.span(), block.header);
        }
    }

    fn warn_of_repeated_sources(&mut self) {
        let mut names = HashMap::new();
        for (name, required) in &self.module.required_providers {
            if let Some(other) = names.insert(&required.source, name) {
                let source = required.source.short();
                let detail = format!("{source} is required both as {other} and as {name}.");
                let warning = Diagnostic::warning("Duplicate required provider", detail);
                self.problems.push(warning.at(required.span).hint("Use one name, with aliases."));
            }
        }
    }

    fn backend(&mut self, block: &Block) {
        let kind = block.labels.first().unwrap_or(&block.kind).text.clone();
        self.module.backend =
            Some(BackendBlock { kind, span: block.header, body: block.body.clone() });
    }
}

fn add_or_replace<T>(all: &mut Vec<T>, of_file: Vec<T>, is_override: bool) {
    if is_override && !of_file.is_empty() {
        all.clear();
    }
    all.extend(of_file);
}
