"""Spurious diffs are dropped. Real changes that look alike are applied and reach dependents."""

from harness import Lab, expect
from strict_aws import ACCOUNT, REGION

NO_CONTROL = "OpenTofu suppresses nothing"
NEXT_BUILD = "-var=build=2"
GROUP = "aws_cloudwatch_log_group.tagged"


def read(lab: Lab) -> dict[str, str]:
    (readers,) = (it for it in lab.state()["resources"] if it["name"] == "reader")
    return {it["index_key"]: it["attributes"]["output"]["value"] for it in readers["instances"]}


def check(lab: Lab) -> str:
    lab.use_outside_role()
    with lab.setup():
        lab.apply()
    before = read(lab)

    # A refresh would move the old value into `tags`, where ignore_changes itself keeps it.
    unruled = set(lab.plan(NEXT_BUILD, "-refresh=false", "-rules=off"))
    expect(GROUP in unruled, "-rules=off still suppresses")
    changed = set(lab.plan(NEXT_BUILD, "-refresh=false"))
    followers = {"aws_ssm_parameter.follower", "aws_lambda_permission.follower"}
    wanted = {"aws_lambda_function.empty", "terraform_data.build", *followers}
    expect(changed == wanted, f"a new build number changes {changed}")
    rules = {it["rule"].removeprefix("aws.phantom.") for it in lab.remarks()["suppressed"]}
    expect({"empty-block", "ignored-tag"} <= rules, f"the suppressions are {rules}")
    lab.succeed("apply", "saved.plan")
    writes = [call.action for call in lab.aws.trail if call.is_write]
    expect(writes == ["TagResource"], f"one new tag took the calls {writes}")
    group = f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:tagged"
    lab.aws.client("logs").untag_resource(resourceArn=group, tagKeys=["Build"])
    expect(GROUP in lab.plan(NEXT_BUILD), "a default tag that the group lacks is not added")

    lab.apply(NEXT_BUILD, "-var=real=true")
    stale = [name for name, value in read(lab).items() if value == before[name]]
    expect(lab.calls("RemovePermission"), "a real change did not replace the permission")
    expect(not stale, f"a real change did not reach the reader of {stale}")
    return f"{', '.join(sorted(rules))} suppressed; their twins were applied"
