"""A versioned bucket keeps every snapshot, so trueup must not write many more than OpenTofu."""

from .backends import S3
from .support import APPLY, TOFU, TRUEUP, Team

# Ten at a time, these take two minutes.
SLOW = """
resource "terraform_data" "slow" {
  count = 400
  provisioner "local-exec" { command = "sleep 3" }
}
"""


class StateVersions(Team):
    def test_an_apply_of_two_minutes_writes_at_most_twice_as_many_as_opentofu(self) -> None:
        shared = S3(self)
        versioning = {"Status": "Enabled"}
        shared.s3.put_bucket_versioning(Bucket=S3.BUCKET, VersioningConfiguration=versioning)
        checkouts = {
            "opentofu": self.checkout(TOFU, shared.block(key="opentofu"), SLOW),
            "trueup": self.checkout(TRUEUP, shared.block(key="trueup"), SLOW),
            "trueup-60": self.checkout(TRUEUP, shared.block(key="trueup-60"), SLOW).setting(
                TF_STATE_PERSIST_INTERVAL="60"
            ),
        }
        for running in [checkout.start(*APPLY) for checkout in checkouts.values()]:
            running.process.wait(600)
            running.wait()
        pages = shared.s3.get_paginator("list_object_versions").paginate(Bucket=S3.BUCKET)
        keys = [version["Key"] for page in pages for version in page.get("Versions", [])]
        versions = {key: keys.count(key) for key in checkouts}
        pieces = sum(key.startswith("trueup.journal/") for key in keys)
        print(f"\nVersions of the state: {versions}. Pieces of trueup's journal: {pieces}.")
        self.assertLessEqual(versions["trueup"], 2 * versions["opentofu"])
        self.assertTrue(1 < versions["trueup-60"] < versions["trueup"], versions)
