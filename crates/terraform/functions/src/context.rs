use std::path::PathBuf;

use trueup_diagnostic::Sources;

use crate::templates::TemplateCache;

/// What functions know of the run that calls them. Keep one for a whole phase, since it holds the
/// templates that have been parsed.
#[derive(Clone)]
pub struct Context {
    /// Relative paths start here.
    pub base_dir: PathBuf,
    /// What `~` stands for.
    pub home_dir: Option<PathBuf>,
    /// Templates are added to these, so that an error can point into one.
    pub sources: Sources,
    pub phase: Phase,
    /// When the plan was made, in RFC 3339 form. Without it `plantimestamp()` is unknown.
    pub plan_timestamp: Option<String>,
    pub(crate) templates: TemplateCache,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Validation and planning, when `timestamp`, `uuid` and `bcrypt` are unknown.
    Plan,
    Apply,
}

impl Context {
    /// A context with the user's home directory and no plan timestamp.
    pub fn new(base_dir: impl Into<PathBuf>, sources: Sources, phase: Phase) -> Self {
        Self {
            base_dir: base_dir.into(),
            home_dir: std::env::home_dir(),
            sources,
            phase,
            plan_timestamp: None,
            templates: TemplateCache::default(),
        }
    }
}
