//! Turns the parsed files of one directory into a [`Module`].

mod action;
mod address;
mod call;
mod condition;
mod language;
mod layers;
mod literal;
mod named_values;
mod provider;
mod provisioner;
mod refactoring;
mod resource;
mod settings;
mod test_dialects;
mod test_doubles;
mod test_file;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span};
use trueup_hcl::{Block, FixedSchema};
use trueup_model::ResourceMode;

use crate::Module;
use crate::files::File;
use layers::Declaration;
pub(crate) use test_dialects::test_file;

const FILE: FixedSchema = FixedSchema {
    blocks: &[
        ("terraform", &[]),
        ("language", &[]),
        ("required_providers", &[]),
        ("provider", &["name"]),
        ("variable", &["name"]),
        ("locals", &[]),
        ("output", &["name"]),
        ("module", &["name"]),
        ("resource", &["type", "name"]),
        ("data", &["type", "name"]),
        ("ephemeral", &["type", "name"]),
        ("action", &["type", "name"]),
        ("check", &["name"]),
        ("moved", &[]),
        ("removed", &[]),
        ("import", &[]),
        ("list", &["type", "name"]),
    ],
    ..FixedSchema::EMPTY
};

struct Decoder<'a> {
    module: Module,
    is_root: bool,
    /// Named blocks, by block type and name. They are decoded at the end, when all their overrides
    /// are known.
    declarations: BTreeMap<(String, String), Declaration>,
    /// The `import` blocks with a literal address, by that address, for finding duplicates.
    imported: BTreeMap<String, Span>,
    sources: &'a Sources,
    problems: &'a mut Diagnostics,
}

pub(crate) fn module(
    dir: &str,
    files: &[File],
    sources: &Sources,
    problems: &mut Diagnostics,
) -> Module {
    let paths = files.iter().map(|file| file.path.clone()).collect();
    let module = Module { dir: dir.into(), files: paths, ..Module::default() };
    let mut decoder = Decoder::new(module, sources, problems);
    let mut settings = settings::TerraformBlocks::default();
    for file in files {
        let content = file.body.content(&FILE, decoder.problems);
        decoder.settings(&content, file.is_override, &mut settings);
        content.blocks.into_iter().for_each(|block| decoder.top_level(block, file.is_override));
    }
    decoder.apply_settings(settings);
    let mut declarations: Vec<_> =
        std::mem::take(&mut decoder.declarations).into_values().collect();
    declarations.sort_by_key(|declaration| declaration.base.header);
    declarations.iter().for_each(|declaration| decoder.decode(declaration));
    decoder.warn_of_shared_for_each();
    decoder.module
}

impl<'a> Decoder<'a> {
    fn new(module: Module, sources: &'a Sources, problems: &'a mut Diagnostics) -> Self {
        let is_root = &*module.dir == ".";
        let (declarations, imported) = Default::default();
        Self { module, is_root, declarations, imported, sources, problems }
    }

    fn top_level(&mut self, block: Block, is_override: bool) {
        match block.kind.as_str() {
            "terraform" => {}
            "required_providers" => self.error(
                block.header,
                "Invalid required_providers block",
                "This block cannot stand at the top of a file.",
                "Put it inside terraform { ... }.",
            ),
            "locals" => self.locals(&block, is_override),
            "list" => self.problems.push(
                Diagnostic::unsupported_from("the list block of queries", "Terraform 1.14")
                    .at(block.header)
                    .hint("Put it in a .tfquery.hcl file, and run `terraform query`."),
            ),
            "language" if is_override => self.not_overridable(&block),
            "language" => self.language_block(&block),
            "check" | "moved" | "removed" | "import" if is_override => self.not_overridable(&block),
            "check" => self.check(&block),
            "moved" => self.moved(&block),
            "removed" => self.removed(&block),
            "import" => self.import(&block),
            _ => self.declare(block, is_override, None),
        }
    }

    fn declare(&mut self, block: Block, is_override: bool, check: Option<&Block>) {
        let kind = block.kind.to_string();
        let name = match kind.as_str() {
            "provider" => provider::name_of(&block).to_string(),
            _ => block.labels.iter().map(|label| label.as_str()).collect::<Vec<_>>().join("."),
        };
        // A provider's default configuration exists even if no block declares it, so it can always
        // be overridden.
        let needs_base = is_override && (kind != "provider" || name.contains('.'));
        match self.declarations.entry((kind.clone(), name.clone())) {
            Entry::Occupied(entry) if is_override => entry.into_mut().overrides.push(block),
            Entry::Occupied(entry) => {
                let first = entry.get().base.header;
                self.duplicate(&format!("{kind} block"), &name, first, block.header);
            }
            Entry::Vacant(_) if needs_base => self.nothing_to_override(&kind, &name, block.header),
            Entry::Vacant(entry) => {
                let check = check.map(|check| check.labels[0].text.clone());
                entry.insert(Declaration { check, ..Declaration::of(&block) });
            }
        }
    }

    fn decode(&mut self, declaration: &Declaration) {
        match declaration.base.kind.as_str() {
            "provider" => self.provider(declaration),
            "variable" => self.variable(declaration),
            "output" => self.output(declaration),
            "module" => self.call(declaration),
            "action" => self.action(declaration),
            "data" => self.resource(ResourceMode::Data, declaration),
            "ephemeral" => self.resource(ResourceMode::Ephemeral, declaration),
            _ => self.resource(ResourceMode::Managed, declaration),
        }
    }

    fn error(
        &mut self,
        span: Span,
        summary: impl Into<String>,
        detail: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.problems.push(Diagnostic::error(summary, detail).at(span).hint(hint));
    }

    fn warn(&mut self, span: Span, summary: &str, detail: impl Into<String>, hint: &str) {
        self.problems.push(Diagnostic::warning(summary, detail).at(span).hint(hint));
    }

    fn duplicate(&mut self, what: &str, name: &str, first: Span, second: Span) {
        let first = self.sources.describe(first);
        let detail = format!("There is already a {what} for {name} at {first}.");
        self.error(second, format!("Duplicate {what}"), detail, "Rename or remove one of the two.");
    }

    /// Returns the first of `blocks`, and reports any others as duplicates.
    fn at_most_one<'b>(
        &mut self,
        blocks: impl IntoIterator<Item = &'b Block>,
    ) -> Option<&'b Block> {
        let mut blocks = blocks.into_iter();
        let first = blocks.next()?;
        for Block { kind, header, .. } in blocks {
            let place = self.sources.describe(first.header);
            let detail = format!("Only one {kind} block is allowed, and there is one at {place}.");
            self.error(*header, format!("Duplicate {kind} block"), detail, "Keep only one.");
        }
        Some(first)
    }

    fn nothing_to_override(&mut self, what: &str, name: &str, span: Span) {
        self.error(
            span,
            format!("Missing {what} to override"),
            format!("An override file only changes what other files declare, and none has {name}."),
            "Correct the name, or move this to an ordinary file.",
        );
    }

    fn not_overridable(&mut self, block: &Block) {
        let detail = format!("An override file cannot hold {} blocks.", block.kind);
        self.error(block.header, "Unsupported override", detail, "Move it to an ordinary file.");
    }
}
