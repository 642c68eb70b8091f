//! The settings that are common to all commands.

use std::path::PathBuf;
use std::time::Duration;

use trueup_config::{TestSearch, VariableArgument};
use trueup_diagnostic::Diagnostic;
use trueup_store::Backup;

use crate::BlockingNotices;

pub struct Options {
    /// The command's name, which is used only in messages.
    pub command: &'static str,
    /// The working directory before `-chdir`.
    pub launch_dir: PathBuf,
    /// Where `init` installs modules and providers. It is usually `.terraform`.
    pub data_dir: PathBuf,
    pub plugins: trueup_plugin::Options,
    /// Whether the user may be asked questions.
    pub may_ask: bool,
    pub notices: BlockingNotices,
    /// Variable assignments and files, in the order in which they were given.
    pub variables: Vec<VariableArgument>,
    /// The Pulumi stack to use, if the user named one.
    pub stack: Option<String>,
    /// The user confirms that a Pulumi stack without a state is not deployed by Pulumi either.
    pub is_new_stack: bool,
    /// Where to look for test files, or `None` if the command does not load them.
    pub tests: Option<TestSearch>,
    pub uses_rules: bool,
    /// Overrides of the drift mode, each written as `[ADDRESS=]MODE`.
    pub drift_modes: Vec<String>,
    /// How many instances to work on at once, or `None` for the default.
    pub parallelism: Option<usize>,
    /// A state file to use in place of the backend's state.
    pub state: Option<PathBuf>,
    /// A file to write the new state to, so that the old state stays as it is.
    pub state_out: Option<PathBuf>,
    pub backup: Backup,
    /// How long to wait for the state lock. With `None`, the state is not locked.
    pub lock_timeout: Option<Duration>,
    /// The time between the snapshots of a remote state, from `TF_STATE_PERSIST_INTERVAL`.
    pub persist_interval: Option<Duration>,
}

/// The error for an option whose value turns out to be wrong once the project is known.
pub(crate) fn invalid_option(flag: &str, reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("Invalid value for -{flag}"), format!("{reason}."))
}
