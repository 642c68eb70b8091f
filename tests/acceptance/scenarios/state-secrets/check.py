"""What trueup adds to a state says nothing of a secret that OpenTofu's state leaves out."""

from harness import Lab, expect

NO_CONTROL = "OpenTofu adds nothing to the state"


def check(lab: Lab) -> str:
    lab.aws.client("s3").create_bucket(Bucket="data")
    lab.path("pin.txt").write_text("4821")
    lab.apply()
    state = lab.state()
    attributes = {it["name"]: it["instances"][0]["attributes"] for it in state["resources"]}
    baselines = {"aws_s3_object.pin": {"attribute": "etag", "witness": attributes["pin"]["etag"]}}
    added = state["trueup"]
    expect(added == {"version": 1, "in_flight": [], "baselines": baselines}, f"it holds {added}")
    expect("planted" not in str(state), "the state holds a write-only value")
    lab.expect_empty_plan("after the apply")
    return "the state holds no digest of an encrypted file or of a write-only value"
