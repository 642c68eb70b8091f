"""What the generator writes. No engine runs here."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

from comparison import cases
from fuzzer.generate import generate
from fuzzer.render import case_text, files

FEATURES = (
    *('resource "terraform_data"', 'data "external"', 'data "terraform_remote_state"'),
    *('provider "kubernetes" {}', "provider = kubernetes.west", "providers = ", "host = ["),
    *("count = length(", "for_each = terraform_data.", "enabled = ", "depends_on = [module."),
    *("moved {", "to = module.", "removed {", "destroy = true", "destroy = false", "import {"),
    *("create_before_destroy = true", "prevent_destroy", "ignore_changes", "replace_triggered_by"),
    *("precondition {", "postcondition {", "assert {", "sensitive(", "sensitive = true"),
    *("-target=", "-exclude=", "-replace=", "-destroy", "-refresh-only", "-refresh=false"),
    *('command = "false"', "when = destroy", 'program = ["false"]', "refuse-DELETE", "drift"),
)


class GenerateTest(unittest.TestCase):
    def test_the_seeds_cover_every_feature(self) -> None:
        text = "".join(case_text(str(seed), generate(seed)) for seed in range(400))
        self.assertEqual([it for it in FEATURES if it not in text], [])
        self.assertRegex(text, re.compile(r"^--- m\d+/m\d+/main.tf", re.MULTILINE))

    def test_a_seed_gives_the_same_case_in_every_process(self) -> None:
        command = [sys.executable, Path(__file__).parents[2] / "fuzz", "--print", "0..30"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.assertEqual(printed, "\n".join(case_text(f"seed-{n}", generate(n)) for n in range(30)))

    def test_the_parity_runner_reads_back_the_files_and_flags_of_each_step(self) -> None:
        for seed in range(30):
            history, folder = generate(seed), {}
            [case] = cases.parse("fuzz", case_text("case", history))
            for step, revision in zip(case.steps, history, strict=True):
                folder |= step.files
                self.assertLessEqual(files(revision.config).items(), folder.items())
                self.assertEqual(step.arguments, ["apply", *revision.flags])
