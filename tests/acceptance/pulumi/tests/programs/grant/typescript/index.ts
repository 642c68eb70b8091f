import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

class Worker extends pulumi.ComponentResource {
    readonly role: aws.iam.Role;

    constructor(name: string, parameters: pulumi.Input<string>) {
        super("app:index:Worker", name);
        const assumeRolePolicy = aws.iam.assumeRolePolicyForPrincipal(aws.iam.Principals.LambdaPrincipal);
        this.role = new aws.iam.Role(name, { assumeRolePolicy }, { parent: this });
        new aws.lambda.Function(name, {
            name,
            code: new pulumi.asset.FileArchive("handler"),
            environment: { variables: { PARAMETERS: parameters } },
            handler: "index.handler",
            role: this.role.arn,
            runtime: aws.lambda.Runtime.NodeJS20dX,
        }, { parent: this });
    }
}

const keys = new pulumi.Config().requireObject<string[]>("apps").map(
    app => new aws.ssm.Parameter(app, { name: `/apps/${app}/key`, type: "String", value: "example" }),
);
const worker = new Worker("worker", pulumi.all(keys.map(key => key.name)).apply(names => names.join(",")));
new aws.iam.RolePolicy("keys", {
    role: worker.role.id,
    policy: pulumi.jsonStringify({
        Version: "2012-10-17",
        Statement: [{ Effect: "Allow", Action: "ssm:GetParameter", Resource: keys.map(key => key.arn) }],
    }),
});
