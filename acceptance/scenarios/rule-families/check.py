"""Twelve families of rules in one apply, with no depends_on. Each prerequisite is made slow."""

from harness import Lab, expect, zip_bytes
from strict_aws import ACCOUNT

NO_CONTROL = "its point is that nothing is written"
# For each rule, the call that must end and the call that may start only then.
FAMILIES = {
    "service-grants": ("PutRolePolicy", "CreateStateMachine"),
    "task-grants": ("PutRolePolicy", "CreateService"),
    "log-group": ("CreateLogGroup", "CreateFunction"),
    "permission-for-events": ("AddPermission", "PutTargets"),
    "scalable-target": ("RegisterScalableTarget", "PutScalingPolicy"),
    "rest-deployment": ("PutIntegration", "CreateDeployment"),
    "s3-public-access": ("PutPublicAccessBlock", "PutBucketPolicy"),
    "bucket-policy": ("PutBucketPolicy", "CreateTrail"),
    "s3-acl-ownership": ("PutBucketOwnershipControls", "PutBucketAcl"),
    "s3-versioning": ("PutBucketVersioning", "PutObject"),
    "topic-policy": ("SetTopicAttributes", "PutBucketNotification"),
    "internet-gateway": ("AttachInternetGateway", "CreateNatGateway"),
}


def make_what_exists(lab: Lab) -> None:
    for bucket in ("trail", "site"):
        lab.aws.client("s3").create_bucket(Bucket=bucket)
    for role in ("shared", "plain"):
        lab.aws.client("iam").create_role(RoleName=role, AssumeRolePolicyDocument="{}")
    lab.aws.client("lambda").create_function(
        FunctionName="existing",
        Runtime="nodejs20.x",
        Handler="index.handler",
        Role=f"arn:aws:iam::{ACCOUNT}:role/plain",
        Code={"ZipFile": zip_bytes("")},
    )


def came_too_early(lab: Lab, first: str, then: str) -> bool:
    prerequisites, consumers = (lab.calls(action) for action in (first, then))
    expect(prerequisites and consumers, f"{first} or {then} was never called")
    return consumers[0].start < (prerequisites[-1].end or float("inf"))


def check(lab: Lab) -> str:
    with lab.setup():
        make_what_exists(lab)
    lab.aws.latency |= {first: 6 for first, _ in FAMILIES.values()}
    result = lab.run("apply", "-auto-approve", "-parallelism=40")
    wrong = [family for family, calls in FAMILIES.items() if came_too_early(lab, *calls)]
    expect(not wrong, f"{len(wrong)} of {len(FAMILIES)} out of order: {', '.join(wrong)}")
    expect(result.code == 0, f"apply exited {result.code}: {result.error}")
    return f"all {len(FAMILIES)} families came in order"
