"""Time workloads with trueup and OpenTofu in turn, and judge the ratios."""

import os
import platform
import re
import shutil
import statistics
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from harness import Lab
from strict_aws import StrictAws

from . import pins
from .commands import note, run
from .workloads import Workload


@dataclass
class Series:
    """The runs of one engine, with one kind of cache."""

    label: str
    lab: Lab
    target: float | None = None  # the reference has none
    cold: bool = False
    seconds: list[float] = field(default_factory=list)
    cloud_calls: int = 0

    def measure(self, command: list[str]) -> float:
        with tempfile.TemporaryDirectory() as empty:
            lab = self.lab.with_cache(Path(empty)) if self.cold else self.lab
            lab.aws.trail.clear()
            started = time.perf_counter()
            lab.succeed(*command)
            elapsed = time.perf_counter() - started
        self.cloud_calls = len(lab.aws.trail)
        return elapsed

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def compare(engine: Path, tofu: Path, workloads: list[Workload], runs: int, scratch: Path) -> bool:
    """Print the figures, and say whether every target was met."""
    print(f"Engine:    {_version(engine)}")
    print(f"Reference: {_version(tofu)}")
    print(f"Cloud:     moto {version('moto')}, AWS provider {pins.CONDA['terraform-provider-aws']}")
    print(f"Machine:   {_machine()}", flush=True)
    met = True
    for workload in workloads:
        print(f"\n{workload.folder.name}: {workload.description}", flush=True)
        with StrictAws() as aws:
            series = _prepare(workload, engine, tofu, aws, scratch / workload.folder.name)
            _sample(series, workload.command, runs)
        met &= report(series)
    return met


def _prepare(
    workload: Workload, engine: Path, tofu: Path, aws: StrictAws, root: Path
) -> list[Series]:
    """Apply once with OpenTofu, and give each engine a folder of its own with that state."""
    note("  applying with OpenTofu")
    theirs = Lab.create(workload.folder, root / "reference", tofu, aws)
    ours = Lab.create(workload.folder, root / "engine", engine, aws)
    with theirs.setup():
        theirs.succeed("init")
        theirs.apply()
    shutil.copy(theirs.path("terraform.tfstate"), ours.path("terraform.tfstate"))
    ours.succeed("init")
    return [
        Series("tofu", theirs),
        Series(f"{engine.name}, warm", ours, workload.warm_speedup),
        Series(f"{engine.name}, cold", ours, workload.cold_speedup, cold=True),
    ]


def _sample(series: list[Series], command: list[str], runs: int) -> None:
    for each in series:
        if not each.cold:
            each.measure(command)  # untimed: fills the caches, the emulator's among them
    for turn in range(runs):
        note(f"  round {turn + 1} of {runs}")
        # Rotate, so that a machine which drifts faster or slower favours nobody.
        first = turn % len(series)
        for each in series[first:] + series[:first]:
            each.seconds.append(each.measure(command))


def report(series: list[Series]) -> bool:
    """Print a table whose first row is the reference, and say whether the others met targets."""
    width = max(len(each.label) for each in series)
    print(f"  {'':{width}}  {'median':>8}  {'min':>8}  {'max':>8}  cloud calls  speed-up")
    met = True
    for each in series:
        figures = each.median, min(each.seconds), max(each.seconds)
        times = "  ".join(f"{seconds:6.2f} s" for seconds in figures)
        row = f"  {each.label:{width}}  {times}  {each.cloud_calls:11}"
        if each.target is not None:
            speedup = series[0].median / each.median
            reached = speedup >= each.target
            row += f"  {speedup:7.2f}x  target {each.target:g}x: {'met' if reached else 'MISSED'}"
            met &= reached
        print(row, flush=True)
    return met


def _version(binary: Path) -> str:
    return ", ".join(filter(None, run([binary, "version"], capture=True).splitlines()))


def _machine() -> str:
    processor = platform.machine()
    with suppress(OSError):
        if model := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            processor = model[1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()} {platform.release()}, load {os.getloadavg()[0]:.1f}"
    )
