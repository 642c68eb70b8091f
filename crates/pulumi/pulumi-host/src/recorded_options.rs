//! The Pulumi options of a resource, which the state keeps in the object's `memo`. They are needed
//! when the program no longer declares the resource, and in a destroy, which does not run the
//! program.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::InstanceAddress;
use trueup_model::provider::Json;
use trueup_model::state::Object;
use trueup_pulumi_mapping::Mapping;
use trueup_value::{Str, Value};

use crate::Stack;
use crate::urn::Urn;

const VERSION: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RecordedOptions {
    pub(crate) urn: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) protect: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) retain: bool,
    /// The resource that the `deletedWith` option names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deleted_with: Option<InstanceAddress>,
    /// The URN that `deletedWith` names, if that is a component and so has no address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deleted_with_component: Option<String>,
    /// The id in the resource's `import` option.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) import: Option<String>,
    /// Each top-level attribute whose value comes from another resource, with that resource.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) sources: BTreeSet<(Str, InstanceAddress)>,
    #[serde(rename = "ignored_in_passing", skip_serializing_if = "Option::is_none")]
    pub(crate) ignored_sets: Option<IgnoredSetDigest>,
    /// The inputs of the resource's provider, if that is an explicit one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) provider: Option<serde_json::Value>,
}

/// A hash of the inputs that `ignoreChanges` hides without naming them, as of the last apply. See
/// `monitor/registration/ignored_sets.rs`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct IgnoredSetDigest {
    pub(crate) ignore_changes: Vec<String>,
    /// Marked as a secret if any input is secret, so that it is stored encrypted.
    pub(crate) digest: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    pulumi: T,
}

impl RecordedOptions {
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

    pub(crate) fn set_deleted_with(&mut self, container: Option<&Urn>, stack: &Stack) {
        self.deleted_with = container.and_then(Urn::address);
        self.deleted_with_component =
            container.filter(|_| self.deleted_with.is_none()).map(|urn| stack.urn(urn));
    }

    /// Records that the top-level `property` of `config` gets its value from `sources`.
    pub(crate) fn add_sources(
        &mut self,
        mapping: Mapping,
        config: &Value,
        property: &str,
        sources: impl IntoIterator<Item = InstanceAddress>,
    ) {
        let mut sources = sources.into_iter().peekable();
        let paths = sources.peek().and_then(|_| mapping.paths(config, property).ok());
        if let Some(attribute) = paths.iter().flatten().find_map(|path| path.0.first()?.name()) {
            self.sources.extend(sources.map(|source| (attribute.clone(), source)));
        }
    }

    pub(crate) fn to_json(&self) -> Option<Json> {
        Json::new(serde_json::to_string(&Versioned { version: VERSION, pulumi: self }).ok()?).ok()
    }
}
