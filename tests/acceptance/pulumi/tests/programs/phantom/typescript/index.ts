import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

const role = new aws.iam.Role("edge", {
    assumeRolePolicy: aws.iam.assumeRolePolicyForPrincipal({
        Service: ["lambda.amazonaws.com", "edgelambda.amazonaws.com"],
    }),
});
const shared = {
    role: role.arn,
    runtime: "nodejs20.x",
    handler: "index.handler",
    code: new pulumi.asset.FileArchive("code.zip"),
    publish: true,
};
const router = new aws.lambda.Function("router", {
    ...shared,
    name: "router",
    description: new pulumi.Config().get("description") ?? "router",
    environment: { variables: {} },
    vpcConfig: { subnetIds: [], securityGroupIds: [] },
});
// A pipeline ships this one's code, and notes the version in a tag.
const shipped = new aws.lambda.Function(
    "shipped",
    { ...shared, name: "shipped", tags: { team: "web", version: "none" } },
    { ignoreChanges: ["code", "tags.version", "tagsAll.version"] },
);

new aws.cloudfront.Distribution("site", {
    enabled: true,
    waitForDeployment: false,
    origins: [{
        originId: "site",
        domainName: "site.s3.amazonaws.com",
        s3OriginConfig: { originAccessIdentity: "origin-access-identity/cloudfront/E1EXAMPLE" },
    }],
    defaultCacheBehavior: {
        targetOriginId: "site",
        viewerProtocolPolicy: "https-only",
        allowedMethods: ["GET", "HEAD"],
        cachedMethods: ["GET", "HEAD"],
        forwardedValues: { queryString: false, cookies: { forward: "none" } },
        lambdaFunctionAssociations: [
            { eventType: "origin-request", lambdaArn: router.qualifiedArn },
            { eventType: "origin-response", lambdaArn: shipped.qualifiedArn },
        ],
    },
    restrictions: { geoRestriction: { restrictionType: "none" } },
    viewerCertificate: { cloudfrontDefaultCertificate: true },
});
