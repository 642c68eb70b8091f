//! What the rules' checks find: values that the cloud will refuse, or that will not do what they
//! are meant to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, Severity};
use trueup_value::{Path, Str};

use crate::InstanceAddress;

/// One finding of a check. None of its text holds a sensitive value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    pub rule: Str,
    /// The diagnostic's summary, which is the same for every violation of the rule.
    pub summary: Str,
    /// The apply is certain to fail, so this is an error and not a warning.
    pub is_error: bool,
    /// The instance that holds the value.
    pub address: InstanceAddress,
    /// The other instances that make the value wrong.
    pub related: Vec<InstanceAddress>,
    /// The path of the value, which may continue into a string that holds JSON or YAML. It is empty
    /// for the instance as a whole.
    pub path: Path,
    pub message: String,
    pub fix: String,
    pub is_sensitive: bool,
    /// Rules leave this empty, and the engine fills it in.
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
    /// On a whole plan, while planning. `runs_commands` says that applying it may run provisioners,
    /// which could create missing files.
    Plan { runs_commands: bool },
    /// On a whole plan, as its apply begins. Only things outside the plan, such as local files, can
    /// have changed.
    Start { runs_commands: bool },
    /// Just before the provider call for the first subject. The other subjects are its
    /// `Inspection::companions`.
    Call,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    pub violations: Vec<Violation>,
    /// For each instance, the other instances whose final values its checks need just before its
    /// call.
    pub companions: BTreeMap<InstanceAddress, Vec<InstanceAddress>>,
}

impl Violation {
    /// Converts this to a diagnostic, to which the caller adds the source span.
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
