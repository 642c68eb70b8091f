//! What a test file declares. Test files are part of the tree, and a run may hold a tree of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostics, Span};
use trueup_hcl::Expr;
use trueup_model::{BlockAddress, InstanceAddress, Mode, ModulePath, ResourceMode, Target};
use trueup_value::{Fields, Str};

use crate::source::Source;
use crate::{Condition, Config, PassedProvider, ProviderBlock, ProviderName, RemoteSource};

/// Constant values, by attribute or output name.
pub type Constants = Fields;

#[derive(Clone, Debug, Default)]
pub struct TestFile {
    /// The path from the root module, with forward slashes.
    pub path: String,
    pub variables: BTreeMap<Str, Expr>,
    pub providers: BTreeMap<ProviderName, ProviderBlock>,
    pub mocks: BTreeMap<ProviderName, MockProvider>,
    pub overrides: Overrides,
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
    pub overrides: Overrides,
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
    pub defaults: BTreeMap<(ResourceMode, Str), Constants>,
    pub overrides: BTreeMap<BlockAddress, Override>,
}

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub resources: BTreeMap<BlockAddress, Override>,
    pub modules: BTreeMap<ModulePath, Override>,
}

#[derive(Clone, Debug)]
pub struct Override {
    /// The span of the `target` argument.
    pub span: Span,
    /// The block type, such as `override_resource`.
    pub kind: Str,
    pub values: Constants,
}

impl TestFile {
    /// Whether the file has any mock provider or override.
    pub fn uses_mocks(&self) -> bool {
        let mut overrides = self.runs.iter().map(|run| &run.overrides).chain([&self.overrides]);
        !self.mocks.is_empty()
            || overrides.any(|it| !it.resources.is_empty() || !it.modules.is_empty())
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
    /// The loaded tree of the run's `module` block, if it has one.
    pub fn tree(&self) -> Option<&Arc<Config>> {
        self.module.as_ref()?.tree.as_ref()
    }
}

impl TestModule {
    pub fn is_local(&self) -> bool {
        matches!(Source::parse(&self.source.0), Some(Source::Local(_)))
    }

    /// A key that is equal for runs that use the same module, and so share a state. It may contain
    /// a password.
    pub fn identity(&self) -> String {
        match (RemoteSource::parse(&self.source.0), &self.tree) {
            (_, Some(tree)) if self.is_local() => tree.root().module.dir.to_string(),
            (Some(remote), _) => remote.to_string(),
            (None, _) => self.source.0.to_string(),
        }
    }
}
