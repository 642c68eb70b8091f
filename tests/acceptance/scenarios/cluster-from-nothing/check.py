"""A cluster, a provider configured from it and an aws-auth map apply with one command."""

from harness import Lab, expect

NO_CONTROL = "OpenTofu reads through a provider whose settings are unknown"


def expect_no_kubernetes_calls(lab: Lab, when: str) -> None:
    calls = [str(call) for call in lab.aws.trail if call.service == "kubernetes"]
    expect(not calls, f"the Kubernetes API was called {when}: {calls}")


def check(lab: Lab) -> str:
    host = ("-var", f"kubernetes_host={lab.aws.url}")
    refused = lab.run("apply", "-auto-approve", *host, "-var", "admin_key=role_arn")
    expect(refused.code == 1 and "role_arn" in refused.output, "the bad mapping was not refused")
    lab.expect_no_writes("despite a bad mapping")
    expect_no_kubernetes_calls(lab, "before there was a cluster")

    lab.apply(*host)
    stored = lab.aws.config_maps.stored.get(("kube-system", "aws-auth"), {})
    expect(":role/admin" in str(stored), f"aws-auth holds {stored}")

    rotated = (*host, "-var", "token_generation=2")
    planned = lab.succeed("plan", "-out=rotation.plan", *rotated).output
    expect("uses their last known values" in planned, "the plan did not use the last token")
    lab.succeed("apply", "rotation.plan")
    lab.expect_empty_plan("after the rotation", *rotated)
    return "refused a bad mapping, built it all at once, and rotated the token with one saved plan"
