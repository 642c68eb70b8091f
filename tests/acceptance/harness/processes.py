"""The provider processes of a running engine, as Linux's /proc shows them."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .engine import Failure


class _Status(NamedTuple):
    state: str
    parent: int
    started: str


def _status(pid: int) -> _Status | None:
    try:
        # The second field is the program's name in parentheses, which may hold anything.
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return None
    return _Status(fields[0], int(fields[1]), fields[19])


@dataclass(frozen=True)
class Process:
    pid: int
    started: str  # tells it from a later process that is given the same id

    def is_running(self) -> bool:
        """False for a zombie too: a container may have no init process to reap an orphan."""
        status = _status(self.pid)
        return status is not None and status.started == self.started and status.state not in "ZX"

    def kill(self) -> None:
        if self.is_running():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def provider_of(engine: int) -> Process:
    """The one provider that is a child of the process with this id."""
    found = []
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if (status := _status(pid)) and status.parent == engine:
            with suppress(OSError):
                if b"terraform-provider-" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    found.append(Process(pid, status.started))
    if len(found) != 1:
        raise Failure(f"the engine has {len(found)} provider children, not one")
    return found[0]
