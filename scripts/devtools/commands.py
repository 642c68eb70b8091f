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
    """Exit with `main`'s code. SIGTERM and SIGHUP are treated as Ctrl-C, so that cleanups run."""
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


def run(
    command: Command, *, capture: bool = False, inherit: Sequence[int] = (), cwd: Path = REPOSITORY
) -> str:
    """Run a command that must succeed. With `capture`, return its standard output."""
    output = subprocess.PIPE if capture else None
    with subprocess.Popen(
        command,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=output,
        text=True,
        pass_fds=inherit,
    ) as process:
        try:
            text, _ = process.communicate()
        except KeyboardInterrupt:
            # SIGTERM lets a child that is itself a script stop its processes and clean up.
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


def require_component(component: str, subcommand: str) -> None:
    """Install the rustup component that provides a cargo subcommand, if that is missing."""
    require_cargo()
    probe = subprocess.run(["cargo", subcommand, "--version"], cwd=REPOSITORY, capture_output=True)
    if probe.returncode != 0:
        run(["rustup", "component", "add", component])


def build_trueup(*flags: str, builder: Command = ("cargo", "build")) -> Path:
    """Build the binary and return its path, which depends on cargo's settings."""
    require_cargo()
    build = [*builder, "--locked", "--package", "trueup", *flags]
    messages = run([*build, "--message-format=json-render-diagnostics"], capture=True)
    for message in map(json.loads, messages.splitlines()):
        if message.get("executable") and message["target"]["name"] == "trueup":
            return Path(message["executable"])
    raise ScriptError("cargo built no binary named trueup")
