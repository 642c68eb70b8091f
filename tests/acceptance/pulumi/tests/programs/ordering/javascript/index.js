// Each case declares a grant for a function's role in another way.
const aws = require("@pulumi/aws");
const pulumi = require("@pulumi/pulumi");

const config = new pulumi.Config();
const assumeRolePolicy = aws.iam.assumeRolePolicyForPrincipal({ Service: "lambda.amazonaws.com" });

function worker(name) {
    const role = new aws.iam.Role(name, { assumeRolePolicy });
    const fn = new aws.lambda.Function(name, {
        name,
        description: config.get("description"),
        role: role.arn,
        runtime: "nodejs20.x",
        handler: "index.handler",
        code: new pulumi.asset.FileArchive("code.zip"),
    });
    const grant = (Resource = "*") => new aws.iam.RolePolicy(name, {
        role: role.id,
        policy: { Version: "2012-10-17", Statement: [{ Effect: "Allow", Action: "sqs:*", Resource }] },
    });
    return { fn, grant };
}

const { fn, grant } = worker("a");
const queue = () => new aws.sqs.Queue("jobs");
const mapping = source => new aws.lambda.EventSourceMapping("jobs", {
    eventSourceArn: source.arn,
    functionName: fn.arn,
});

const cases = {
    "no grant": () => {},
    "timer": () => setTimeout(() => grant(), 2000),
    "names the function": () => grant(fn.arn),
    "inside name": () => fn.name.apply(() => grant()),
    "inside arn": () => fn.arn.apply(() => grant()),
    "promise": () => new Promise(resolve => fn.name.apply(resolve)).then(() => grant()),
    "preview only": () => pulumi.runtime.isDryRun() && grant(),
    "each other": () => {
        const other = worker("b");
        fn.name.apply(() => other.grant());
        other.fn.name.apply(() => grant());
    },
    "inside the mapped queue": () => {
        const jobs = queue();
        mapping(jobs);
        jobs.arn.apply(arn => grant(arn));
    },
    "inside another queue": () => queue().arn.apply(arn => grant(arn)),
};
cases[config.require("case")]();
