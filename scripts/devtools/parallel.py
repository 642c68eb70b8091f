"""Run several programs at a time, and show each one's output in one piece."""

import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from . import REPOSITORY
from .commands import Command, ScriptError


def run_together(commands: Mapping[str, Command], at_once: int) -> None:
    """Run every command, and then fail if any failed. Only a failed command's output is shown."""
    waiting, failed = list(commands), []
    running: dict[str, tuple[subprocess.Popen[bytes], Path, float]] = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        while waiting or running:
            while waiting and len(running) < at_once:
                name, log = waiting.pop(0), folder / f"{len(waiting)}.log"
                process = stack.enter_context(_start(commands[name], log))
                # SIGTERM lets the program stop its servers and remove its folders.
                stack.callback(process.terminate)
                running[name] = (process, log, time.monotonic())
            time.sleep(0.1)
            for name in [name for name, it in running.items() if it[0].poll() is not None]:
                process, log, started = running.pop(name)
                verdict = "passed"
                if process.returncode != 0:
                    failed.append(name)
                    verdict = f"FAILED:\n{log.read_text(errors='replace')}"
                print(f"-- {name} ({time.monotonic() - started:.0f} s) {verdict}", flush=True)
    if failed:
        raise ScriptError(", ".join(sorted(failed)))


def _start(command: Command, log: Path) -> "subprocess.Popen[bytes]":
    with log.open("wb") as output:
        return subprocess.Popen(
            command, cwd=REPOSITORY, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
