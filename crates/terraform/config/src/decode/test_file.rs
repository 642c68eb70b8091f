//! Test files and their `run` blocks.

use std::collections::BTreeMap;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::{Block, Body, Content, Expr, FixedSchema, Traversal};
use trueup_model::{InstanceAddress, InstanceKey, Mode, ResourceMode, Target};
use trueup_value::Str;

use super::Decoder;
use super::layers::Declaration;
use super::test_doubles::ReadMockFiles;
use crate::{
    ExpectedFailure, Reference, Referent, RunOptions, TestDialect, TestFile, TestModule, TestRun,
};

/// OpenTofu has all the blocks of [`TERRAFORM_FILE`] but the first two.
const FILE: FixedSchema =
    FixedSchema { blocks: TERRAFORM_FILE.blocks.split_at(2).1, ..FixedSchema::EMPTY };

const TERRAFORM_FILE: FixedSchema = FixedSchema {
    blocks: &[
        ("test", &[]),
        ("variable", &["name"]),
        ("run", &["name"]),
        ("provider", &["name"]),
        ("mock_provider", &["name"]),
        ("variables", &[]),
        ("override_resource", &[]),
        ("override_data", &[]),
        ("override_module", &[]),
    ],
    ..FixedSchema::EMPTY
};

const SETTINGS: FixedSchema = FixedSchema { optional: &["parallel"], ..FixedSchema::EMPTY };

const RUN: FixedSchema = FixedSchema {
    required: &[],
    optional: &["command", "providers", "expect_failures"],
    blocks: &[
        ("plan_options", &[]),
        ("assert", &[]),
        ("variables", &[]),
        ("module", &[]),
        ("override_resource", &[]),
        ("override_data", &[]),
        ("override_module", &[]),
    ],
};

const TERRAFORM_RUN: FixedSchema = FixedSchema {
    optional: &["command", "providers", "expect_failures", "state_key", "parallel"],
    ..RUN
};

const OPTIONS: FixedSchema =
    FixedSchema { optional: &["mode", "refresh", "replace", "target"], ..FixedSchema::EMPTY };

const MODULE: FixedSchema =
    FixedSchema { required: &["source"], optional: &["version"], ..FixedSchema::EMPTY };

impl Decoder<'_> {
    pub(super) fn test_file(
        &mut self,
        path: &str,
        body: &Body,
        dialect: TestDialect,
        read_mock_files: ReadMockFiles,
    ) -> TestFile {
        let is_terraform = dialect == TestDialect::Terraform;
        let content =
            body.content(if is_terraform { &TERRAFORM_FILE } else { &FILE }, self.problems);
        let mut file =
            TestFile { path: path.into(), dialects: vec![dialect], ..TestFile::default() };
        content.blocks_of("provider").for_each(|block| self.provider(&Declaration::of(block)));
        file.providers = std::mem::take(&mut self.module.providers);
        content.blocks_of("variable").for_each(|block| self.variable(&Declaration::of(block)));
        file.declared = std::mem::take(&mut self.module.variables);
        file.mocks = self.mock_providers(&content, dialect, read_mock_files);
        file.variables = self.test_variables(&content);
        file.overrides = self.overrides(&content, dialect, false, &mut file.run_errors);
        let settings = self.single_block(&content, "test");
        let settings = settings.map(|it| it.body.content(&SETTINGS, self.problems));
        let is_parallel = settings.is_some_and(|it| self.flag(it.expr("parallel")) == Some(true));
        file.runs = content.blocks_of("run").map(|it| self.run(it, dialect, is_parallel)).collect();
        if is_terraform {
            self.check_for_terraform(&content, &file);
        }
        file
    }

    /// `is_parallel` applies if the run does not set `parallel` itself.
    fn run(&mut self, block: &Block, dialect: TestDialect, is_parallel: bool) -> TestRun {
        let schema = if dialect == TestDialect::Terraform { &TERRAFORM_RUN } else { &RUN };
        let content = block.body.content(schema, self.problems);
        let mut run_errors = Diagnostics::new();
        let options = self.single_block(&content, "plan_options");
        let expected =
            self.list(content.expr("expect_failures")).iter().filter_map(|it| self.traversal(it));
        let expected_failures =
            expected.filter_map(|it| run_errors.keep(expected_failure(&it))).collect();
        TestRun {
            name: self.name(&block.labels[0], "run block name"),
            span: block.header,
            only_plans: self.choice(content.expr("command"), "command", ["apply", "plan"], false),
            options: options.map(|it| self.run_options(it, &mut run_errors)).unwrap_or_default(),
            variables: self.test_variables(&content),
            providers: content
                .expr("providers")
                .map(|it| self.passed_providers(it))
                .unwrap_or_default(),
            module: self.single_block(&content, "module").and_then(|it| self.test_module(it)),
            state_key: self.text(content.expr("state_key")),
            is_parallel: self.flag(content.expr("parallel")).unwrap_or(is_parallel),
            overrides: self.overrides(&content, dialect, false, &mut run_errors),
            assertions: content.blocks_of("assert").filter_map(|it| self.condition(it)).collect(),
            expected_failures,
            run_errors,
        }
    }

    fn single_block<'b>(&mut self, content: &'b Content, kind: &'b str) -> Option<&'b Block> {
        let mut blocks = content.blocks_of(kind);
        let first = blocks.next()?;
        for block in blocks {
            let detail =
                format!("There is one already at {}.", self.sources.describe(first.header));
            self.error(block.header, format!("Multiple {kind:?} blocks"), detail, "Merge the two.");
        }
        Some(first)
    }

    fn test_variables(&mut self, content: &Content) -> BTreeMap<Str, Expr> {
        let block = self.single_block(content, "variables");
        let attributes = block.map(|it| it.body.just_attributes(self.problems)).unwrap_or_default();
        attributes.into_iter().map(|it| (it.name.text, it.expr)).collect()
    }

    fn test_module(&mut self, block: &Block) -> Option<TestModule> {
        let content = block.body.content(&MODULE, self.problems);
        let [source, version] = ["source", "version"].map(|name| {
            let expr = content.expr(name)?;
            Some((self.text(Some(expr))?, expr.span()))
        });
        Some(TestModule { source: source?, version, tree: None })
    }

    fn run_options(&mut self, block: &Block, run_errors: &mut Diagnostics) -> RunOptions {
        let content = block.body.content(&OPTIONS, self.problems);
        let only_refreshes =
            self.choice(content.expr("mode"), "mode", ["normal", "refresh-only"], false);
        let skips_refresh = self.flag(content.expr("refresh")) == Some(false);
        if only_refreshes && skips_refresh {
            let detail = "A refresh-only plan that does not refresh would do nothing.";
            self.error(block.header, "Incompatible plan options", detail, "Remove one of the two.");
        }
        let targets =
            self.list(content.expr("target")).iter().filter_map(|it| self.literal_address(it));
        let targets = targets.collect();
        let replace = self.list(content.expr("replace")).iter().filter_map(|expr| {
            let address = replaceable(self.literal_address(expr)?).filter(|_| !only_refreshes);
            run_errors.keep(address.ok_or_else(|| {
                let detail = "Only a managed resource can be replaced, and only in a normal plan.";
                Diagnostic::error("Invalid address to replace", detail)
                    .at(expr.span())
                    .hint("Write it like aws_instance.web[0], or remove it.")
            }))
        });
        let mode = if only_refreshes { Mode::RefreshOnly } else { Mode::Normal };
        RunOptions { mode, skips_refresh, replace: replace.collect(), targets }
    }
}

fn replaceable(Target { module, resource }: Target) -> Option<InstanceAddress> {
    let (resource, key) = resource.filter(|(it, _)| it.mode == ResourceMode::Managed)?;
    Some(InstanceAddress { module, resource, key })
}

fn expected_failure(traversal: &Traversal) -> Result<ExpectedFailure, Diagnostic> {
    let span = traversal.span();
    if let (root @ ("output" | "check"), Some(name)) =
        (traversal.root.as_str(), traversal.attribute(0))
    {
        return Ok(ExpectedFailure { object: format!("{root}.{name}"), span });
    }
    let Reference { referent, key, .. } = Reference::parse(traversal)?;
    match (&referent, &key) {
        (Referent::Variable(_), InstanceKey::None) | (Referent::Resource(_), _) => {
            Ok(ExpectedFailure { object: format!("{referent}{key}"), span })
        }
        _ => {
            let detail = format!("{referent} has no conditions of its own that could fail.");
            Err(Diagnostic::error("Invalid `expect_failures` reference", detail)
                .at(span)
                .hint("Name a variable, output, check, resource or data source of the module."))
        }
    }
}
