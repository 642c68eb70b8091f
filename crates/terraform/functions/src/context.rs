use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use trueup_diagnostic::{Diagnostics, Sources};
use trueup_hcl::Expr;
use trueup_value::Str;

pub(crate) type ParsedTemplate = Arc<Result<Expr, Diagnostics>>;

/// The environment in which functions are called. Keep one context for a whole phase, because it
/// caches parsed templates.
#[derive(Clone)]
pub struct Context {
    /// The directory against which relative paths are resolved.
    pub base_dir: PathBuf,
    /// The directory that `~` expands to.
    pub home_dir: Option<PathBuf>,
    /// Templates are registered here, so that an error can point into one.
    pub sources: Sources,
    pub phase: Phase,
    /// The time of the plan, in RFC 3339 form. Without it, `plantimestamp()` is unknown.
    pub plan_timestamp: Option<String>,
    /// Parsed templates, keyed by name and text.
    pub(crate) templates: Arc<Mutex<HashMap<(Str, Str), ParsedTemplate>>>,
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
            templates: Arc::default(),
        }
    }
}
