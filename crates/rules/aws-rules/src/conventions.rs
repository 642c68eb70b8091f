//! AWS's scopes, and how its provider names things.

use trueup_matcher::check_operator::leaves;
use trueup_matcher::values::non_null;
use trueup_matcher::{Conventions, LeastLength, Scope, ScopeLookup};
use trueup_model::rules::RuleSubject;

use crate::iam::Iam;

/// The length of the suffix that the provider appends to a `name_prefix`.
const GENERATED_SUFFIX: usize = 26;
const SHORTEST_ARN: usize = "arn:aws:s3:::abc".len();

/// The `[places]` table of `objects.toml` says where the scopes are read from.
pub(crate) const CONVENTIONS: Conventions = Conventions {
    type_prefixes: &["aws_"],
    scopes: &[
        Scope { name: "account", within: &[], argument: None },
        Scope { name: "region", within: &["account"], argument: Some("region") },
    ],
    policy_dialect: Some(&Iam),
    is_identified_by,
    identifier_suffixes: &["arn"],
    least_generated_length,
    allows_second_create,
    types_writing_no_files: &["aws_"],
    upload_triggers: &[
        "source_code_hash",
        "code_sha256",
        "architectures",
        "source_kms_key_arn",
        "source_hash",
        "etag",
    ],
};

/// A text with a colon is an ARN or a qualified name, and anything else is a bare name.
fn is_identified_by(subject: &RuleSubject<'_>, text: &str) -> Option<bool> {
    let has = |name, value: &str| leaves::known_text(subject, name).as_deref() == Some(value);
    // Once publishing is off, a function's last version may have other settings than the function.
    text.contains(':')
        .then(|| has("arn", text) || has("qualified_arn", text) && has("publish", "true"))
}

fn least_generated_length(
    subject: &RuleSubject<'_>,
    attribute: &str,
    length: LeastLength<'_>,
) -> usize {
    let configured = |name: &str| non_null(subject.config, name);
    match attribute {
        _ if !subject.address.resource.type_name.starts_with("aws_") => 0,
        "arn" => SHORTEST_ARN,
        "name" | "bucket" if configured(attribute).is_none() && subject.address.is_managed() => {
            configured(&format!("{attribute}_prefix"))
                .map_or(0, |it| length(&it) + GENERATED_SUFFIX)
        }
        _ => 0,
    }
}

/// In us-east-1, S3 lets an account create a bucket that it already owns. The provider looks for
/// the bucket first, but two creates that run at the same time both find none.
fn allows_second_create(subject: &RuleSubject<'_>, scope: ScopeLookup<'_>) -> bool {
    *subject.address.resource.type_name == *"aws_s3_bucket"
        && scope("region").is_none_or(|region| *region == *"us-east-1")
}
