//! What checks find: values that will be refused, or will not do what they are meant to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, Severity};
use trueup_value::{Path, Str};

use crate::InstanceAddress;

/// One finding of a check. None of its text holds a sensitive value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    pub rule: Str,
    /// The same for every finding of the rule.
    pub summary: Str,
    /// Failure is certain, so nothing may be applied.
    pub is_error: bool,
    /// The instance that holds the value.
    pub address: InstanceAddress,
    /// The other instances that make the value wrong.
    pub related: Vec<InstanceAddress>,
    /// It goes on inside a string that holds JSON or YAML. Empty for the instance as a whole.
    pub path: Path,
    pub message: String,
    pub fix: String,
    pub is_sensitive: bool,
    /// Filled in by the engine.
    pub location: Option<Location>,
}

/// A place in a program's source. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

/// When checks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckStage {
    /// On a whole plan. `runs_commands` says that applying it may start local commands.
    Plan { runs_commands: bool },
    /// On a whole plan as its apply begins. Only what lies outside the plan can have changed.
    Start { runs_commands: bool },
    /// Just before the call for the first subject. The others are its companions.
    Call,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    pub violations: Vec<Violation>,
    /// For an instance, the others whose final values its checks still have to read.
    pub companions: BTreeMap<InstanceAddress, Vec<InstanceAddress>>,
}

impl Violation {
    /// It has no span yet.
    pub fn diagnostic(&self) -> Diagnostic {
        let Self { rule, message, .. } = self;
        let severity = if self.is_error { Severity::Error } else { Severity::Warning };
        let detail = format!(
            "{message}\n\nCheck {rule}. To switch it off, put off = [\"{rule}\"] in trueup.toml."
        );
        let mut problem = Diagnostic::new(severity, &*self.summary, detail).hint(&self.fix);
        problem.hides_source = self.is_sensitive;
        problem.about(&self.address)
    }
}
