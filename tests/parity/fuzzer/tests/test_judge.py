"""The fuzzer passes the engine in TRUEUP_ENGINE, and fails that engine with one thing wrong."""

import contextlib
import io
import os
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from comparison import cases
from comparison.runner import Runner
from devtools.tools import Tools
from fuzzer.campaign import Campaign
from fuzzer.judge import Judge
from fuzzer.model import ROOT, Block, Config, Kind, Link, Revision
from fuzzer.oracle import Oracle
from fuzzer.render import case_text
from fuzzer.sandbox import Plugins
from fuzzer.shrink import Shrinker


def resource(number: int, *reads: int, form: str = "all", **traits: str) -> Block:
    links = tuple(Link("input", target, "id", form) for target in reads)
    return Block(number, Kind.RESOURCE, f"r{number}", ROOT, number / 10, traits, links)


def revision(*blocks: Block, flags: tuple[str, ...] = ()) -> Revision:
    return Revision(Config({it.number: it for it in blocks}), flags)


def edited(command: str, script: str) -> str:
    """Shell that passes the output of one of the engine's commands through sed."""
    piped = f'"$real" "$@" 2>&1 | sed -E \'{script}\'; exit "${{PIPESTATUS[0]}}"'
    return f'if [ "$1" = {command} ]; then {piped}; fi'


def after_apply(command: str) -> str:
    return f'if [ "$1" = apply ]; then "$real" "$@"; code=$?; {command}; exit $code; fi'


CREATE = revision(resource(1, on_create="log"), resource(2, 1), resource(3))
REPLACE = revision(resource(1, triggers_replace="1"), resource(2, 1), resource(3))
FAIL = revision(resource(1), resource(2, 1), resource(3, triggers_replace="2", on_create="fail"))
HISTORY = (CREATE, REPLACE, FAIL)


class JudgeTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.tofu = Tools.locate().find_engine("tofu")
        cls.oracle = Oracle(cls.tofu, Plugins(cls.tofu, cls.folder), cls.folder / "cache")

    def judge_of(self, script: str = "") -> Judge:
        engine, real = self.folder / "engine", os.environ["TRUEUP_ENGINE"]
        engine.write_text(f'#!/usr/bin/env bash\nreal=\'{real}\'\n{script}\nexec "$real" "$@"\n')
        engine.chmod(0o755)
        return Judge(self.oracle, engine)

    def test_the_engine_agrees_and_a_second_run_needs_no_opentofu(self) -> None:
        verdict = self.judge_of().judge(HISTORY)
        self.assertEqual((verdict.faults, verdict.allowed), ([], []))
        self.assertEqual(verdict.errors, ["", "", "local-exec provisioner error"])
        absent = Oracle(self.folder / "absent", self.oracle.plugins, self.oracle.cache)
        self.assertEqual(Judge(absent, self.judge_of().engine).judge(HISTORY), verdict)

    def test_each_kind_of_difference_is_found(self) -> None:
        starts_early = "1s/^/terraform_data.r2: Creating...\\n/; /r2: Creating/{1!d}"
        for script, step, fault in (
            ('[ "$1" = plan ] && exit 101', 1, "crash: plan ended with 101"),
            (after_apply("code=0"), 3, "exit codes.apply: expected 1, found 0"),
            (edited("apply", "s/provisioner error/trouble/"), 3, "errors: expected"),
            (edited("show", "s/cannot_update/tainted/"), 2, "resource_changes[0].action_reason"),
            (after_apply("sed -i s/dependencies/x/ *.tfstate"), 1, "instances[0].dependencies"),
            (after_apply("echo again >> log"), 1, "log: expected"),
            (edited("graph", "/->/d"), 1, "in the graph, `write terraform_data.r2` does not wait"),
            (edited("graph", "s/destroy/keep/"), 2, "wait for `destroy terraform_data.r1`"),
            (edited("apply", starts_early), 1, "in the run, `write terraform_data.r2` started"),
        ):
            with self.subTest(fault):
                verdict = self.judge_of(script).judge(HISTORY)
                self.assertIn(fault, "".join(verdict.faults[:1]))
                self.assertEqual(len(verdict.errors), step)

    def test_a_deliberate_difference_is_allowed_only_in_its_situation(self) -> None:
        unmatched = revision(resource(1), flags=("-replace=terraform_data.r9",))
        verdict = self.judge_of().judge((unmatched,))
        self.assertEqual((verdict.faults, verdict.allowed), ([], ["-replace matches nothing"]))
        warns = "echo 'Warning: Incompletely-matched force-replace resource instance'"
        self.assertEqual(self.judge_of(after_apply(warns)).judge(HISTORY).kind, "warnings")

    def test_a_change_whose_input_stays_unknown_need_not_be_announced(self) -> None:
        targets = ("-target=terraform_data.r1[1]", "-target=terraform_data.r2")
        history = (revision(resource(1, instances="count=2"), resource(2, 1), flags=targets),)
        verdict = self.judge_of().judge(history)
        allowed = ["a change with an unknown input is not announced"]
        self.assertEqual((verdict.faults, verdict.allowed), ([], allowed))
        silent = self.judge_of(edited("apply", "/r1.1.: Creation/d"))
        self.assertTrue(silent.judge(history).faults)

    def test_the_deliberate_differences_of_modules_are_recognised(self) -> None:
        def call(number: int, parent: int, **traits: str) -> Block:
            return Block(number, Kind.MODULE, f"m{number}", parent, 0, traits)

        nested = (call(4, 3), replace(resource(1), parent=4), resource(2))
        caller = revision(call(3, ROOT), *nested)
        counted = revision(call(3, ROOT, instances="count=1"), *nested)
        targeted = replace(counted, flags=("-target=terraform_data.r2",))
        first = replace(resource(1, instances="count=1"), parent=3)
        one, two = (
            revision(
                call(3, ROOT, instances=f"count={size}"),
                first,
                replace(resource(2, 1, form="first", input=size), parent=3),
            )
            for size in "12"
        )
        for history, allowed in (
            ((caller, counted), "a module moves although its objects are all below it"),
            ((caller, targeted), "a module moves although its objects are all below it"),
            ((one, two), "a dependency in a repeated module is stored"),
        ):
            with self.subTest(allowed):
                verdict = self.judge_of().judge(history)
                self.assertEqual((verdict.faults, verdict.allowed), ([], [allowed]))

    def test_a_difference_passes_only_if_another_run_of_opentofu_agrees(self) -> None:
        tofu, mark = self.folder / "unsteady", self.folder / "has-applied"
        once = f"test -e '{mark}' || echo first >> log; touch '{mark}'"
        script = f"real='{self.tofu}'\n{after_apply(once)}"
        tofu.write_text(f'#!/usr/bin/env bash\n{script}\nexec "$real" "$@"\n')
        tofu.chmod(0o755)
        oracle = Oracle(tofu, self.oracle.plugins, self.folder / "unsteady-cache")
        self.assertEqual(Judge(oracle, self.judge_of().engine).judge((CREATE,)).kind, "log")
        verdict = Judge(oracle, self.judge_of().engine, repeats=1).judge((CREATE,))
        self.assertEqual((verdict.faults, len(verdict.allowed)), ([], 1))
        wrong = self.judge_of(after_apply("echo other >> log")).engine
        self.assertEqual(Judge(oracle, wrong, repeats=1).judge((CREATE,)).kind, "log")

    def test_a_difference_shrinks_to_a_case_that_the_parity_runner_fails(self) -> None:
        judge = self.judge_of(edited("graph", "/->/d"))
        shrinker = Shrinker(judge.judge, HISTORY, judge.judge(HISTORY), tries=20)
        shrinker.shrink()
        text = case_text("small", shrinker.history, shrinker.verdict.errors)
        self.assertEqual(
            text.splitlines(),
            [
                "=== small",
                'resource "terraform_data" "r1" { input = "0" }',
                'resource "terraform_data" "r2" { input = "0-${terraform_data.r1.id}" }',
                "$ graphed apply",
            ],
        )
        [case] = cases.parse("pasted", text)
        faults = Runner(self.tofu, judge.engine, self.folder).judge(case)
        self.assertEqual(faults[1:], shrinker.verdict.faults)

    def test_a_campaign_fails_and_writes_what_it_found(self) -> None:
        findings, printed = self.folder / "findings", io.StringIO()
        campaign = Campaign(self.judge_of("exit 101"), 0, 0, findings)
        with contextlib.redirect_stdout(printed):
            self.assertFalse(campaign.run([1], workers=1))
        self.assertIn("1 seeds, of which 1 differ", printed.getvalue())
        self.assertEqual([it.name for it in cases.load(findings)], ["seed-1/seed-1"])
