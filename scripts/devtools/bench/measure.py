"""Run an engine once, and measure its time, CPU and memory. This needs Linux's /proc."""

import os
import re
import select
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from harness import kill_group

from ..commands import ScriptError

_TIMEOUT_SECONDS = 900
_MEMORY_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Cost:
    seconds: float
    own_cpu: float
    provider_cpu: float
    megabytes: float  # the engine's own peak

    @property
    def cpu(self) -> float:
        return self.own_cpu + self.provider_cpu


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*(statistics.median(getattr(it, f.name) for it in costs) for f in fields(Cost)))


def measure(engine: Path, args: Sequence[str], root: Path, settings: Mapping[str, str]) -> Cost:
    """Measure one command, which must succeed."""
    command = [str(engine), args[0], "-no-color", *args[1:]]
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=root,
            env={**os.environ, **settings},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            megabytes = _peak_until_exit(process.pid, started + _TIMEOUT_SECONDS)
            cost = Cost(time.perf_counter() - started, *_cpu(process.pid), megabytes)
        finally:
            kill_group(process)
        if process.wait() != 0:
            log.seek(0)
            output = log.read().decode(errors="replace")[-2000:]
            raise ScriptError(f"{' '.join(command)} exited with {process.returncode}:\n{output}")
    return cost


def _peak_until_exit(pid: int, deadline: float) -> float:
    """Poll for the peak memory, because the figure that `wait` returns includes the children."""
    peak, ending = 0.0, os.pidfd_open(pid)
    try:
        while not select.select([ending], [], [], _MEMORY_POLL_SECONDS)[0]:
            if time.perf_counter() > deadline:
                raise ScriptError(f"a run took over {_TIMEOUT_SECONDS} s")
            if found := re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
                peak = int(found[1]) * 1024 / 1e6
    finally:
        os.close(ending)
    return peak


def _cpu(pid: int) -> tuple[float, float]:
    """The CPU seconds of a process that has exited but is not yet reaped, and of its children."""
    status = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system, their_user, their_system = (int(it) for it in status[11:15])
    tick = os.sysconf("SC_CLK_TCK")
    return (user + system) / tick, (their_user + their_system) / tick
