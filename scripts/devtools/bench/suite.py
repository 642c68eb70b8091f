"""Run the chosen workloads, and print the results with the versions and the machine."""

import os
import platform
import re
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

from .. import pins
from ..commands import run
from . import runner_multi
from .compare import compare
from .growth import grow
from .workloads import COMPARISONS, GROWTH


def run_all(
    names: list[str], engine: Path, peers: list[Path], runs: int, repos: Path | None
) -> bool:
    """Print the figures, and say whether every target was met."""
    print(f"Engines:  {'; '.join(map(_version, [engine, *peers]))}")
    print(f"Cloud:    moto {version('moto')}, AWS provider {pins.CONDA['terraform-provider-aws']}")
    print(f"Machine:  {_machine()}")
    comparisons = {it.name: it for it in COMPARISONS}
    missed, left_out = [], []
    for name in names:
        workload = comparisons.get(name)
        print(f"\n{name}: {workload.description if workload else 'ten times the size'}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            if not workload:
                verdicts = grow(GROWTH[name], engine, runs, Path(scratch))
            elif source := workload.source or (repos and partial(runner_multi.export, repos)):
                verdicts = compare(workload, source, engine, peers, runs, Path(scratch))
            else:
                left_out.append(name)
                continue
        print(*(f"  {verdict}" for verdict in verdicts), sep="\n", flush=True)
        missed += [f"{name}, {verdict}" for verdict in verdicts if not verdict.met]
    if left_out:
        print(f"\nNot run, because --repos was not given: {', '.join(left_out)}")
    print("", *missed or ["Every target that was measured is met."], sep="\n")
    return not missed


def _version(binary: Path) -> str:
    return run([binary, "version"], capture=True).splitlines()[0]


def _machine() -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()} {platform.release()}, load {os.getloadavg()[0]:.1f}"
    )
