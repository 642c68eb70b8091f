//! What the state keeps for a resource, for when the program no longer declares it.

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::InstanceAddress;
use trueup_model::provider::Json;
use trueup_state::Object;

const VERSION: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memo {
    pub(crate) urn: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) protect: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) retain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deleted_with: Option<InstanceAddress>,
    /// The properties of its provider, if that is an explicit one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) provider: Option<serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    pulumi: T,
}

impl Memo {
    pub(crate) fn of(object: &Object) -> Result<Self, Diagnostic> {
        let Some(json) = &object.memo else { return Ok(Self::default()) };
        match serde_json::from_str(json.text()) {
            Ok(Versioned { version: VERSION, pulumi }) => Ok(pulumi),
            _ => Err(Diagnostic::error(
                "Unsupported state file",
                "The state holds resource options in a form that this trueup cannot read.",
            )
            .hint("Use the trueup that wrote it, or a newer one.")),
        }
    }

    pub(crate) fn to_json(&self) -> Option<Json> {
        Json::new(serde_json::to_string(&Versioned { version: VERSION, pulumi: self }).ok()?).ok()
    }
}
