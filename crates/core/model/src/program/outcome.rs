use std::collections::BTreeMap;

use trueup_diagnostic::Diagnostics;
use trueup_value::{Path, Str};

use crate::{CheckResult, InstanceAddress, Output, ProviderAddress};

/// What a program returns at the end of a plan or an apply.
#[derive(Debug, Default)]
pub struct ProgramOutcome {
    /// The root module's outputs, with their marks. The engine removes from the state any output
    /// that is neither here nor in `untouched_outputs`.
    pub outputs: BTreeMap<Str, Output>,
    /// Outputs that were not evaluated, because of a failure or because they are not targeted.
    pub untouched_outputs: Vec<Str>,
    /// The run covered only a part of the program, so no output is removed.
    pub is_partial: bool,
    pub checks: Vec<CheckResult>,
    /// Attributes that are relevant besides those that `Program::relevant_to` finds. Drift in other
    /// attributes did not affect the plan.
    pub relevant: Vec<(InstanceAddress, Path)>,
    /// The ephemeral instances that an apply may open.
    pub ephemeral: Vec<(InstanceAddress, ProviderAddress)>,
    pub diagnostics: Diagnostics,
}
