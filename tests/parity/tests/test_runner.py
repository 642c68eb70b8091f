"""The runner passes OpenTofu itself, and fails an OpenTofu with one thing wrong."""

import tempfile
import unittest
from pathlib import Path

from comparison import cases
from comparison.normalise import without_racing_lines
from comparison.runner import Runner
from devtools.tools import Tools

CASE = """\
=== sample
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo 1 >> log; echo 2 >> log" }
}
resource "terraform_data" "b" { input = terraform_data.a.id }
$ ordered apply
$ plan -replace=terraform_data.b
$ plan -var nothing=1 ! undeclared variable
"""


def edited(script: str) -> str:
    """Shell that passes OpenTofu's output through sed."""
    return f'"$tofu" "$@" 2>&1 | sed -E \'{script}\'; exit "${{PIPESTATUS[0]}}"'


def after_apply(command: str) -> str:
    return f'"$tofu" "$@"; code=$?; [ "$1" = apply ] && {command}; exit $code'


class RunnerTest(unittest.TestCase):
    def judge(self, script: str, text: str = CASE) -> str:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        tofu, engine = Tools.locate().find_engine("tofu"), folder / "engine"
        engine.write_text(f"#!/usr/bin/env bash\ntofu='{tofu}'\n{script}\n")
        engine.chmod(0o755)
        [case] = cases.parse("test", text)
        return "\n".join(Runner(tofu, engine, folder).judge(case))

    def test_the_same_engine_agrees(self) -> None:
        self.assertEqual(self.judge('exec "$tofu" "$@"'), "")

    def test_each_kind_of_difference_is_found(self) -> None:
        other_id = 's/"id":"[0-9a-f]{8}/"id":"00000000/'
        for script, fault in (
            ('"$tofu" "$@"; exit 0', "exit codes.plan: expected 1, found 0"),
            (edited("s/by_request/because_tainted/"), "resource_changes[1].action_reason"),
            (edited("s/undeclared/unknown/"), "errors: expected"),
            (edited("s/a: Creating/b: Creating/"), "progress: expected"),
            (after_apply("sort -r -o log log"), 'log: expected ["1", "2"], found ["2", "1"]'),
            (after_apply("sed -i s/dependencies/x/ *.tfstate"), "instances[0].dependencies"),
            (after_apply(f"sed -i -E '{other_id}' *.tfstate"), "input.value: expected"),
        ):
            with self.subTest(fault):
                self.assertIn(fault, self.judge(script))

    def test_only_the_ends_that_race_are_counted_once(self) -> None:
        starts = ["a (deposed object 0a1b2c3d): Destroying", "a: Destroying", "b: Destroying"]
        a_ends, b_ends = "a: Destruction complete", "b: Destruction complete"
        for ends, kept in (
            ([a_ends, a_ends], [a_ends]),
            ([a_ends], [a_ends]),
            ([], []),
            ([b_ends, b_ends], [b_ends, b_ends]),
        ):
            with self.subTest(ends):
                self.assertEqual(without_racing_lines(starts + ends), starts + kept)

    def test_a_fault_that_needs_a_swap_is_found(self) -> None:
        refuses_the_state_of_others = "[ -e terraform.tfstate -a ! -e mine ] && exit 1; touch mine"
        faults = self.judge(f'{refuses_the_state_of_others}; exec "$tofu" "$@"')
        self.assertIn("in the run tofu-first", faults)

    def test_a_step_that_fails_for_another_reason_is_refused(self) -> None:
        faults = self.judge('exec "$tofu" "$@"', "=== typo\nresorce {}\n$ plan ! Cycle\n")
        self.assertIn("the case is wrong", faults)
