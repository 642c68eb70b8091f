import json

import pulumi_aws as aws
import pulumi_aws_native as native

import pulumi

services = ["lambda.amazonaws.com"]
statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": services}}
trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
queue = aws.sqs.get_queue(name="jobs")
role = aws.iam.Role("worker", assume_role_policy=trust)
worker = aws.lambda_.Function(
    "worker",
    role=role.arn,
    runtime="nodejs20.x",
    handler="index.handler",
    code=pulumi.AssetArchive({"index.js": pulumi.StringAsset("exports.handler = () => 'v1';")}),
)
native.lambda_.EventSourceMapping("jobs", event_source_arn=queue.arn, function_name=worker.name)

actions = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
allowed = {"Effect": "Allow", "Action": actions, "Resource": queue.arn}
document = pulumi.Output.json_dumps({"Version": "2012-10-17", "Statement": [allowed]})
consume = aws.iam.Policy("consume", policy=document)
aws.iam.RolePolicyAttachment("consume", role=role.name, policy_arn=consume.arn)
