//! What a test file declares. Test files are part of the tree, and a run may hold a tree of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_hcl::Expr;
use trueup_model::{BlockAddress, InstanceAddress, Mode, ModulePath, ResourceMode, Target};
use trueup_value::{Data, Fields, Str, Value};

use crate::source::Source;
use crate::{
    Condition, Config, PassedProvider, ProviderBlock, ProviderName, RemoteSource, Variable,
};

/// Constant values, by attribute or output name.
pub type Constants = Fields;

/// The engine whose syntax and behaviour a test file gets. The two disagree on several points, such
/// as whether a mock's computed attributes are known in a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestDialect {
    OpenTofu,
    Terraform,
}

#[derive(Clone, Debug, Default)]
pub struct TestFile {
    /// The path from the root module, with forward slashes.
    pub path: String,
    /// The engines that can load the file, with OpenTofu first. There is at least one.
    pub dialects: Vec<TestDialect>,
    /// The `variable` blocks.
    pub declared: BTreeMap<Str, Variable>,
    /// The arguments of the `variables` block.
    pub variables: BTreeMap<Str, Expr>,
    pub providers: BTreeMap<ProviderName, ProviderBlock>,
    pub mocks: BTreeMap<ProviderName, MockProvider>,
    pub overrides: Vec<Override>,
    pub runs: Vec<TestRun>,
    /// Errors that are reported as a failure of the file's first run, so that other files can still
    /// run.
    pub run_errors: Diagnostics,
}

#[derive(Clone, Debug)]
pub struct TestRun {
    pub name: Str,
    pub span: Span,
    /// Whether the run has `command = plan`.
    pub only_plans: bool,
    pub options: RunOptions,
    pub variables: BTreeMap<Str, Expr>,
    /// The `providers` argument. If it is empty, the module gets all the providers of the file.
    pub providers: Vec<PassedProvider>,
    /// The module to run instead of the root module.
    pub module: Option<TestModule>,
    pub(crate) state_key: Option<Str>,
    /// Whether the run may start before the runs above it have ended.
    pub is_parallel: bool,
    pub overrides: Vec<Override>,
    pub assertions: Vec<Condition>,
    pub expected_failures: Vec<ExpectedFailure>,
    /// Errors that are reported as a failure of this run, and not when the file is loaded.
    pub run_errors: Diagnostics,
}

/// The `plan_options` block of a run.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub mode: Mode,
    pub skips_refresh: bool,
    pub replace: Vec<InstanceAddress>,
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug)]
pub struct TestModule {
    pub source: (Str, Span),
    pub version: Option<(Str, Span)>,
    /// The loaded tree with this module as its root. The loader sets it.
    pub(crate) tree: Option<Arc<Config>>,
}

#[derive(Clone, Debug)]
pub struct ExpectedFailure {
    /// Such as `var.size`, `check.health` or `aws_vpc.main[0]`.
    pub object: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct MockProvider {
    /// The name and `for_each` of the provider. The body is empty.
    pub block: ProviderBlock,
    /// The `defaults` of the `mock_resource` and `mock_data` blocks, by mode and type.
    pub defaults: BTreeMap<(ResourceMode, Str), MockValues>,
    pub overrides: Vec<Override>,
    /// The overrides in the `source` folder. Several test files may share that folder, so a target
    /// need not exist.
    pub shared_overrides: Vec<Override>,
}

#[derive(Clone, Debug)]
pub struct Override {
    /// A step without an instance key covers all instances.
    pub target: Target,
    /// The span of the `target` argument.
    pub span: Span,
    /// The block type, such as `override_resource`.
    pub kind: Str,
    pub values: MockValues,
}

/// The `defaults` of a mock, or the `values` or `outputs` of an override.
#[derive(Clone, Debug)]
pub struct MockValues {
    pub(crate) expr: Option<Expr>,
    /// Whether `override_during = plan` applies.
    pub during_plan: bool,
}

impl MockValues {
    /// Evaluates the expression with `evaluate`, and checks that the result is an object.
    pub fn evaluate(
        &self,
        evaluate: impl FnOnce(&Expr) -> Result<Value, Diagnostics>,
    ) -> Result<Constants, Diagnostics> {
        let Some(expr) = &self.expr else { return Ok(Constants::new()) };
        let value = evaluate(expr)?;
        if !matches!(value.data(), Data::Object(_)) {
            let problem = Diagnostic::error("Object expected", "This argument must be an object.");
            return Err(problem.at(expr.span()).hint("Write { NAME = VALUE }.").into());
        }
        Ok(value.as_entries().cloned().unwrap_or_default())
    }
}

impl Override {
    /// The block that declares the target, or `None` if the target is a module.
    pub fn block(&self) -> Option<BlockAddress> {
        let (resource, _) = self.target.resource.clone()?;
        Some(BlockAddress::new(self.target.module.path(), resource))
    }
}

impl TestFile {
    /// Whether the file has a `variable` block or sets a variable of this name.
    pub fn defines(&self, name: &str) -> bool {
        self.variables.contains_key(name) || self.declared.contains_key(name)
    }

    /// Whether the file has any mock provider or override.
    pub fn uses_mocks(&self) -> bool {
        !self.mocks.is_empty()
            || !self.overrides.is_empty()
            || self.runs.iter().any(|run| !run.overrides.is_empty())
    }

    /// The names under which a run's module receives this file's providers.
    pub(crate) fn supplied<'a>(&'a self, run: &'a TestRun) -> Vec<&'a ProviderName> {
        match run.providers.is_empty() {
            true => self.providers.keys().chain(self.mocks.keys()).collect(),
            false => run.providers.iter().map(|passed| &passed.in_child.name).collect(),
        }
    }

    /// The module path under which a run's module is installed. It is the same as in OpenTofu.
    pub(crate) fn install_path(&self, run: &TestRun) -> ModulePath {
        let stem = self.path.strip_suffix(".tftest.hcl").unwrap_or(&self.path);
        let names = ["test"].into_iter().chain(stem.split('/')).chain([&*run.name]);
        ModulePath(names.map(Str::from).collect())
    }
}

impl TestRun {
    /// A key that is equal for runs that share a state: the `state_key`, or else the source of the
    /// run's module, or else the empty string. It may contain a password.
    pub fn state(&self) -> String {
        match (&self.state_key, &self.module) {
            (Some(key), _) => key.to_string(),
            (None, Some(module)) => match module.identity() {
                dir if module.is_local() && !dir.starts_with("..") => format!("./{dir}"),
                source => source,
            },
            (None, None) => String::new(),
        }
    }

    /// The loaded tree of the run's `module` block, if it has one.
    pub fn tree(&self) -> Option<&Arc<Config>> {
        self.module.as_ref()?.tree.as_ref()
    }
}

impl TestModule {
    pub fn is_local(&self) -> bool {
        matches!(Source::parse(&self.source.0), Some(Source::Local(_)))
    }

    /// A key that is equal for runs that use the same module. It may contain a password.
    pub fn identity(&self) -> String {
        match (RemoteSource::parse(&self.source.0), &self.tree) {
            (_, Some(tree)) if self.is_local() => tree.root().module.dir.to_string(),
            (Some(remote), _) => remote.to_string(),
            (None, _) => self.source.0.to_string(),
        }
    }
}
