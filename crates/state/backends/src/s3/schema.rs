//! The settings of the `s3` backend.

use std::sync::Arc;

use trueup_value::{ObjectType, Type};

use crate::Setting;

const TEXTS: [&str; 21] = [
    "acl",
    "assume_role_policy",
    "custom_ca_bundle",
    "dynamodb_endpoint",
    "dynamodb_table",
    "ec2_metadata_service_endpoint",
    "ec2_metadata_service_endpoint_mode",
    "endpoint",
    "external_id",
    "iam_endpoint",
    "kms_key_id",
    "no_proxy",
    "profile",
    "region",
    "retry_mode",
    "role_arn",
    "session_name",
    "shared_credentials_file",
    "sts_endpoint",
    "sts_region",
    "workspace_key_prefix",
];

/// A proxy's address may hold a login.
const SECRETS: [&str; 6] =
    ["access_key", "http_proxy", "https_proxy", "secret_key", "sse_customer_key", "token"];

const FLAGS: [&str; 12] = [
    "encrypt",
    "force_path_style",
    "insecure",
    "skip_credentials_validation",
    "skip_metadata_api_check",
    "skip_region_validation",
    "skip_requesting_account_id",
    "skip_s3_checksum",
    "use_dualstack_endpoint",
    "use_fips_endpoint",
    "use_lockfile",
    "use_path_style",
];

const SETS: [&str; 6] = [
    "allowed_account_ids",
    "assume_role_policy_arns",
    "assume_role_transitive_tag_keys",
    "forbidden_account_ids",
    "shared_config_files",
    "shared_credentials_files",
];

pub(crate) fn schema() -> Vec<Setting> {
    let of = |names: &[&'static str], ty: Type| -> Vec<_> {
        names.iter().map(|name| Setting::new(name, ty.clone())).collect()
    };
    let (set, map) = (Type::set(Type::String), Type::map(Type::String));
    let texts = |names: &[&'static str]| of(names, Type::String);
    let any_role = || {
        [texts(&["duration", "policy", "session_name"]), of(&["policy_arns"], set.clone())].concat()
    };
    let role = [
        any_role(),
        vec![Setting::new("role_arn", Type::String).required()],
        texts(&["external_id", "source_identity"]),
        of(&["tags"], map.clone()),
        of(&["transitive_tag_keys"], set.clone()),
    ];
    let web_identity =
        [any_role(), texts(&["role_arn", "web_identity_token", "web_identity_token_file"])];
    let nested = vec![
        Setting::new("assume_role", object(role.concat())),
        Setting::new("assume_role_with_web_identity", object(web_identity.concat())).secret(),
        Setting::new("endpoints", object(texts(&["dynamodb", "iam", "s3", "sso", "sts"]))),
    ];
    [
        texts(&["bucket", "key"]).into_iter().map(Setting::required).collect(),
        texts(&TEXTS),
        texts(&SECRETS).into_iter().map(Setting::secret).collect(),
        of(&FLAGS, Type::Bool),
        of(&["assume_role_duration_seconds", "max_retries"], Type::Number),
        of(&SETS, set),
        of(&["assume_role_tags", "lock_tags", "state_tags"], map),
        nested,
    ]
    .concat()
}

fn object(members: Vec<Setting>) -> Type {
    let optional = members.iter().filter(|it| !it.is_required).map(|it| it.name.into()).collect();
    let attributes = members.into_iter().map(|it| (it.name.into(), it.ty)).collect();
    Type::Object(Arc::new(ObjectType { attributes, optional }))
}
