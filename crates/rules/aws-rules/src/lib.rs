//! What trueup knows about AWS, as one [`Cloud`] for the matcher.
//!
//! Most of it is data, in the `packs` folder. The code does what data cannot: it reads IAM
//! policies, implements the operators that the packs name, and parses the provider's log. This
//! crate makes no request to AWS, and knows no configuration language.

mod checks;
mod conventions;
mod ecs_containers;
mod iam;
mod log;
mod security_group_rules;

use trueup_matcher::{Cloud, packs};

pub static AWS: Cloud = Cloud {
    packs: packs![
        "aws/objects.toml",
        "aws/roles.toml",
        "aws/senders.toml",
        "aws/s3.toml",
        "aws/network.toml",
        "aws/services.toml",
        "aws/eks.toml",
        "aws/replacement.toml",
        "aws/safeguards.toml",
        "aws/check-iam.toml",
        "aws/check-lambda.toml",
        "aws/check-names.toml",
        "kubernetes/aws-auth.toml",
        "aws/drift.toml",
        "aws/recovery.toml",
        "aws/phantoms.toml",
    ],
    conventions: conventions::CONVENTIONS,
    checks: checks::OPERATORS,
    equivalences: &[("containers", ecs_containers::are_equivalent)],
    member_normalizers: &[("firewall_rules", security_group_rules::permissions)],
    log_format: Some(&log::SdkLog),
};
