//! Which workspace is selected.

use std::fs;
use std::path::PathBuf;

use trueup_diagnostic::Diagnostic;

use super::Context;
use crate::system::{cannot, env_value, read_if_present};

pub(crate) const DEFAULT_WORKSPACE: &str = "default";
const OVERRIDE: &str = "TF_WORKSPACE";

impl Context {
    /// The selected workspace. It is read only once, because another process may select a different
    /// one while this command runs.
    pub fn workspace(&self) -> Result<&str, Diagnostic> {
        self.state.workspace.get_or_init(|| self.read_workspace()).as_deref().map_err(Clone::clone)
    }

    fn read_workspace(&self) -> Result<String, Diagnostic> {
        let file = self.selection_file();
        let (name, origin) = match self.overriding_workspace() {
            Some(name) => (name, OVERRIDE.into()),
            None => (read_if_present(&file)?.unwrap_or_default(), file.display().to_string()),
        };
        match name.trim_start_matches('\u{feff}').trim() {
            "" => Ok(DEFAULT_WORKSPACE.into()),
            name => valid_workspace(name).map(Into::into).map_err(|mut problem| {
                problem.detail += &format!(" It comes from {origin}.");
                problem
            }),
        }
    }

    pub fn overriding_workspace(&self) -> Option<String> {
        env_value(OVERRIDE).map(|name| name.to_string_lossy().into_owned())
    }

    pub(crate) fn select_workspace(&self, name: &str) -> Result<(), Diagnostic> {
        let file = self.selection_file();
        let written =
            fs::create_dir_all(&self.options.data_dir).and_then(|()| fs::write(&file, name));
        written.map_err(cannot("write", file))
    }

    fn selection_file(&self) -> PathBuf {
        self.options.data_dir.join("environment")
    }
}

/// Restricts workspace names to those that are safe as a folder name and as part of a URL.
pub(crate) fn valid_workspace(name: &str) -> Result<&str, Diagnostic> {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c);
    if name.chars().all(is_safe) && !["", ".", ".."].contains(&name) {
        return Ok(name);
    }
    let detail = format!("The workspace name {name:?} is not allowed.");
    Err(Diagnostic::error("Invalid workspace name", detail)
        .hint("Use letters, digits, dashes, underscores and dots."))
}
