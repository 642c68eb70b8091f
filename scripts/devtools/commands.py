"""Run programs, and end a script with one clear line when something fails."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from . import REPOSITORY

Command = Sequence[str | Path]

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class ScriptError(Exception):
    """A failure that the user can act on, shown without a traceback."""


def run_script(main: Callable[[], int]) -> NoReturn:
    """Exit with `main`'s code. A request to terminate unwinds as Ctrl-C does, so cleanups run."""
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt_once)
    try:
        sys.exit(main())
    except (ScriptError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        sys.exit(130)


def _interrupt_once(_number: int, _frame: object) -> NoReturn:
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # a second signal would cut the cleanup short
    raise KeyboardInterrupt


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(command: Command, *, capture: bool = False, inherit: Sequence[int] = ()) -> str:
    """Run a command that must succeed, in the repository; with `capture`, return its output."""
    output = subprocess.PIPE if capture else None
    with subprocess.Popen(
        command,
        cwd=REPOSITORY,
        stdin=subprocess.DEVNULL,
        stdout=output,
        text=True,
        pass_fds=inherit,
    ) as process:
        try:
            text, _ = process.communicate()
        except KeyboardInterrupt:
            # Not a kill: the child may be a script with processes and folders of its own.
            process.terminate()
            process.wait()
            raise
    if process.returncode != 0:
        words = shlex.join([Path(command[0]).name, *map(str, command[1:])])
        shown = textwrap.shorten(words, 100, placeholder=" ...", break_on_hyphens=False)
        raise ScriptError(f"`{shown}` exited with {process.returncode}")
    return text or ""


def require_cargo() -> None:
    if not shutil.which("cargo"):
        raise ScriptError("cargo is not on PATH. Install Rust first: https://rustup.rs")


def build_trueup(*flags: str) -> Path:
    """Build the binary, and return it from wherever cargo is set to put it."""
    require_cargo()
    build = ["cargo", "build", "--locked", "--package", "trueup", *flags]
    messages = run([*build, "--message-format=json-render-diagnostics"], capture=True)
    for message in map(json.loads, messages.splitlines()):
        if message.get("executable") and message["target"]["name"] == "trueup":
            return Path(message["executable"])
    raise ScriptError("cargo built no binary named trueup")
