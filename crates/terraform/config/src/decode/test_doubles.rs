//! The `mock_provider` and `override_*` blocks of test files, and the `.tfmock.hcl` files that hold
//! more of them.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{Block, Body, Content, FixedSchema};
use trueup_model::ResourceMode;
use trueup_value::Str;

use super::Decoder;
use super::address::has_instance_keys;
use super::layers::Declaration;
use crate::{MockProvider, MockValues, Override, ProviderName, TestDialect};

/// Reads and parses the mock data files in a folder, which is relative to the root module.
pub(crate) type ReadMockFiles<'a> = &'a dyn Fn(&str) -> Result<Vec<Body>, Diagnostics>;

type Defaults = BTreeMap<(ResourceMode, Str), MockValues>;

const MOCK_DATA: FixedSchema = FixedSchema {
    blocks: &[
        ("mock_resource", &["type"]),
        ("mock_data", &["type"]),
        ("override_resource", &[]),
        ("override_data", &[]),
    ],
    ..FixedSchema::EMPTY
};

impl Decoder<'_> {
    pub(super) fn mock_providers(
        &mut self,
        file: &Content,
        dialect: TestDialect,
        read_files: ReadMockFiles,
    ) -> BTreeMap<ProviderName, MockProvider> {
        let mut mocks = BTreeMap::new();
        for block in file.blocks_of("mock_provider") {
            let Some(mock) = self.mock_provider(block, dialect, read_files) else { continue };
            let name = mock.block.name.clone();
            if mocks.insert(name.clone(), mock).is_some() {
                self.problems.push(duplicated(&block.kind, name).at(block.header));
            }
        }
        mocks
    }

    fn mock_provider(
        &mut self,
        block: &Block,
        dialect: TestDialect,
        read_files: ReadMockFiles,
    ) -> Option<MockProvider> {
        let optional: &[&str] = match dialect {
            TestDialect::OpenTofu => &["alias", "for_each"],
            TestDialect::Terraform => &["alias", "source", "override_during"],
        };
        let content = block.body.content(&FixedSchema { optional, ..MOCK_DATA }, self.problems);
        // With only these arguments, the block can be decoded like an empty `provider` block.
        let attributes = ["alias", "for_each"].into_iter().filter_map(|it| content.attribute(it));
        let provider = Content { attributes: attributes.cloned().collect(), blocks: Vec::new() };
        let provider = Block { body: Body::new(provider, block.header), ..block.clone() };
        self.provider(&Declaration::of(&provider));
        let (_, provider) = self.module.providers.pop_first()?;

        let during_plan = self.during_plan(&content, false);
        let (own_defaults, overrides) = self.mock_data(&content, dialect, during_plan);
        let shared = self.mock_files(&content, read_files);
        let (mut defaults, shared_overrides) = self.mock_data(&shared, dialect, during_plan);
        defaults.extend(own_defaults);
        Some(MockProvider { block: provider, defaults, overrides, shared_overrides })
    }

    /// The blocks of all the files in the folder that a `mock_provider` names as its `source`.
    fn mock_files(&mut self, mock: &Content, read_files: ReadMockFiles) -> Content {
        let source = mock.expr("source");
        let dir = self.text(source).filter(|it| !it.is_empty());
        let at_source = |problem: Diagnostic| {
            let span = problem.span.or(source.map(|it| it.span()));
            problem.at(span)
        };
        let bodies = dir.map_or(Ok(Vec::new()), |dir| read_files(&dir));
        let bodies =
            bodies.map_err(|found| Diagnostics::from_iter(found.into_iter().map(at_source)));
        let bodies = self.problems.keep(bodies).unwrap_or_default();
        let blocks = bodies.iter().flat_map(|it| it.content(&MOCK_DATA, self.problems).blocks);
        Content { attributes: Vec::new(), blocks: blocks.collect() }
    }

    fn mock_data(
        &mut self,
        content: &Content,
        dialect: TestDialect,
        during_plan: bool,
    ) -> (Defaults, Vec<Override>) {
        let optional: &[&str] = match dialect {
            TestDialect::OpenTofu => &["defaults"],
            TestDialect::Terraform => &["defaults", "override_during"],
        };
        let (schema, mut defaults) =
            (FixedSchema { optional, ..FixedSchema::EMPTY }, Defaults::new());
        for (kind, mode) in
            [("mock_resource", ResourceMode::Managed), ("mock_data", ResourceMode::Data)]
        {
            for block in content.blocks_of(kind) {
                let content = block.body.content(&schema, self.problems);
                let values = self.mock_values(&content, "defaults", dialect, during_plan);
                let name = &block.labels[0].text;
                if defaults.insert((mode, name.clone()), values).is_some() {
                    self.problems.push(duplicated(kind, name).at(block.header));
                }
            }
        }
        let mut repeated = Diagnostics::new();
        let overrides = self.overrides(content, dialect, during_plan, &mut repeated);
        self.problems.extend(repeated);
        (defaults, overrides)
    }

    /// Decodes the `override_*` blocks in `content`. `during_plan` applies to those that do not set
    /// `override_during`. OpenTofu's errors about a target that is overridden twice go to
    /// `repeated`, because it does not report them when the file is loaded.
    pub(super) fn overrides(
        &mut self,
        content: &Content,
        dialect: TestDialect,
        during_plan: bool,
        repeated: &mut Diagnostics,
    ) -> Vec<Override> {
        let (mut all, mut targets) = (Vec::new(), HashSet::new());
        for block in content.blocks.iter().filter(|it| it.kind.starts_with("override_")) {
            let Some(found) = self.one_override(block, dialect, during_plan) else { continue };
            if !targets.insert(found.target.to_string()) {
                let problem = duplicated(&block.kind, &found.target).at(found.span);
                match dialect {
                    TestDialect::OpenTofu => repeated.push(problem),
                    TestDialect::Terraform => self.problems.push(problem),
                }
            }
            all.push(found);
        }
        all
    }

    fn one_override(
        &mut self,
        block: &Block,
        dialect: TestDialect,
        during_plan: bool,
    ) -> Option<Override> {
        let (mode, example) = match block.kind.as_str() {
            "override_module" => (None, "module.network"),
            "override_data" => (Some(ResourceMode::Data), "module.network.data.aws_vpc.main"),
            _ => (Some(ResourceMode::Managed), "aws_vpc.main"),
        };
        let optional: &[&str] = match (mode, dialect) {
            (None, TestDialect::OpenTofu) => &["outputs"],
            (None, TestDialect::Terraform) => &["outputs", "override_during"],
            (Some(_), TestDialect::OpenTofu) => &["values"],
            (Some(_), TestDialect::Terraform) => &["values", "override_during"],
        };
        let schema = FixedSchema { required: &["target"], optional, ..FixedSchema::EMPTY };
        let content = block.body.content(&schema, self.problems);
        let values = self.mock_values(&content, optional[0], dialect, during_plan);
        let expr = content.expr("target")?;
        let (target, span) = (self.literal_address(expr)?, expr.span());
        let target_mode = target.resource.as_ref().map(|(it, _)| it.mode);
        // OpenTofu tells a resource from a data source only when the run starts.
        let is_right_kind = match dialect {
            TestDialect::OpenTofu => target_mode.is_some() == mode.is_some(),
            TestDialect::Terraform => target_mode == mode,
        };
        let detail = if dialect == TestDialect::OpenTofu && has_instance_keys(&target) {
            "In OpenTofu an override covers every instance, so the address takes no keys.".into()
        } else if !is_right_kind {
            format!("{target} cannot be the target of {}.", block.kind.text)
        } else {
            return Some(Override { target, span, kind: block.kind.text.clone(), values });
        };
        self.error(span, "Invalid override target", detail, format!("Write it like {example}."));
        None
    }

    /// OpenTofu accepts only a constant, and checks it here. Terraform also accepts function calls,
    /// which are left for the run to evaluate.
    fn mock_values(
        &mut self,
        content: &Content,
        argument: &str,
        dialect: TestDialect,
        during_plan: bool,
    ) -> MockValues {
        let values = MockValues {
            expr: content.expr(argument).cloned(),
            during_plan: self.during_plan(content, during_plan),
        };
        if dialect == TestDialect::OpenTofu {
            self.problems.keep(values.evaluate(|expr| expr.constant()));
        }
        values
    }

    fn during_plan(&mut self, content: &Content, inherited: bool) -> bool {
        match content.expr("override_during") {
            None => inherited,
            expr => self.choice(expr, "override_during", ["apply", "plan"], false),
        }
    }
}

fn duplicated(kind: &str, subject: impl Display) -> Diagnostic {
    let detail = format!("There is already one for {subject}.");
    Diagnostic::error(format!("Duplicated `{kind}` block"), detail).hint("Merge the two.")
}
