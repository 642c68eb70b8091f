//! Test files and their `run` blocks.

use std::collections::BTreeMap;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_hcl::{Block, Body, Content, Expr, FixedSchema, Traversal};
use trueup_model::{InstanceAddress, InstanceKey, Mode, ResourceMode, Target};
use trueup_value::Str;

use super::Decoder;
use super::layers::Declaration;
use crate::{
    ExpectedFailure, Module, Reference, Referent, RunOptions, TestFile, TestModule, TestRun,
};

const FILE: FixedSchema = FixedSchema {
    blocks: &[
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

const OPTIONS: FixedSchema =
    FixedSchema { optional: &["mode", "refresh", "replace", "target"], ..FixedSchema::EMPTY };

const MODULE: FixedSchema =
    FixedSchema { required: &["source"], optional: &["version"], ..FixedSchema::EMPTY };

/// The arguments and blocks that only Terraform's test files have.
const TERRAFORM_ONLY: [&str; 8] = [
    "backend",
    "override_during",
    "parallel",
    "skip_cleanup",
    "source",
    "state_key",
    "test",
    "variable",
];

pub(crate) fn test_file(
    path: &str,
    body: &Body,
    sources: &Sources,
    problems: &mut Diagnostics,
) -> TestFile {
    let mut found = Diagnostics::new();
    let mut decoder = Decoder::new(Module::default(), sources, &mut found);
    let content = body.content(&FILE, decoder.problems);
    let mut file = TestFile { path: path.into(), ..TestFile::default() };
    content.blocks_of("provider").for_each(|block| decoder.provider(&Declaration::of(block)));
    file.providers = std::mem::take(&mut decoder.module.providers);
    file.mocks = decoder.mock_providers(&content);
    file.variables = decoder.test_variables(&content);
    file.overrides = decoder.overrides(&content, &mut file.flaws);
    file.runs = content.blocks_of("run").map(|block| decoder.run(block)).collect();
    problems.extend(found.into_iter().map(|problem| naming_terraform(problem, sources)));
    file
}

fn naming_terraform(problem: Diagnostic, sources: &Sources) -> Diagnostic {
    let name = problem.span.and_then(|span| {
        let file = sources.get(span.file)?;
        TERRAFORM_ONLY.into_iter().find(|name| *name == file.slice(span).trim_matches('"'))
    });
    let hint = name.filter(|_| problem.summary.starts_with("Unsupported ")).map(|name| {
        format!(
            "Only Terraform's test files have {name}. Remove it, or put a .tofutest.hcl file of the same name beside this one."
        )
    });
    problem.maybe_hint(hint)
}

impl Decoder<'_> {
    fn run(&mut self, block: &Block) -> TestRun {
        let content = block.body.content(&RUN, self.problems);
        let expr = |name| content.attribute(name).map(|it| &it.expr);
        let mut flaws = Diagnostics::new();
        let options = self.only_one(&content, "plan_options");
        let expected =
            self.list(expr("expect_failures")).iter().filter_map(|it| self.traversal(it));
        let expected_failures =
            expected.filter_map(|it| flaws.keep(expected_failure(&it))).collect();
        TestRun {
            name: self.name(&block.labels[0], "run block name"),
            span: block.header,
            only_plans: self.bare_choice(expr("command"), "command", ["apply", "plan"]),
            options: options.map(|it| self.run_options(it, &mut flaws)).unwrap_or_default(),
            variables: self.test_variables(&content),
            providers: expr("providers").map(|it| self.passed_providers(it)).unwrap_or_default(),
            module: self.only_one(&content, "module").and_then(|it| self.test_module(it)),
            overrides: self.overrides(&content, &mut flaws),
            assertions: content.blocks_of("assert").filter_map(|it| self.condition(it)).collect(),
            expected_failures,
            flaws,
        }
    }

    fn only_one<'b>(&mut self, content: &'b Content, kind: &'b str) -> Option<&'b Block> {
        let mut blocks = content.blocks_of(kind);
        let first = blocks.next()?;
        for block in blocks {
            let detail =
                format!("There is one already at {}.", self.sources.describe(first.header));
            self.error(block.header, format!("Multiple {kind:?} blocks"), detail, "Merge the two.");
        }
        Some(first)
    }

    /// Test files are too young to have had quotes around keywords.
    fn bare_choice(&mut self, expr: Option<&Expr>, name: &str, [no, yes]: [&str; 2]) -> bool {
        let Some(expr) = expr else { return false };
        let keyword = expr.as_keyword().unwrap_or_default();
        if ![no, yes].contains(&&*keyword) {
            let detail = format!("{name} is either {no} or {yes}, without quotes.");
            let hint = format!("Write {name} = {yes}, or remove the argument.");
            self.error(expr.span(), format!("Invalid {name:?} keyword"), detail, hint);
        }
        &*keyword == yes
    }

    fn test_variables(&mut self, content: &Content) -> BTreeMap<Str, Expr> {
        let block = self.only_one(content, "variables");
        let attributes = block.map(|it| it.body.just_attributes(self.problems)).unwrap_or_default();
        attributes.into_iter().map(|it| (it.name.text, it.expr)).collect()
    }

    fn test_module(&mut self, block: &Block) -> Option<TestModule> {
        let content = block.body.content(&MODULE, self.problems);
        let [source, version] = ["source", "version"].map(|name| {
            let expr = &content.attribute(name)?.expr;
            Some((self.text(Some(expr))?, expr.span()))
        });
        Some(TestModule { source: source?, version, tree: None })
    }

    fn run_options(&mut self, block: &Block, flaws: &mut Diagnostics) -> RunOptions {
        let content = block.body.content(&OPTIONS, self.problems);
        let expr = |name| content.attribute(name).map(|it| &it.expr);
        let only_refreshes = self.bare_choice(expr("mode"), "mode", ["normal", "refresh-only"]);
        let skips_refresh = self.flag(expr("refresh")) == Some(false);
        if only_refreshes && skips_refresh {
            let detail = "A refresh-only plan that does not refresh would do nothing.";
            self.error(block.header, "Incompatible plan options", detail, "Remove one of the two.");
        }
        let targets = self.list(expr("target")).iter().filter_map(|it| self.literal_address(it));
        let targets = targets.collect();
        let replace = self.list(expr("replace")).iter().filter_map(|expr| {
            let address = replaceable(self.literal_address(expr)?).filter(|_| !only_refreshes);
            flaws.keep(address.ok_or_else(|| {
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
