"""Checkov finds the same in trueup's plan JSON as in OpenTofu's."""

import json
import os

from devtools import REPOSITORY
from devtools.tools import Tools
from strict_aws import StrictAws

from .support import TOFU, TRUEUP, Team

# Checkov joins these to their bucket and group through the references in `configuration`.
STORAGE = """
variable "names" { type = set(string) }
resource "aws_s3_bucket" "each" {
  for_each = var.names
  bucket   = each.key
}
resource "aws_s3_bucket" "guarded" { bucket = "guarded" }
resource "aws_s3_bucket_public_access_block" "guarded" {
  bucket              = aws_s3_bucket.guarded.id
  block_public_acls   = true
  block_public_policy = true
}
resource "aws_security_group" "open" {
  ingress {
    from_port   = 22
    to_port     = 22
    protocol    = "tcp"
    cidr_blocks = ["0.0.0.0/0"]
  }
}
"""
CALL = 'module "storage" {\n  source = "./storage"\n  names = ["one", "two"]\n}\n'


class Checkov(Team):
    def findings(self, engine: str, aws: StrictAws) -> set[tuple[str, str, str]]:
        checkout = self.checkout(engine, CALL, init=False).setting(AWS_ENDPOINT_URL=aws.url)
        checkout.write("storage/main.tf", STORAGE)
        example = REPOSITORY / "examples/queue-worker"
        for file in filter(os.path.isfile, example.rglob("[!.]*")):
            checkout.write(f"example/{file.relative_to(example)}", file.read_text())
        checkout.write("example.tf", 'module "example" { source = "./example" }\n')
        checkout.ok("init")
        checkout.ok("plan", "-out=saved")
        checkout.write("plan.json", json.dumps(checkout.json("show", "-json", "saved")))
        checkov = checkout.by(str(Tools.locate().root / "checkov/bin/checkov"))
        flags = ("--framework=terraform_plan", "--skip-download", "--soft-fail", "--output=json")
        offline = checkov.setting(CKV_SKIP_PACKAGE_UPDATE_CHECK="true")
        results = offline.json("--file=plan.json", *flags)["results"]
        return {
            (verdict, check["check_id"], check["resource"])
            for verdict in ("passed", "failed")
            for check in results[f"{verdict}_checks"]
        }

    def test_the_findings_are_the_same(self) -> None:
        aws = self.enterContext(StrictAws())
        ours, theirs = self.findings(TRUEUP, aws), self.findings(TOFU, aws)
        self.assertEqual(ours, theirs)
        self.assertIn(("passed", "CKV2_AWS_6", "module.storage.aws_s3_bucket.guarded"), ours)
        self.assertIn(("failed", "CKV_AWS_24", "module.storage.aws_security_group.open"), ours)
        print(f"{len(ours)} results, of which {sum(it[0] == 'failed' for it in ours)} fail")
