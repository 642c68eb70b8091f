"""The SARIF that `trueup check` prints passes the schema of version 2.1.0."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import jsonschema

SCHEMA = "node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
PACK = """
[[order]]
id = "team.first"
reason = "A user needs {its} [grant](1)."
first = ["terraform_data.input"]
then = ["terraform_data.triggers_replace"]

[[check]]
id = "team.short"
reason = "Inputs are short."
fix = "Shorten it."
severity = "error"
test = [{ values = ["terraform_data.input"], must.be_no_longer_than = 2 }]
"""
MAIN = """
resource "terraform_data" "grant" { input = "key" }
resource "terraform_data" "user" { triggers_replace = "key" }
# trueup:ignore team.first
resource "terraform_data" "quiet" { triggers_replace = "key" }
# trueup:ignore team.first
resource "terraform_data" "idle" {}
"""


class Sarif(unittest.TestCase):
    def setUp(self) -> None:
        schema = json.loads(Path(os.environ["SARIF_PACKAGES"], SCHEMA).read_text())
        validator = jsonschema.validators.validator_for(schema)
        self.validator = validator(schema, format_checker=validator.FORMAT_CHECKER)
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.root = self.home / "mön 1"
        self.root.mkdir()
        (self.root / "trueup.toml").write_text("packs = ['team.toml']")
        (self.root / "team.toml").write_text(PACK)

    def check(self, main: str, code: int) -> Any:
        (self.root / "main.tf").write_text(main)
        command = [os.environ["TRUEUP_ENGINE"], f"-chdir={self.root.name}", "check", "-sarif"]
        ran = subprocess.run(command, cwd=self.home, capture_output=True, text=True, check=False)
        self.assertEqual(ran.returncode, code, ran.stderr)
        log = json.loads(ran.stdout)
        self.validator.validate(log)
        return log

    def test_findings(self) -> None:
        log = self.check(MAIN, 2)
        results = log["runs"][0]["results"]
        seen = [(it["ruleId"], it["level"], len(it["suppressions"])) for it in results]
        expected = [("team.short", "error", 0), *(("team.first", "warning", n) for n in (0, 1))]
        self.assertEqual(seen, expected)
        place = results[1]["locations"][0]["physicalLocation"]
        self.assertEqual(place["artifactLocation"]["uri"], "m%C3%B6n%201/main.tf")
        self.assertEqual(place["region"]["startLine"], 3)
        self.assertIn(r"{{its}} \[grant\](1)", results[1]["message"]["text"])
        results[0]["level"] = "fatal"
        self.assertFalse(self.validator.is_valid(log))

    def test_no_findings(self) -> None:
        self.assertEqual(self.check("locals { a = 1 }", 0)["runs"][0]["results"], [])
