"""Run the engine under test as a user would, against the loopback cloud.

It inherits this process's environment, so callers work inside `devtools.isolation.isolated`.
"""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devtools.commands import ScriptError

# Is called with each line of output as it is printed, and with the engine's process.
Watcher = Callable[[str, "subprocess.Popen[str]"], None]


class Failure(ScriptError):
    """The engine did not do what the scenario requires."""


@dataclass(frozen=True)
class Result:
    code: int
    output: str

    @property
    def error(self) -> str:
        """The first error on one line, or else the end of the output."""
        text = " ".join(self.output.split())
        return found[0] if (found := re.search(r"Error.{0,200}", text)) else text[-200:]


@dataclass(frozen=True)
class Engine:
    binary: str
    directory: Path
    endpoint: str
    timeout: float
    log: Path
    cache: Path | None = None  # replaces the cache that the whole run shares

    def run(self, *args: str, watch: Watcher | None = None) -> Result:
        lines = [f"$ {' '.join(args)}\n"]
        expired = threading.Event()
        with subprocess.Popen(
            [self.binary, *args],
            cwd=self.directory,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:

            def expire() -> None:
                expired.set()
                kill_group(process)

            timer = threading.Timer(self.timeout, expire)
            timer.start()
            try:
                for line in process.stdout or ():
                    lines.append(line)
                    if watch:
                        watch(line, process)
                process.wait()
            finally:
                timer.cancel()
                kill_group(process)  # leave no provider behind
                with self.log.open("a") as log:
                    log.writelines(lines)
        if expired.is_set():
            raise Failure(f"{args[0]} timed out after {self.timeout:g} s")
        return Result(process.returncode, "".join(lines[1:]))

    def _environment(self) -> dict[str, str]:
        cache = {"TRUEUP_CACHE_DIR": str(self.cache)} if self.cache else {}
        return {**os.environ, **cache, "AWS_ENDPOINT_URL": self.endpoint}


def kill_group(process: "subprocess.Popen[Any]") -> None:
    # macOS reports a permission error for a group that holds only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
