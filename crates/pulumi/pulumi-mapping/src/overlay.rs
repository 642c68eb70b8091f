//! Behaviour that Pulumi's providers add to Terraform's. It cannot be generated from the SDKs, so
//! it is listed here by type.

use trueup_value::{Type, Value};

use crate::{Assets, Mapping};

/// How the physical names of a resource type are generated.
pub(crate) struct Naming<'a> {
    pub(crate) attribute: &'a str,
    pub(crate) longest: usize,
    pub(crate) style: Style,
}

#[derive(Clone, Copy)]
pub(crate) enum Style {
    /// The logical name, a dash and random digits.
    Usual,
    /// The same, in lower case.
    Lower,
    /// In lower case, with underscores in place of dashes.
    Word,
    /// With the prefix `alias/` that KMS requires.
    Alias,
    /// The usual name, followed by `.fifo` if the attribute named here is true.
    Fifo(&'static str),
    /// The logical name, unchanged.
    Logical,
    /// No name is generated, because leaving it out has a meaning of its own.
    Never,
}

impl<'a> Naming<'a> {
    pub(crate) fn usual(attribute: &'a str) -> Self {
        Self { attribute, longest: 255, style: Style::Usual }
    }
}

/// The naming rule of a type that differs from the usual one, which fills in the property `name`.
pub(crate) fn naming(type_name: &str) -> Option<Naming<'static>> {
    use Style::{Alias, Fifo, Logical, Lower, Never, Usual, Word};
    let (attribute, longest, style) = match type_name.strip_prefix("aws_")? {
        "api_gateway_stage" => ("stage_name", 128, Never),
        "athena_database" | "glue_catalog_database" | "glue_catalog_table" => ("name", 255, Word),
        "cloudwatch_dashboard" => ("dashboard_name", 255, Usual),
        "cloudwatch_event_rule" | "iam_role" | "iam_user" | "scheduler_schedule" => {
            ("name", 64, Usual)
        }
        "cloudwatch_event_target" => ("target_id", 64, Usual),
        "db_instance" => ("identifier", 63, Lower),
        "db_option_group"
        | "db_parameter_group"
        | "db_subnet_group"
        | "docdb_subnet_group"
        | "ecr_repository"
        | "elasticache_parameter_group"
        | "elasticache_subnet_group"
        | "neptune_subnet_group"
        | "rds_cluster_parameter_group"
        | "redshift_subnet_group" => ("name", 255, Lower),
        "eks_cluster" => ("name", 100, Usual),
        "eks_fargate_profile" => ("fargate_profile_name", 63, Usual),
        "eks_node_group" => ("node_group_name", 63, Usual),
        "elasticache_cluster" => ("cluster_id", 40, Lower),
        "elasticache_replication_group" => ("replication_group_id", 40, Lower),
        "elasticsearch_domain" | "opensearch_domain" => ("domain_name", 28, Lower),
        "elb" | "lb" | "lb_target_group" => ("name", 32, Usual),
        "iam_group" | "iam_instance_profile" | "iam_policy" | "iam_role_policy" => {
            ("name", 128, Usual)
        }
        "key_pair" => ("key_name", 255, Usual),
        "kms_alias" => ("name", 255, Alias),
        "lambda_function" => ("function_name", 64, Usual),
        "lambda_permission" => ("statement_id", 100, Usual),
        "mq_broker" => ("broker_name", 50, Usual),
        "msk_cluster" | "msk_serverless_cluster" => ("cluster_name", 64, Usual),
        "route53_record" => ("name", 255, Never),
        "s3_bucket" => ("bucket", 63, Lower),
        "s3_bucket_object" | "s3_object" => ("key", 1024, Logical),
        "sfn_state_machine" => ("name", 80, Usual),
        "sns_topic" => ("name", 256, Fifo("fifo_topic")),
        "sqs_queue" => ("name", 80, Fifo("fifo_queue")),
        _ => return None,
    };
    Some(Naming { attribute, longest, style })
}

impl Mapping {
    /// Whether the old object must be deleted first in a replacement. For these types, the new
    /// object would clash with the old one, or be undone when the old one is deleted.
    pub fn deletes_before_replacing(&self) -> bool {
        matches!(
            self.type_name,
            "aws_iam_group_policy_attachment"
                | "aws_iam_policy_attachment"
                | "aws_iam_role_policy_attachment"
                | "aws_iam_user_policy_attachment"
                | "aws_main_route_table_association"
                | "aws_route"
                | "aws_route53_record"
                | "aws_route_table_association"
                | "aws_security_group_rule"
                | "aws_volume_attachment"
        )
    }

    /// Whether the property `code` stands for `filename` and `source_code_hash`.
    pub fn has_code(&self) -> bool {
        matches!(self.type_name, "aws_lambda_function" | "aws_lambda_layer_version")
    }

    /// Sets `source_code_hash` to the hash of the code's archive, unless the program has set it.
    pub(crate) fn with_code_hash(&self, config: Value, assets: &Assets) -> Value {
        let is_unset = config.get("source_code_hash").is_some_and(|it| it.is_null());
        let file = config.get("filename").filter(|it| self.has_code() && is_unset && !it.is_null());
        let Some(file) = file else { return config };
        let hash = match file.as_str() {
            Some(path) => assets.hash_of(path).map_or(Value::null(Type::String), Value::string),
            None => Value::unknown(Type::String),
        };
        let mut entries = config.as_entries().cloned().unwrap_or_default();
        entries.insert("source_code_hash".into(), hash.with_marks(file.marks()));
        Value::object(entries)
    }
}
