"""Drift, repairs, edits and two owners are told apart, by the plan, `drift` and `apply -verify`."""

import json

from harness import Lab, expect, zip_bytes

NO_CONTROL = "OpenTofu gives no causes"
LOGS, WORKER = "aws_cloudwatch_log_group.logs", "aws_lambda_function.worker"


def expect_causes(lab: Lab, address: str, wanted: list[str], *args: str) -> None:
    lab.plan(*args)
    causes = next(it["causes"] for it in lab.remarks()["causes"] if it["address"] == address)
    found = [" ".join([it["kind"], *it["path"]]) for it in causes]
    expect(found == wanted, f"the causes of {address} are {found}, not {wanted}")


def check(lab: Lab) -> str:
    lab.use_outside_role()
    lab.apply("-verify")
    lab.succeed("drift")
    expect_causes(lab, LOGS, ["provider tags team", "provider tags_all team"], "-var=team=two")
    lab.succeed("drift", "-var=team=two")

    lab.aws.client("logs").put_retention_policy(logGroupName="logs", retentionInDays=1)
    lab.ship(zip_bytes("edit"), "worker")
    expect_causes(lab, LOGS, ["drift retention_in_days"])
    expect_causes(lab, WORKER, ["repair code_sha256"])
    expect_causes(lab, LOGS, ["drift retention_in_days", "edit retention_in_days"], "-var=days=14")
    result = lab.run("drift", "-json")
    expect(result.code == 2, f"drift exited {result.code}")
    report = json.loads(result.output)
    drifted = {it["address"]: it["paths"] for it in report["drifted"]}
    expect(drifted == {LOGS: [["retention_in_days"]]}, f"drift reports {drifted}")
    expect([it["address"] for it in report["findings"]] == [WORKER], "drift misses the edited code")

    result = lab.run("apply", "-auto-approve", "-verify", '-var=rivals=["s3", "events"]')
    expect(result.code == 2, f"apply -verify exited {result.code}")
    verdict = result.output.partition("Will never settle:")[2]
    expect("shares a setting with aws_secretsmanager" in verdict, "the two owners are not named")
    expect(LOGS not in verdict and WORKER not in verdict, "a settled resource is reported")
    return "each change has its cause"
