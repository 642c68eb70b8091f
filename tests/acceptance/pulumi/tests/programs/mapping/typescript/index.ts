import * as aws from "@pulumi/aws";
import * as native from "@pulumi/aws-native";
import * as pulumi from "@pulumi/pulumi";

const queue = aws.sqs.getQueueOutput({ name: "jobs" });
const role = new aws.iam.Role("worker", {
    assumeRolePolicy: aws.iam.assumeRolePolicyForPrincipal({ Service: "lambda.amazonaws.com" }),
});
const worker = new aws.lambda.Function("worker", {
    role: role.arn,
    runtime: "nodejs20.x",
    handler: "index.handler",
    code: new pulumi.asset.AssetArchive({
        "index.js": new pulumi.asset.StringAsset("exports.handler = async () => 'v1';"),
    }),
});
new native.lambda.EventSourceMapping("jobs", { eventSourceArn: queue.arn, functionName: worker.name });

const consume = new aws.iam.Policy("consume", {
    policy: {
        Version: "2012-10-17",
        Statement: [{
            Effect: "Allow",
            Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"],
            Resource: queue.arn,
        }],
    },
});
new aws.iam.RolePolicyAttachment("consume", { role, policyArn: consume.arn });
