"""Objects are imported by identity, with `for_each` and into generated configuration."""

import json

from harness import Lab, expect

NO_CONTROL = "OpenTofu 1.11 imports only by id"
GROUP = "aws_cloudwatch_log_group"


def check(lab: Lab) -> str:
    names = ["/app/first", "/app/second", "/app/third"]
    with lab.setup():
        for name in names:
            lab.aws.client("logs").create_log_group(logGroupName=name)
    lab.succeed("plan", "-generate-config-out=generated.tf", "-out=saved.plan")
    expect('"/app/third"' in lab.path("generated.tf").read_text(), "no block was generated")
    shown = lab.succeed("show", "-json", "saved.plan").output
    changes = json.loads(shown)["resource_changes"]
    importing = {it["address"]: it["change"].get("importing") for it in changes}
    unset = {"account_id": None, "region": None}
    expected = {
        f'{GROUP}.declared["first"]': {"identity": {**unset, "name": names[0]}},
        f'{GROUP}.declared["second"]': {"identity": {**unset, "name": names[1]}},
        f"{GROUP}.generated": {"identity": {**unset, "name": names[2], "region": "us-east-1"}},
    }
    expect(importing == expected, f"the plan imports {importing}")
    applied = lab.succeed("apply", "saved.plan").output
    expect("3 imported, 0 added, 0 changed" in applied, "the apply did more than import")
    lab.expect_no_writes("during the import")
    objects = [it for resource in lab.state()["resources"] for it in resource["instances"]]
    expect([it["identity"]["name"] for it in objects] == names, "the state lacks the identities")
    return "three log groups were imported by identity, and one block was generated"
