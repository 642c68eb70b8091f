//! What is noted before a create, so that its object can be found if the result never comes.

use serde::{Deserialize, Serialize};
use trueup_value::Str;

/// It holds nothing sensitive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecoveryHint {
    pub rule: Str,
    /// What imports the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What a person can look for if there is no id, such as `name = "jobs"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// What made up part of the id during the same apply, so that nobody else can have used it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generated_by: Option<String>,
}
