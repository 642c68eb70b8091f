"""Edited code that no hash pins is left alone, except under `drift = "repair"`."""

from harness import Lab, code_sha256, expect, zip_bytes
from strict_aws import Fault

NO_CONTROL = "OpenTofu has no repairs"
NAMES = ("file", "s3")
BOTH = {f"aws_lambda_function.{name}" for name in NAMES}
LARGER = "-var=memory=256"


def evidence_survives(lab: Lab, edit: bytes) -> None:
    lab.apply("-refresh-only")
    lab.apply("-rules=off")
    output = lab.apply(LARGER).output
    expect("-repair=aws_lambda_function.file" in output, "no warning offers the repair")
    lab.expect_code(edit, "an unrelated update", *NAMES)


def missing_package_is_no_repair(lab: Lab) -> None:
    lab.path("code.zip").rename(lab.path("hidden.zip"))
    expect(set(lab.plan(LARGER)) == {"aws_lambda_function.s3"}, "a missing package is repaired")
    lab.path("hidden.zip").rename(lab.path("code.zip"))


def failure_leaves_no_trace(lab: Lab) -> None:
    lab.aws.faults["UpdateFunctionCode"] = Fault()
    expect(lab.run("apply", "-auto-approve", LARGER).code == 1, "the repair did not fail")
    lab.aws.clear_faults()
    resources = lab.state()["resources"]
    file, s3 = (resource["instances"][0]["attributes"] for resource in resources)
    expect(file["filename"] == s3["s3_key"] == "code.zip", "the state holds an altered value")


def check(lab: Lab) -> str:
    declared, edit = lab.path("code.zip").read_bytes(), zip_bytes("edit")
    lab.use_outside_role()
    lab.aws.client("s3").create_bucket(Bucket="packages")
    lab.aws.client("s3").put_object(Bucket="packages", Key="code.zip", Body=declared)
    lab.apply()
    lab.ship(edit, *NAMES)
    evidence_survives(lab, edit)
    lab.path("trueup.toml").write_text('drift = "repair"\n')
    missing_package_is_no_repair(lab)
    failure_leaves_no_trace(lab)
    expect(set(lab.plan(LARGER)) == BOTH, "the repair is not offered again")
    lab.succeed("apply", "saved.plan")
    lab.expect_code(declared, "the repair", *NAMES)

    newer = zip_bytes("exports.handler = async () => 'v2';")
    lab.path("code.zip").write_bytes(newer)
    lab.expect_empty_plan("with a changed package and no hash", LARGER, "-drift=auto")
    lab.apply(LARGER)
    lab.expect_code(newer, "a change of the package", "file")
    expect(lab.state()["outputs"]["deployed"]["value"] == code_sha256(newer), "a reader is stale")
    idle = lab.succeed("plan", "-detailed-exitcode", "-repair=aws_lambda_function.file", LARGER)
    expect("Nothing to repair" in idle.output, "an idle -repair is silent")
    return "edits outlived three runs and a failure; the new package was deployed"
