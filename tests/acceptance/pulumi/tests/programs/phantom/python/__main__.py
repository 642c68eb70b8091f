import json

import pulumi_aws as aws

import pulumi

services = ["lambda.amazonaws.com", "edgelambda.amazonaws.com"]
statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": services}}
trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
shared = {
    "role": aws.iam.Role("edge", assume_role_policy=trust).arn,
    "runtime": "nodejs20.x",
    "handler": "index.handler",
    "code": pulumi.FileArchive("code.zip"),
    "publish": True,
}
router = aws.lambda_.Function(
    "router",
    name="router",
    description=pulumi.Config().get("description", "router"),
    environment={"variables": {}},
    vpc_config={"subnet_ids": [], "security_group_ids": []},
    **shared,
)
# A pipeline ships this one's code, and notes the version in a tag.
shipped = aws.lambda_.Function(
    "shipped",
    name="shipped",
    tags={"team": "web", "version": "none"},
    opts=pulumi.ResourceOptions(ignore_changes=["code", "tags.version", "tags_all.version"]),
    **shared,
)

identity = {"origin_access_identity": "origin-access-identity/cloudfront/E1EXAMPLE"}
origin = {"origin_id": "site", "domain_name": "site.s3.amazonaws.com", "s3_origin_config": identity}
aws.cloudfront.Distribution(
    "site",
    enabled=True,
    wait_for_deployment=False,
    origins=[origin],
    default_cache_behavior={
        "target_origin_id": "site",
        "viewer_protocol_policy": "https-only",
        "allowed_methods": ["GET", "HEAD"],
        "cached_methods": ["GET", "HEAD"],
        "forwarded_values": {"query_string": False, "cookies": {"forward": "none"}},
        "lambda_function_associations": [
            {"event_type": "origin-request", "lambda_arn": router.qualified_arn},
            {"event_type": "origin-response", "lambda_arn": shipped.qualified_arn},
        ],
    },
    restrictions={"geo_restriction": {"restriction_type": "none"}},
    viewer_certificate={"cloudfront_default_certificate": True},
)
