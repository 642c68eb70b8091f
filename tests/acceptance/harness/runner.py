"""Run scenarios, each in a new folder and an empty cloud."""

import dataclasses
import json
import multiprocessing
import runpy
import shutil
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from devtools import pins
from strict_aws import StrictAws

from .engine import Failure
from .lab import Lab

_LOG_TAIL = 30


@dataclasses.dataclass(frozen=True)
class Runner:
    engine: Path
    control: bool
    timeout: float
    propagation: float
    keep: Path | None

    def run_all(self, scenarios: list[Path], jobs: int) -> bool:
        """Print a verdict for each, and say whether some passed and none failed."""
        if self.keep:
            self.keep.mkdir(parents=True, exist_ok=True)
        # Each scenario needs its own process, because moto's state is global. On macOS, system
        # libraries can crash in a forked child.
        start = "spawn" if pins.IS_MACOS else "fork"
        with ProcessPoolExecutor(jobs, multiprocessing.get_context(start)) as pool:
            verdicts = Counter(pool.map(self._run_and_report, scenarios))
        print(f"{verdicts['PASS']} passed, {verdicts['FAIL']} failed")
        return verdicts["PASS"] > 0 and verdicts["FAIL"] == 0

    def _run_and_report(self, scenario: Path) -> str:
        root = Path(tempfile.mkdtemp(prefix=f"{scenario.name}-", dir=self.keep)).resolve()
        started = time.monotonic()
        try:
            module = runpy.run_path(str(scenario / "check.py"))
            if self.control and module.get("NO_CONTROL"):
                verdict, reason = "NONE", f"no control: {module['NO_CONTROL']}"
            else:
                verdict, reason = "PASS", self._run(module["check"], scenario, root)
        except Failure as failure:
            verdict, reason = "FAIL", str(failure)
        except Exception as error:  # a broken check must not hide the other results
            verdict, reason = "FAIL", f"check raised {error!r}"
        elapsed = time.monotonic() - started
        report = f"{verdict} {scenario.name} ({elapsed:.0f} s): {reason}\n"
        if verdict == "FAIL" and (log := root / "engine.log").exists():
            tail = "\n".join(log.read_text().splitlines()[-_LOG_TAIL:])
            report += textwrap.indent(tail, "    | ", lambda _: True) + "\n"
        print(report, end="", flush=True)
        if not self.keep:
            shutil.rmtree(root)
        return verdict

    def _run(self, check: Callable[[Lab], str], scenario: Path, root: Path) -> str:
        """Return the reason the scenario passed, or raise."""
        with StrictAws(self.propagation) as aws:
            lab = Lab.create(scenario, root, self.engine, aws, self.control, self.timeout)
            try:
                lab.succeed("init")
                return check(lab)
            finally:
                calls = (json.dumps(dataclasses.asdict(call)) + "\n" for call in list(aws.trail))
                (root / "trail.jsonl").write_text("".join(calls))
