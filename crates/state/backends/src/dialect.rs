//! The arguments that a backend has in only one of OpenTofu and Terraform.
//!
//! Each engine hashes all the arguments that it knows, set or not, into its record in `.terraform`.
//! So the two compute different hashes of the same block.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};
use trueup_value::{Str, Type, Value};

/// These stand for OpenTofu 1.11 and Terraform 1.15.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    OpenTofu,
    Terraform,
}

impl Dialect {
    pub const BOTH: [Self; 2] = [Self::OpenTofu, Self::Terraform];

    /// The only dialect that has all the arguments that `config` sets, if just one does.
    pub fn needed_for(kind: &str, config: &Map<String, Json>) -> Option<Self> {
        let is_set = |path: &&str| {
            let value = match path.split_once('.') {
                Some((name, member)) => config.get(name).map(|it| &it[member]),
                None => config.get(*path),
            };
            value.is_some_and(|it| !it.is_null())
        };
        Self::BOTH.into_iter().find(|it| it.own_arguments(kind).iter().any(is_set))
    }

    /// Returns `values` with the unset arguments that this dialect has, and no others.
    pub fn shape(self, kind: &str, mut values: BTreeMap<Str, Value>) -> BTreeMap<Str, Value> {
        for owner in Self::BOTH {
            let adjust = |entries: &mut BTreeMap<Str, Value>, name: &str| {
                if entries.get(name).is_none_or(Value::is_null) {
                    entries.remove(name);
                    entries
                        .extend((owner == self).then(|| (name.into(), Value::null(Type::String))));
                }
            };
            for path in owner.own_arguments(kind) {
                let Some((name, member)) = path.split_once('.') else {
                    adjust(&mut values, path);
                    continue;
                };
                if let Some(members) = values.get(name).and_then(Value::as_entries) {
                    let members = members.into_iter().map(|(key, it)| (key.clone(), it.clone()));
                    let mut members: BTreeMap<_, _> = members.collect();
                    adjust(&mut members, member);
                    values.insert(name.into(), Value::object(members));
                }
            }
        }
        values
    }

    /// A dot leads to an attribute of an argument.
    fn own_arguments(self, kind: &str) -> &'static [&'static str] {
        match (self, kind) {
            (Self::OpenTofu, "s3") => &[
                "assume_role_duration_seconds",
                "assume_role_policy",
                "assume_role_policy_arns",
                "assume_role_tags",
                "assume_role_transitive_tag_keys",
                "external_id",
                "lock_tags",
                "role_arn",
                "session_name",
                "state_tags",
            ],
            (Self::OpenTofu, "pg") => &["index_name", "table_name"],
            (Self::OpenTofu, "http") => &["headers"],
            (Self::OpenTofu, "gcs") => &["universe_domain"],
            (Self::OpenTofu, "azurerm") => &["timeout_seconds"],
            (Self::Terraform, "s3") => &["assume_role.source_identity", "endpoints.sso"],
            (Self::Terraform, "azurerm") => {
                &["ado_pipeline_service_connection_id", "lookup_blob_endpoint"]
            }
            _ => &[],
        }
    }
}
