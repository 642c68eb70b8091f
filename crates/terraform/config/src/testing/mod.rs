//! What a test file declares.

mod adapt;
mod discovery;

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostics, Span};
use trueup_hcl::Expr;
use trueup_model::{BlockAddress, InstanceAddress, Mode, ModulePath, ResourceMode, Target};
use trueup_value::{Fields, Str};

use crate::source::Source;
use crate::{Condition, Config, PassedProvider, ProviderBlock, ProviderName, Remote};
pub(crate) use adapt::expecting_providers;
pub use discovery::TestSearch;

/// Values by the name of an attribute or output.
pub type Constants = Fields;

#[derive(Clone, Debug, Default)]
pub struct TestFile {
    /// From the root module, with `/`.
    pub path: String,
    pub variables: BTreeMap<Str, Expr>,
    pub providers: BTreeMap<ProviderName, ProviderBlock>,
    pub mocks: BTreeMap<ProviderName, MockProvider>,
    pub overrides: Overrides,
    pub runs: Vec<TestRun>,
    /// Errors that fail the file's first run, and let other files go on.
    pub flaws: Diagnostics,
}

#[derive(Clone, Debug)]
pub struct TestRun {
    pub name: Str,
    pub span: Span,
    /// `command = plan`.
    pub only_plans: bool,
    pub options: RunOptions,
    pub variables: BTreeMap<Str, Expr>,
    /// If there are none, the module gets all of the file's.
    pub providers: Vec<PassedProvider>,
    /// What it runs in place of the root module.
    pub module: Option<TestModule>,
    pub overrides: Overrides,
    pub assertions: Vec<Condition>,
    pub expected_failures: Vec<ExpectedFailure>,
    /// Errors that fail this run.
    pub flaws: Diagnostics,
}

/// `plan_options`.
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
    /// Set in a loaded tree. Its root is this module.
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
    /// It has no settings.
    pub block: ProviderBlock,
    /// Of `mock_resource` and `mock_data` blocks, by type.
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
    /// Of its target.
    pub span: Span,
    /// The type of its block.
    pub kind: Str,
    pub values: Constants,
}

impl TestFile {
    /// Whether some of the values in its runs are made up.
    pub fn pretends(&self) -> bool {
        let mut overrides = self.runs.iter().map(|run| &run.overrides).chain([&self.overrides]);
        !self.mocks.is_empty()
            || overrides.any(|it| !it.resources.is_empty() || !it.modules.is_empty())
    }

    /// The names under which a run's module is given this file's providers.
    pub(crate) fn supplied<'a>(&'a self, run: &'a TestRun) -> Vec<&'a ProviderName> {
        match run.providers.is_empty() {
            true => self.providers.keys().chain(self.mocks.keys()).collect(),
            false => run.providers.iter().map(|passed| &passed.in_child.name).collect(),
        }
    }

    /// The names of the calls under which a run's module is installed, as in OpenTofu.
    pub(crate) fn install_path(&self, run: &TestRun) -> ModulePath {
        let stem = self.path.strip_suffix(".tftest.hcl").unwrap_or(&self.path);
        let names = ["test"].into_iter().chain(stem.split('/')).chain([&*run.name]);
        ModulePath(names.map(Str::from).collect())
    }
}

impl TestRun {
    /// The tree of its `module` block.
    pub fn tree(&self) -> Option<&Arc<Config>> {
        self.module.as_ref()?.tree.as_ref()
    }
}

impl TestModule {
    pub fn is_local(&self) -> bool {
        matches!(Source::parse(&self.source.0), Some(Source::Local(_)))
    }

    /// What the runs that share a state have in common. It may hold a password.
    pub fn identity(&self) -> String {
        match (Remote::parse(&self.source.0), &self.tree) {
            (_, Some(tree)) if self.is_local() => tree.root().module.dir.to_string(),
            (Some(remote), _) => remote.to_string(),
            (None, _) => self.source.0.to_string(),
        }
    }
}
