use std::path::PathBuf;

use trueup_diagnostic::Sources;
use trueup_model::{Import, InstanceAddress, Target};
use trueup_value::Str;

/// What a command adds to the configuration. An apply needs the options that its plan had.
#[derive(Clone)]
pub struct Options {
    /// Those of the configuration. Templates are added to them.
    pub sources: Sources,
    /// The root module's directory, where relative paths start and commands run.
    pub working_dir: PathBuf,
    /// `path.cwd`: where the user was before `-chdir`.
    pub original_dir: PathBuf,
    pub workspace: Str,
    /// What `plantimestamp()` gives, in RFC 3339 form. Without it, that is unknown.
    pub plan_timestamp: Option<String>,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// The object that the `import` command adopts, in a refresh-only plan of that instance alone.
    pub import: Option<(InstanceAddress, Import)>,
    /// A refresh-only plan is to fetch the objects of `import` blocks, whose targets may be empty.
    pub only_fetches: bool,
    /// The values of a plan or an apply are kept once it has ended, for a test's assertions.
    pub keeps_values: bool,
}

impl Options {
    pub fn new(working_dir: impl Into<PathBuf>, sources: &Sources) -> Self {
        let working_dir = working_dir.into();
        Self {
            sources: sources.clone(),
            original_dir: working_dir.clone(),
            working_dir,
            workspace: "default".into(),
            plan_timestamp: None,
            targets: Vec::new(),
            excludes: Vec::new(),
            import: None,
            only_fetches: false,
            keeps_values: false,
        }
    }

    /// Whether the plan only adopts objects, so that nothing is validated or moved.
    pub(crate) fn only_imports(&self) -> bool {
        self.import.is_some() || self.only_fetches
    }
}
