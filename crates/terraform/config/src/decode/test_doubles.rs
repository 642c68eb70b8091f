//! The `mock_provider` and `override_*` blocks of test files.

use std::collections::BTreeMap;
use std::fmt::Display;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{Attribute, Block, Body, Content, FixedSchema};
use trueup_model::{BlockAddress, ModulePath, Resource, ResourceMode};
use trueup_value::Data;

use super::Decoder;
use super::address::has_instance_keys;
use super::layers::Declaration;
use crate::{Constants, MockProvider, Override, Overrides, ProviderName};

const MOCK_PROVIDER: FixedSchema = FixedSchema {
    required: &[],
    optional: &["alias", "for_each"],
    blocks: &[
        ("mock_resource", &["type"]),
        ("mock_data", &["type"]),
        ("override_resource", &[]),
        ("override_data", &[]),
    ],
};

const MOCK_TYPE: FixedSchema = FixedSchema { optional: &["defaults"], ..FixedSchema::EMPTY };

const OF_RESOURCE: FixedSchema =
    FixedSchema { required: &["target"], optional: &["values"], ..FixedSchema::EMPTY };

const OF_MODULE: FixedSchema =
    FixedSchema { required: &["target"], optional: &["outputs"], ..FixedSchema::EMPTY };

impl Decoder<'_> {
    pub(super) fn mock_providers(
        &mut self,
        file: &Content,
    ) -> BTreeMap<ProviderName, MockProvider> {
        let mut mocks = BTreeMap::new();
        for block in file.blocks_of("mock_provider") {
            let Some(mock) = self.mock_provider(block) else { continue };
            let name = mock.block.name.clone();
            if mocks.insert(name.clone(), mock).is_some() {
                self.problems.push(duplicated(&block.kind, name).at(block.header));
            }
        }
        mocks
    }

    fn mock_provider(&mut self, block: &Block) -> Option<MockProvider> {
        let content = block.body.content(&MOCK_PROVIDER, self.problems);
        // Without its nested blocks, the block can be decoded like an empty `provider` block.
        let provider = Content { attributes: content.attributes.clone(), blocks: Vec::new() };
        let provider = Block { body: Body::new(provider, block.header), ..block.clone() };
        self.provider(&Declaration::of(&provider));
        let (_, provider) = self.module.providers.pop_first()?;
        let mut defaults = BTreeMap::new();
        for (kind, mode) in
            [("mock_resource", ResourceMode::Managed), ("mock_data", ResourceMode::Data)]
        {
            for block in content.blocks_of(kind) {
                let content = block.body.content(&MOCK_TYPE, self.problems);
                let (name, values) =
                    (&block.labels[0].text, self.constants(content.attribute("defaults")));
                if defaults.insert((mode, name.clone()), values).is_some() {
                    self.problems.push(duplicated(kind, name).at(block.header));
                }
            }
        }
        let mut repeated = Diagnostics::new();
        let overrides = self.overrides(&content, &mut repeated).resources;
        self.problems.extend(repeated);
        Some(MockProvider { block: provider, defaults, overrides })
    }

    /// Decodes the `override_*` blocks in `content`. Errors about a target that is overridden twice
    /// go to `repeated`.
    pub(super) fn overrides(&mut self, content: &Content, repeated: &mut Diagnostics) -> Overrides {
        let mut all = Overrides::default();
        for block in content.blocks.iter().filter(|it| it.kind.starts_with("override_")) {
            let Some((module, resource, found)) = self.one_override(block) else { continue };
            let span = found.span;
            let earlier = match resource {
                Some(resource) => {
                    let address = BlockAddress { module, resource };
                    all.resources.insert(address.clone(), found).map(|_| address.to_string())
                }
                None => all.modules.insert(module.clone(), found).map(|_| module.to_string()),
            };
            repeated.extend(earlier.map(|target| duplicated(&block.kind, target).at(span)));
        }
        all
    }

    fn one_override(&mut self, block: &Block) -> Option<(ModulePath, Option<Resource>, Override)> {
        let is_of_module = block.kind.as_str() == "override_module";
        let (schema, argument, example) = match is_of_module {
            true => (&OF_MODULE, "outputs", "module.network"),
            false => (&OF_RESOURCE, "values", "aws_vpc.main or module.network.data.aws_vpc.main"),
        };
        let content = block.body.content(schema, self.problems);
        let values = self.constants(content.attribute(argument));
        let expr = content.expr("target")?;
        let (target, span) = (self.literal_address(expr)?, expr.span());
        let detail = if has_instance_keys(&target) {
            "An override covers every instance of its target, so the address takes no keys.".into()
        } else if target.resource.is_none() != is_of_module {
            format!("{target} cannot be the target of {}.", block.kind.text)
        } else {
            let found = Override { span, kind: block.kind.text.clone(), values };
            return Some((target.module.path(), target.resource.map(|(it, _)| it), found));
        };
        self.error(span, "Invalid override target", detail, format!("Write it like {example}."));
        None
    }

    fn constants(&mut self, attribute: Option<&Attribute>) -> Constants {
        let Some(Attribute { name, expr }) = attribute else { return Constants::new() };
        let Some(value) = self.problems.keep(expr.constant()) else { return Constants::new() };
        if !matches!(value.data(), Data::Object(_)) {
            let (detail, hint) =
                (format!("{} must be an object.", name.text), "Write { NAME = VALUE }.");
            self.error(expr.span(), "Object expected", detail, hint);
        }
        value.as_entries().cloned().unwrap_or_default()
    }
}

fn duplicated(kind: &str, subject: impl Display) -> Diagnostic {
    let detail = format!("There is already one for {subject}.");
    Diagnostic::error(format!("Duplicated `{kind}` block"), detail).hint("Merge the two.")
}
