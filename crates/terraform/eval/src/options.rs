//! The settings of a command that affect how the configuration is evaluated.

use std::path::PathBuf;

use trueup_diagnostic::Sources;
use trueup_model::{Import, InstanceAddress, ModuleAddress, Target};
use trueup_value::{Fields, Str};

/// An apply must be given the same options as the plan that it applies.
#[derive(Clone)]
pub struct Options {
    /// The configuration's source files. Templates that `templatefile` reads are added to them.
    pub sources: Sources,
    /// The root module's directory. Relative paths start here, and provisioners run here.
    pub working_dir: PathBuf,
    /// The value of `path.cwd`, which is the user's directory before `-chdir`.
    pub original_dir: PathBuf,
    pub workspace: Str,
    /// The result of `plantimestamp()`, in RFC 3339 form. If this is `None`, the result is unknown.
    pub plan_timestamp: Option<String>,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// The action that `-invoke` names, which a refresh-only plan invokes. `targets` then only
    /// choose among its callers.
    pub invoke: Option<Target>,
    /// The address and object given to the `import` command, which makes a refresh-only plan of
    /// that one instance.
    pub import: Option<(InstanceAddress, Import)>,
    /// Makes a refresh-only plan fetch the objects of `import` blocks, so that configuration can be
    /// generated from them. The target resource blocks may be empty.
    pub only_fetches: bool,
    /// Keeps the values of a plan or apply after it ends, so that a test's assertions can read
    /// them.
    pub keeps_values: bool,
    /// The module instances that a test overrides, each with the values of its outputs. They have
    /// no resources and call no modules. The first address that covers an instance applies.
    pub overridden_modules: Vec<(ModuleAddress, Fields)>,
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
            invoke: None,
            import: None,
            only_fetches: false,
            keeps_values: false,
            overridden_modules: Vec::new(),
        }
    }

    /// The outputs that a test gives to a module instance, if it overrides that instance.
    pub(crate) fn overridden_outputs(&self, module: &ModuleAddress) -> Option<&Fields> {
        self.overridden_modules.iter().find(|(it, _)| it.covers(module)).map(|(_, it)| it)
    }

    /// Whether the command has `-target` or `-exclude`.
    pub(crate) fn has_targeting(&self) -> bool {
        !self.targets.is_empty() || !self.excludes.is_empty()
    }

    /// Whether the run neither only imports objects nor only invokes an action.
    pub(crate) fn is_ordinary(&self) -> bool {
        !self.only_imports() && self.invoke.is_none()
    }

    /// Whether the plan only imports objects. Such a plan skips validation and `moved` blocks.
    pub(crate) fn only_imports(&self) -> bool {
        self.import.is_some() || self.only_fetches
    }
}
