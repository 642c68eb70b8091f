//! The embedded rules on the real AWS provider's schemas, with no credentials in the environment.

use super::listed;
use crate::sandbox::Sandbox;

const MODULE: &str = r#"
variable "prefix" { type = string }
variable "create_role" { default = true }
variable "settings" { type = any }
variable "tracing" { default = false }
variable "layers" { default = null }

data "aws_iam_policy_document" "trust" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["ec2.amazonaws.com"]
    }
  }
}
resource "aws_iam_role" "a" {
  count              = var.create_role ? 1 : 0
  name               = "${substr("${var.prefix}-a", 0, 54)}-role"
  assume_role_policy = data.aws_iam_policy_document.trust.json
}
resource "aws_iam_role" "b" {
  name               = "${substr("${var.prefix}-b", 0, 54)}-role"
  assume_role_policy = data.aws_iam_policy_document.trust.json
}
resource "aws_lambda_function" "a" {
  function_name = lower("${var.prefix}-a")
  role          = try(var.settings.role, aws_iam_role.a[0].arn)
  filename      = "${var.prefix}.zip"
  environment { variables = {} }
}
resource "aws_lambda_function" "c" {
  function_name = "c"
  role          = var.settings.other_role
  publish       = true
  environment { variables = var.settings.variables }
}
resource "aws_s3_bucket_ownership_controls" "maybe_enforced" {
  bucket = "acls"
  rule { object_ownership = var.settings.ownership }
}
resource "aws_s3_bucket_acl" "acls" {
  bucket     = "acls"
  depends_on = [aws_s3_bucket_ownership_controls.maybe_enforced]
}
resource "aws_lambda_function" "b" {
  function_name = lower("${var.prefix}-b")
  role          = aws_iam_role.b.arn
  s3_bucket     = var.prefix
  layers        = var.layers
  publish       = true
  environment { variables = {} }
  logging_config { log_format = "JSON" }
}
resource "aws_cloudwatch_log_group" "a" { name = "/aws/lambda/${aws_lambda_function.a.function_name}" }
resource "aws_iam_role_policy" "a_logs" {
  role   = aws_iam_role.a[0].name
  policy = replace(var.prefix, "ARN", aws_cloudwatch_log_group.a.arn)
}
resource "aws_iam_role_policy_attachment" "b_tracing" {
  count      = var.tracing ? 1 : 0
  role       = aws_iam_role.b.name
  policy_arn = "arn:aws:iam::aws:policy/AWSXRayDaemonWriteAccess"
}
data "aws_iam_policy_document" "bucket" {
  statement {
    actions   = ["s3:GetObject"]
    resources = ["*"]
    principals {
      type        = "AWS"
      identifiers = [aws_iam_role.b.arn]
    }
  }
}
resource "aws_s3_bucket_policy" "b" {
  bucket = var.prefix
  policy = data.aws_iam_policy_document.bucket.json
}
resource "aws_sqs_queue" "plain" {
  count = var.tracing ? 0 : 1
  name  = "jobs"
}
resource "aws_sqs_queue" "traced" {
  count = var.tracing ? 1 : 0
  name  = "jobs"
}
resource "aws_cloudfront_distribution" "edge" {
  enabled = true
  origin {
    domain_name = "example.com"
    origin_id   = "a"
  }
  default_cache_behavior {
    allowed_methods        = ["GET"]
    cached_methods         = ["GET"]
    target_origin_id       = "a"
    viewer_protocol_policy = "allow-all"
    lambda_function_association {
      event_type = "viewer-request"
      lambda_arn = aws_lambda_function.b.qualified_arn
    }
  }
  restrictions {
    geo_restriction { restriction_type = "none" }
  }
  viewer_certificate {}
}
"#;

#[test]
fn a_module_with_no_values_gets_every_kind_of_finding_and_no_false_one() {
    let report = Sandbox::initialized(MODULE).run("check -json").exits(2).json();
    let orders = [
        "warning aws_lambda_function.a < aws_cloudwatch_log_group.a cycle",
        "warning aws_lambda_function.a < aws_iam_role_policy.a_logs cycle",
        "warning aws_lambda_function.b < aws_iam_role_policy_attachment.b_tracing automatic",
        "warning aws_lambda_function.b < aws_s3_bucket_policy.b automatic",
    ];
    assert_eq!(listed(&report), orders);
    let others = report["findings"].as_array().unwrap().iter().filter(|it| it["kind"] != "order");
    let line =
        |it: &serde_json::Value| format!("{} {} {}", it["severity"], it["rule"], it["address"]);
    let mut others: Vec<String> = others.map(|it| line(it).replace('"', "")).collect();
    others.sort();
    let expected = [
        "error aws.edge-trust aws_iam_role.b",
        "error aws.role-trust aws_iam_role.b",
        "note aws.drift.attached-policy aws_iam_role.a",
        "note aws.drift.attached-policy aws_iam_role.b",
        "note aws.drift.function-code aws_lambda_function.a",
        "note aws.drift.function-code aws_lambda_function.b",
        "note aws.drift.inline-policy aws_iam_role.a",
        "note aws.drift.inline-policy aws_iam_role.b",
        "note aws.phantom.empty-block aws_lambda_function.c",
        "warning aws.phantom.empty-block aws_lambda_function.b",
        "warning aws.phantom.log-level aws_lambda_function.b",
        "warning aws.phantom.log-level aws_lambda_function.b",
    ];
    assert_eq!(others, expected);
}

const DYNAMIC: &str = r#"
variable "name" { type = string }
variable "readers" { type = set(object({ action = string })) }
variable "text" { type = bool }
variable "environment" { type = map(string) }

resource "aws_iam_role" "app" { assume_role_policy = var.name }
resource "aws_iam_role" "mentioned" { assume_role_policy = var.name }
resource "aws_lambda_function" "mentioned" {
  function_name = "mentioned"
  role          = aws_iam_role.mentioned.arn
}
resource "aws_lambda_function" "app" {
  function_name = var.name
  role          = aws_iam_role.app.arn
  publish       = true
  dynamic "logging_config" {
    for_each = var.text ? [1] : []
    content {
      log_format = "Text"
      log_group  = "/text/${var.name}"
    }
  }
  dynamic "logging_config" {
    for_each = var.text ? [] : [1]
    content { log_format = "JSON" }
  }
  dynamic "environment" {
    for_each = length(var.environment) > 0 ? [1] : []
    content { variables = var.environment }
  }
}
resource "aws_cloudwatch_log_group" "text" { name = "/text/${var.name}" }
data "aws_iam_policy_document" "bucket" {
  dynamic "statement" {
    for_each = var.readers
    content {
      actions   = [statement.value.action]
      resources = [aws_iam_role.mentioned.arn]
      dynamic "principals" {
        for_each = var.text ? [aws_iam_role.app.arn] : []
        content {
          type        = "AWS"
          identifiers = [principals.value]
        }
      }
    }
  }
}
resource "aws_s3_bucket_policy" "app" {
  bucket = var.name
  policy = data.aws_iam_policy_document.bucket.json
}
"#;

#[test]
fn a_dynamic_block_with_an_unknown_collection_counts_for_order_alone() {
    let report = Sandbox::initialized(DYNAMIC).run("check -json").exits(2).omits("phantom").json();
    let orders = [
        "warning aws_lambda_function.app < aws_cloudwatch_log_group.text automatic",
        "warning aws_lambda_function.app < aws_s3_bucket_policy.app automatic",
    ];
    assert_eq!(listed(&report), orders);
}
