use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostics;
use trueup_value::{Path, Str, Type, Value};

use crate::{CheckResult, InstanceAddress, ProviderAddress};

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
    /// The attributes that expressions refer to. Drift in other attributes did not affect the plan.
    pub relevant: Vec<(InstanceAddress, Path)>,
    /// The ephemeral instances that an apply may open.
    pub ephemeral: Vec<(InstanceAddress, ProviderAddress)>,
    pub diagnostics: Diagnostics,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub value: Value,
    pub sensitive: bool,
}

impl Output {
    /// The state's JSON parser stops at 128 levels, and each level of a type takes two of them.
    const MAX_DEPTH: usize = 60;

    /// Returns the reason why a state file cannot hold this value, if there is one.
    pub fn obstacle(value: &Value) -> Option<String> {
        fn depth(ty: &Type) -> usize {
            ty.parts().map(|part| depth(part) + 1).max().unwrap_or(0)
        }
        fn is_finite(value: &Value) -> bool {
            value.as_number().is_none_or(|it| !it.is_infinite()) && value.children().all(is_finite)
        }
        if depth(&value.ty()) > Self::MAX_DEPTH {
            return Some(format!("it is nested more than {} deep", Self::MAX_DEPTH));
        }
        (!is_finite(value)).then(|| "JSON has no infinity".into())
    }
}
