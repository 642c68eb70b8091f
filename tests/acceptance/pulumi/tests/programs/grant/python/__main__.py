import pulumi_aws as aws

import pulumi

keys = [
    aws.ssm.Parameter(app, name=f"/apps/{app}/key", type="String", value="example")
    for app in pulumi.Config().require_object("apps")
]
service = {"type": "Service", "identifiers": ["lambda.amazonaws.com"]}
trust = aws.iam.get_policy_document(
    statements=[{"actions": ["sts:AssumeRole"], "principals": [service]}]
)
role = aws.iam.Role("worker", assume_role_policy=trust.json)
names = pulumi.Output.all(*(key.name for key in keys)).apply(",".join)
aws.lambda_.Function(
    "worker",
    name="worker",
    code=pulumi.FileArchive("handler"),
    environment={"variables": {"PARAMETERS": names}},
    handler="index.handler",
    role=role.arn,
    runtime=aws.lambda_.Runtime.NODE_JS20D_X,
)
allowed = aws.iam.get_policy_document_output(
    statements=[{"actions": ["ssm:GetParameter"], "resources": [key.arn for key in keys]}]
)
aws.iam.RolePolicy("keys", role=role.id, policy=allowed.json)
