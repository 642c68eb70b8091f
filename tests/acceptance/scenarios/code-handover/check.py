"""After an import, or after OpenTofu has written the state, no code is overwritten unasked."""

from dataclasses import replace

from harness import Lab, expect, zip_bytes

NO_CONTROL = "OpenTofu uploads the code of every function that it imports"
SAME, OTHER = 'aws_lambda_function.f["same"]', 'aws_lambda_function.f["other"]'


def baselines(lab: Lab) -> set[str]:
    return set(lab.state().get("trueup", {}).get("baselines", {}))


def take_over(lab: Lab, release: bytes, after: str) -> None:
    """Only the function that runs the declared package gets a baseline."""
    output = lab.apply().output
    expect(not lab.calls("UpdateFunctionCode"), f"code was uploaded after {after}")
    lab.expect_code(release, after, "other")
    expect(f"-repair='{OTHER}'" in output, f"the other code is not reported after {after}")
    expect(baselines(lab) == {SAME}, f"the baselines after {after} are {baselines(lab)}")


def check(lab: Lab) -> str:
    declared, release = lab.path("code.zip").read_bytes(), zip_bytes("release")
    role = lab.use_outside_role()
    for name, package in (("same", declared), ("other", release)):
        lab.aws.client("lambda").create_function(
            FunctionName=name,
            Role=role,
            Handler="index.handler",
            Runtime="nodejs20.x",
            Code={"ZipFile": package},
        )
    take_over(lab, release, "the import")
    lab.apply(f"-repair={OTHER}")
    lab.expect_code(declared, "-repair", "other")
    expect(baselines(lab) == {SAME, OTHER}, "the repair set no baseline")

    lab.aws.trail.clear()
    lab.ship(release, "other")
    tofu = replace(lab, engine=replace(lab.engine, binary="tofu"))
    tofu.succeed("init")
    tofu.apply()
    expect("trueup" not in lab.state(), "OpenTofu kept trueup's key")
    lab.succeed("init")
    take_over(lab, release, "OpenTofu's apply")
    lab.ship(release, "same")
    expect(set(lab.plan()) == {SAME}, "the baseline that returned does not catch an edit")
    return "nothing was overwritten, and the baseline returned where the code is the package"
