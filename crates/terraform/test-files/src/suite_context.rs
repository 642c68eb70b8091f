//! The inputs of test runs that come from outside their files.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use trueup_config::{Config, RawValues, TestRun};
use trueup_diagnostic::Sources;
use trueup_model::Providers;

/// The inputs that are the same for all test files.
#[derive(Clone, Copy)]
pub struct SuiteContext<'a> {
    /// The configuration under test, which a run uses unless it has a `module` block.
    pub root: &'a Arc<Config>,
    /// The real providers.
    pub providers: &'a Rc<dyn Providers>,
    /// The variable values from flags, files and the environment.
    pub offered: &'a RawValues,
    pub sources: &'a Sources,
    pub working_dir: &'a Path,
}

impl<'a> SuiteContext<'a> {
    /// The configuration that `run` plans or applies.
    pub(crate) fn tree(&self, run: &'a TestRun) -> &'a Config {
        run.tree().unwrap_or(self.root)
    }
}
