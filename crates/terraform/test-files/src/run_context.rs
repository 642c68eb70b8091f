//! The inputs of a test run that come from outside its test file.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use trueup_config::{Config, RawValues};
use trueup_diagnostic::Sources;
use trueup_model::Providers;
use trueup_model::state::State;

pub struct RunContext<'a> {
    /// The configuration under test, which a run uses unless it has a `module` block.
    pub root: &'a Arc<Config>,
    /// The real providers.
    pub providers: &'a Rc<dyn Providers>,
    /// The variable values from flags, files and the environment.
    pub offered: &'a RawValues,
    pub sources: &'a Sources,
    pub working_dir: &'a Path,
    /// The states that earlier runs of the file have left, each with the name of the run that
    /// applied it last.
    pub earlier: Vec<(&'a str, &'a State)>,
}
