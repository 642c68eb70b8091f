//! What the journal records before a create, so that the object can be found if the call's result
//! is lost.

use serde::{Deserialize, Serialize};
use trueup_value::Str;

/// A hint is stored and shown in clear, so it must hold nothing sensitive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecoveryHint {
    pub rule: Str,
    /// The id with which the object can be imported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What a person can look for if there is no id, such as `name = "jobs"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The instance or program that generated a random part of the id in the same apply. If there
    /// is one, no other object can have this id, and the next plan imports it without asking.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generated_by: Option<String>,
}
