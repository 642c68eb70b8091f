"""An action invokes a function only once the function's new permission has taken effect."""

from harness import Lab, expect, ssm_needs

NO_CONTROL = "OpenTofu has no actions"


def check(lab: Lab) -> str:
    lab.aws.rules.needs = ssm_needs
    with lab.setup():
        lab.apply()
    result = lab.apply("-var", "released=true")
    invocations = lab.calls("Invoke")
    expect(len(invocations) == 1, f"the function was invoked {len(invocations)} times")
    expect("Actions: 1 invoked." in result.output, "the summary does not count the action")
    return "the function had its permission when the action invoked it"
