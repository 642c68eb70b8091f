"""Find the provider processes of a running engine with `ps`, which Linux and macOS both have."""

import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass

from .engine import Failure


def _ps(*arguments: str) -> str:
    return subprocess.run(["ps", *arguments], capture_output=True, text=True).stdout.strip()


def has_ended(pid: int) -> bool:
    """A zombie counts as ended, because a container may have no init process to reap it."""
    return _ps("-o", "stat=", "-p", str(pid))[:1] in ("", "Z", "X")


def _start_time(pid: int) -> str:
    return _ps("-o", "lstart=", "-p", str(pid))


@dataclass(frozen=True)
class Process:
    pid: int
    started: str  # distinguishes it from a later process with the same id

    def is_running(self) -> bool:
        return not has_ended(self.pid) and _start_time(self.pid) == self.started

    def kill(self) -> None:
        if self.is_running():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def provider_of(engine: int) -> Process:
    """The one provider that is a child of the process with this id."""
    found = []
    for line in _ps("-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args=").splitlines():
        pid, parent, *_ = line.split()
        if int(parent) == engine and "terraform-provider-" in line:
            found.append(Process(int(pid), _start_time(int(pid))))
    if len(found) != 1:
        raise Failure(f"the engine has {len(found)} provider children, not one")
    return found[0]
