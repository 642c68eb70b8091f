"""Report where a step differs from OpenTofu's.

Each case runs four times: with OpenTofu, with trueup, and with the two alternating in either order.
"""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle, zip_longest
from pathlib import Path
from typing import Any

from devtools.commands import ScriptError

from . import order
from .cases import Case, Step
from .deliberate import without_deliberate_differences
from .workspace import Observation, Workspace

_ABSENT = "<absent>"
_SHOWN = 12


@dataclass(frozen=True)
class Runner:
    tofu: Path
    engine: Path
    folder: Path

    def run_all(self, cases: Sequence[Case]) -> bool:
        """Print a verdict for each, and say whether all agree."""
        failed = 0
        pool = ThreadPoolExecutor(usable_cores() + 1)
        try:
            for case, faults in zip(cases, pool.map(self.judge, cases), strict=True):
                verdict = f"{'FAIL' if faults else 'PASS'} {case.name}"
                print(verdict, *faults[:_SHOWN], sep="\n    ", flush=True)
                failed += bool(faults)
        finally:
            pool.shutdown(cancel_futures=True)
        steps = sum(len(case.steps) for case in cases)
        print(f"{len(cases) - failed} passed, {failed} failed, of {steps} steps in all")
        return bool(cases) and not failed

    def judge(self, case: Case) -> list[str]:
        """The differences in the first step that has any."""
        self.folder.mkdir(parents=True, exist_ok=True)
        root = Path(tempfile.mkdtemp(prefix=case.name.replace("/", "-") + "-", dir=self.folder))
        try:
            return next(filter(None, self._compare_steps(case, root)), [])
        except (ScriptError, ValueError) as error:
            return [str(error)]

    def _compare_steps(self, case: Case, root: Path) -> Iterator[list[str]]:
        first, *rest = case.steps
        # A run that alternates engines starts as a copy of the other after the first step.
        reference = Workspace(root / "tofu")
        expected = [reference.run(self.tofu, first)]
        tofu_first = reference.fork(root / "tofu-first")
        expected += [reference.run(self.tofu, step) for step in rest]
        yield from map(unexpected, case.steps, expected)

        alone = Workspace(root / "trueup")
        yield _faults(alone, self.engine, first, expected[0])
        trueup_first = alone.fork(root / "trueup-first")
        for workspace, engines in (
            (alone, [self.engine]),
            (tofu_first, [self.engine, self.tofu]),
            (trueup_first, [self.tofu, self.engine]),
        ):
            for engine, step, wanted in zip(cycle(engines), rest, expected[1:]):
                yield _faults(workspace, engine, step, wanted)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def unexpected(step: Step, seen: Observation) -> list[str]:
    """Report a step that OpenTofu does not end as the case expects, since that proves nothing."""
    errors = seen["errors"] + [d["summary"] for d in seen.get("json", {}).get("diagnostics", [])]
    failed = 1 in seen["exit codes"].values()
    if failed == bool(step.error) and (not step.error or any(step.error in e for e in errors)):
        return []
    return [
        f"the case is wrong at `{step.line}`: OpenTofu {'failed' if failed else 'passed'}",
        *errors,
    ]


def _faults(workspace: Workspace, engine: Path, step: Step, wanted: Observation) -> list[str]:
    found = compare(wanted, workspace.run(engine, step))
    return found and [f"in the run {workspace.folder.name}, {engine.name} {step.line}", *found]


def compare(wanted: Observation, seen: Observation) -> list[str]:
    """How a step differs from OpenTofu's. Each line starts with the part that differs."""
    wanted, seen = map(without_deliberate_differences, (wanted, seen))
    orders = wanted.pop("order", None), seen.pop("order", None)
    return [*(order.violations(*orders) if all(orders) else ()), *differences(wanted, seen)]


def differences(wanted: Any, found: Any, path: str = "") -> Iterator[str]:
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key in wanted | found:
            pair = wanted.get(key, _ABSENT), found.get(key, _ABSENT)
            yield from differences(*pair, f"{path}.{key}" if path else key)
    elif all(isinstance(v, list) and v and isinstance(v[0], dict) for v in (wanted, found)):
        for index, pair in enumerate(zip_longest(wanted, found, fillvalue=_ABSENT)):
            yield from differences(*pair, f"{path}[{index}]")
    # Values are compared as JSON text, because Python treats 1, 1.0 and true as equal.
    elif (left := json.dumps(wanted)) != (right := json.dumps(found)):
        yield f"{path}: expected {left[:400]}, found {right[:400]}"
