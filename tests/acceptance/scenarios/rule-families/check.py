"""Twelve families of rules in one apply, with no depends_on. Each prerequisite is made slow."""

from harness import Lab, expect, zip_bytes
from strict_aws import ACCOUNT

NO_CONTROL = "its point is that nothing is written"
# For each rule, the call that must end and the call that may start only then.
FAMILIES = {
    "service-grants": ("PutRolePolicy", "CreateFlowLogs"),
    "instance-grants": ("PutRolePolicy", "RunInstances"),
    "log-group": ("CreateLogGroup", "CreateFunction"),
    "permission-for-s3": ("AddPermission", "PutBucketNotification"),
    "security-group-rules": ("AuthorizeSecurityGroupIngress", "RunInstances"),
    "rest-deployment": ("PutIntegration", "CreateDeployment"),
    "s3-public-access": ("PutPublicAccessBlock", "PutBucketPolicy"),
    "bucket-policy": ("PutBucketPolicy", "CreateTrail"),
    "s3-acl-ownership": ("PutBucketOwnershipControls", "PutBucketAcl"),
    "s3-versioning": ("PutBucketVersioning", "PutObject"),
    "secondary-cidr": ("AssociateVpcCidrBlock", "CreateSubnet"),
    "internet-gateway": ("AttachInternetGateway", "CreateNatGateway"),
}


def make_what_exists(lab: Lab) -> None:
    for bucket in ("trail", "site"):
        lab.aws.client("s3").create_bucket(Bucket=bucket)
    lab.aws.client("logs").create_log_group(logGroupName="flows")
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
    prerequisites, consumers = (
        [call for call in lab.aws.trail if call.action.startswith(action)]
        for action in (first, then)
    )
    expect(prerequisites and consumers, f"{first} or {then} was never called")
    return consumers[0].start < (prerequisites[-1].end or float("inf"))


def check(lab: Lab) -> str:
    with lab.setup():
        make_what_exists(lab)
    lab.aws.latency |= {first: 6 for first, _ in FAMILIES.values()}
    # An instance starts late anyway, since the provider waits for its new profile.
    lab.aws.latency |= {"PutRolePolicy": 12, "AuthorizeSecurityGroupIngress": 15}
    result = lab.run("apply", "-auto-approve", "-parallelism=40")
    wrong = [family for family, calls in FAMILIES.items() if came_too_early(lab, *calls)]
    expect(not wrong, f"{len(wrong)} of {len(FAMILIES)} out of order: {', '.join(wrong)}")
    expect(result.code == 0, f"apply exited {result.code}: {result.error}")
    return f"all {len(FAMILIES)} families came in order"
