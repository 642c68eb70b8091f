"""Run a history with both engines, up to the first step in which they differ."""

import copy
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from comparison import cases
from comparison.cases import Step
from comparison.runner import compare
from comparison.workspace import Observation
from devtools.commands import ScriptError

from .allowances import ALLOWANCES, Results
from .model import History
from .oracle import Oracle
from .render import case_text
from .sandbox import Sandbox, Snapshot

# A difference in one of these parts tends to cause differences in those after it.
_PARTS = ("crash", "exit codes.plan", "plan.resource_changes", "order", "exit codes", "errors")


@dataclass
class Verdict:
    errors: list[str] = field(default_factory=list)  # one of OpenTofu's for each step that ran
    allowed: list[str] = field(default_factory=list)  # the deliberate differences that were met
    faults: list[str] = field(default_factory=list)  # how the last of those steps differs

    @property
    def kind(self) -> str:
        """What differs first, without the positions and names that vary between cases."""
        part = self.faults[0].partition(": ")[0] if self.faults else ""
        return re.sub(r"\[\d+\]|\.[a-z]\d+\b.*|\.terraform\.tfstate|(?<=files)\..*", "", part)


@dataclass(frozen=True)
class Judge:
    oracle: Oracle
    engine: Path
    # Races and the order of hash tables make a few of OpenTofu's results vary. So a step that
    # differs is repeated this often with OpenTofu, and passes if any of those runs agrees.
    repeats: int = 0

    def judge(self, history: History) -> Verdict:
        [case] = cases.parse("fuzz", case_text("case", history))
        verdict, before = Verdict(), Snapshot()
        with tempfile.TemporaryDirectory() as folder:
            sandbox = Sandbox(Path(folder, "trueup"), plugins=self.oracle.plugins)
            answers = self.oracle.run(case.steps, Path(folder, "tofu"))
            for step, (wanted, snapshot) in zip(case.steps, answers, strict=True):
                verdict.errors.append(next(iter(wanted["errors"]), ""))
                if _crashes(wanted):
                    verdict.allowed.append("OpenTofu crashes, so the seed ends early")
                    break
                try:
                    seen = sandbox.run(self.engine, step)
                except ScriptError as error:
                    verdict.faults = [f"crash: {error}"]
                    break
                verdict.faults, allowed = _faults(step, wanted, seen)
                if verdict.faults and self._agrees_with_a_repeat(step, before, seen):
                    verdict.faults, allowed = [], ["OpenTofu's result varies, and one agrees"]
                verdict.allowed += allowed
                if verdict.faults:
                    break
                if allowed:
                    # The states may differ from here on, so trueup carries on from OpenTofu's.
                    sandbox.restore(snapshot)
                before = snapshot
        return verdict

    def _agrees_with_a_repeat(self, step: Step, before: Snapshot, seen: Observation) -> bool:
        for _ in range(self.repeats):
            with tempfile.TemporaryDirectory() as folder:
                wanted = self.oracle.repeat(step, before, Path(folder, "tofu"))
            if not _faults(step, wanted, seen)[0]:
                return True
        return False


def _crashes(seen: Observation) -> list[str]:
    codes = seen["exit codes"].items()
    return [
        f"crash: {command} ended with {code}" for command, code in codes if code not in (0, 1, 2)
    ]


def _faults(step: Step, wanted: Observation, seen: Observation) -> tuple[list[str], list[str]]:
    """The differences that remain, and the names of the allowances that removed others."""
    if crashes := _crashes(seen):
        return crashes, []
    if not (faults := compare(wanted, seen)):
        return [], []
    results, allowed = Results(step, copy.deepcopy(wanted), copy.deepcopy(seen)), []
    for name, allow in ALLOWANCES.items():
        allow(results)
        if (remaining := compare(results.tofu, results.trueup)) != faults:
            faults = remaining
            allowed.append(name)
    return sorted(faults, key=lambda it: [not it.startswith(part) for part in _PARTS]), allowed
