"""After a failed apply, no role has more permissions than either revision grants it."""

from harness import Lab, expect
from strict_aws import Fault

NO_CONTROL = "it checks the order that trueup's rules infer"


def check(lab: Lab) -> str:
    iam = lab.aws.client("iam")
    with lab.setup():
        lab.apply("-var=revision=1")

    lab.aws.faults["TagResource"] = Fault()
    expect(lab.run("apply", "-auto-approve", "-var=revision=2").code == 1, "the tag did not fail")
    inline = iam.list_role_policies(RoleName="worker")["PolicyNames"]
    expect(not inline, f"a failed tag left the role with {inline}")

    lab.aws.faults["PutRolePolicy"] = Fault()
    lab.run("apply", "-auto-approve", "-var=revision=3")
    expect(lab.calls("PutRolePolicy"), "the Deny was never tried")
    attached = iam.list_attached_role_policies(RoleName="worker")["AttachedPolicies"]
    expect(not attached, "the role has the Allow without its Deny")
    return "the revocation was made, and the Allow waited for its Deny"
