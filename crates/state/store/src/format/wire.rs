//! The JSON of a state file, field for field and in OpenTofu's order.
//!
//! A field that is not listed here is refused, since the next write would lose it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use trueup_model::drift::Baseline;
use trueup_model::provider::{Json, Private};
use trueup_model::{Action, BlockAddress, CheckStatus, InstanceAddress};
use trueup_value::{Str, Type};

/// The fields that tell a state file's version, and whether it is encrypted.
#[derive(Deserialize)]
pub(super) struct Kind {
    pub(super) version: Option<u64>,
    pub(super) terraform_version: Option<String>,
    pub(super) encrypted_data: Option<IgnoredAny>,
    pub(super) trueup: Option<ExtensionKind>,
}

#[derive(Deserialize)]
pub(super) struct ExtensionKind {
    pub(super) version: u64,
}

/// The whole file. This type is only for reading, since a state is written one part at a time.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "version")]
    pub(super) _version: IgnoredAny,
    #[serde(rename = "terraform_version")]
    pub(super) _writer: IgnoredAny,
    pub(super) serial: u64,
    pub(super) lineage: String,
    #[serde(deserialize_with = "nullable")]
    pub(super) outputs: BTreeMap<Str, Output>,
    #[serde(deserialize_with = "nullable")]
    pub(super) resources: Vec<Resource>,
    pub(super) check_results: Option<Vec<Check>>,
    pub(super) trueup: Option<Extension>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Output {
    pub(super) value: Json,
    #[serde(rename = "type")]
    pub(super) ty: Type,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) sensitive: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) deprecated: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Resource {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) module: String,
    pub(super) mode: Mode,
    #[serde(rename = "type")]
    pub(super) type_name: Str,
    pub(super) name: Str,
    /// Old releases of Terraform wrote `each`, which only repeats what the instance keys show.
    #[serde(default, rename = "each", skip_serializing)]
    pub(super) _each: IgnoredAny,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) provider: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    pub(super) instances: Vec<Object>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Mode {
    Data,
    Ephemeral,
    Managed,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Object {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) index_key: serde_json::Value,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) deposed: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) provider: Option<String>,
    pub(super) schema_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) attributes: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) attributes_flat: Option<BTreeMap<String, String>>,
    #[serde(deserialize_with = "nullable")]
    pub(super) sensitive_attributes: Vec<Vec<Step>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) identity_schema_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) identity: Option<Json>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub(super) private: Private,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub(super) dependencies: Vec<BlockAddress>,
    /// What Terraform 0.12 wrote for `dependencies`, relative to the resource's module.
    #[serde(deserialize_with = "nullable", skip_serializing)]
    pub(super) depends_on: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) create_before_destroy: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) skip_destroy: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Status {
    #[default]
    #[serde(rename = "")]
    Ready,
    #[serde(rename = "tainted")]
    Tainted,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
pub(super) enum Step {
    GetAttr(Str),
    Index(TypedKey),
}

#[derive(Serialize, Deserialize)]
pub(super) struct TypedKey {
    pub(super) value: serde_json::Value,
    /// This is not a [`Type`], which serde cannot read inside a tagged enum whose tag comes last.
    #[serde(rename = "type")]
    pub(super) ty: serde_json::Value,
}

/// The results of one check. Every run computes them again, so unknown fields and kinds are
/// ignored, as in OpenTofu.
#[derive(Serialize, Deserialize)]
pub(super) struct Check {
    pub(super) object_kind: String,
    pub(super) config_addr: String,
    pub(super) status: CheckStatus,
    pub(super) objects: Option<Vec<CheckObject>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CheckObject {
    pub(super) object_addr: String,
    pub(super) status: CheckStatus,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub(super) failure_messages: Vec<String>,
}

/// The data that trueup stores beyond version 4. OpenTofu and Terraform drop it when they write the
/// state.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Extension {
    pub(super) version: u64,
    #[serde(default)]
    pub(super) in_flight: Vec<Call>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) memos: Vec<Memo>,
    /// The drift baselines of current objects. Deposed objects have none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) baselines: BTreeMap<InstanceAddress, Arc<Baseline>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) unmet: BTreeMap<InstanceAddress, trueup_model::state::Unmet>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Memo {
    pub(super) address: InstanceAddress,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) deposed: Option<Str>,
    pub(super) memo: Json,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    pub(super) address: InstanceAddress,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) deposed: Option<Str>,
    pub(super) action: Action,
    #[serde(rename = "clue", skip_serializing_if = "Option::is_none")]
    pub(super) recovery_hint: Option<trueup_model::RecoveryHint>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads null as the default value, since Go writes an empty collection as null.
fn nullable<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Option::deserialize(input).map(Option::unwrap_or_default)
}
