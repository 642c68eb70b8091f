"""A configuration whose applies are killed, and the objects that it manages.

The objects are files with random names outside the working folder, so one that the state forgets
stays on disk and is noticed. Each apply creates, updates, replaces and destroys some.
"""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..commands import ScriptError
from .places import Place

MAIN = """
variable "size" { type = number }
variable "generation" { type = number }

resource "terraform_data" "name" {
  count            = var.size
  triggers_replace = floor((var.generation + count.index) / 2)
}

resource "local_file" "object" {
  count    = var.size
  filename = "../objects/${terraform_data.name[count.index].id}"
  content  = terraform_data.name[count.index].id
}

resource "terraform_data" "reader" {
  count = var.size
  input = local_file.object[count.index].id
}
"""
APPLY = ("apply", "-auto-approve", "-parallelism=4")
# The emulators take more time for each result than trueup does, so their stacks are smaller.
_LOCAL_SIZES, _REMOTE_SIZES = range(8, 25), range(2, 8)
_TIMEOUT_SECONDS = 120
_EXIT_TIMEOUT_SECONDS = 10
# The share of kills that come before an apply's first change, and the share after its last.
_AT_EACH_END = 0.1
_PLANNED = re.compile(r"Plan: (\d+) to add, (\d+) to change, (\d+) to destroy")
_PROGRESS = re.compile(r"\S+: (Creat|Modif|Destr)")


@dataclass
class Stack:
    engine: Path
    root: Path
    place: Place
    rng: random.Random
    generation: int = 0
    size: int = 0
    # How long the last apply took to reach its first change.
    startup_seconds: float = 0.2

    @property
    def folder(self) -> Path:
        return self.root / "work"

    def clone(self) -> None:
        """Delete the working folder, and initialise a new one that has only the configuration."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        (self.folder / "main.tf").write_text(MAIN + self.place.block())
        self.run("init")

    def attempt(self, *words: str, program: Path | None = None) -> tuple[int, str]:
        done = subprocess.run(
            [program or self.engine, *words],
            cwd=self.folder,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
        return done.returncode, done.stdout

    def run(self, *words: str, program: Path | None = None) -> str:
        code, output = self.attempt(*words, program=program)
        if code:
            name = (program or self.engine).name
            raise ScriptError(f"{name} {words[0]} exited with {code}:\n{output}")
        return output

    def plan_after_kill(self) -> str:
        """Plan, and force the lock if the killed run has left one."""
        code, output = self.attempt("plan")
        if not code:
            return output
        if lock := re.search(r"trueup\s+force-unlock\s+([\w-]+)", output):
            # Postgres may have freed the lock by itself in the meantime.
            self.attempt("force-unlock", "-force", lock[1])
        return self.run("plan")

    def killed_apply(self) -> str | None:
        """Start an apply and kill it. Return its output, or None if it finished before the kill."""
        self.generation += 1
        self.size = self.rng.choice(_REMOTE_SIZES if self.place.read else _LOCAL_SIZES)
        with subprocess.Popen(
            [self.engine, *APPLY],
            cwd=self.folder,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as apply:
            assert apply.stdout
            try:
                seen = self._await_moment(iter(apply.stdout.readline, ""))
            finally:
                apply.kill()
            output = "".join(seen) + apply.stdout.read()
        if apply.returncode not in (0, -signal.SIGKILL):
            raise ScriptError(f"apply exited with {apply.returncode}:\n{output}")
        self._wait_for_children_to_exit()
        return output if apply.returncode else None

    def _await_moment(self, lines: Iterator[str]) -> list[str]:
        """Counting lines spreads the kills over the whole run, however fast the machine is."""
        share, started = self.rng.uniform(-_AT_EACH_END, 1 + _AT_EACH_END), time.monotonic()
        seen: list[str] = []
        if share < 0:
            time.sleep(self.rng.uniform(0, self.startup_seconds))
            return seen
        steps = done = 0
        for line in lines:
            seen.append(line)
            if planned := _PLANNED.match(line):
                steps = 2 * sum(map(int, planned.groups()))
                self.startup_seconds, started = time.monotonic() - started, time.monotonic()
            done += bool(_PROGRESS.match(line))
            if steps and done >= min(share, 1) * steps:
                break
        # Saving the state and removing the journal take as long as several changes.
        step_seconds = (time.monotonic() - started) / max(done, 1)
        time.sleep(self.rng.uniform(0, step_seconds * (12 if share > 1 else 3)))
        return seen

    def _environment(self) -> dict[str, str]:
        values = {"size": self.size, "generation": self.generation}
        variables = {f"TF_VAR_{name}": str(it) for name, it in values.items()}
        return {**os.environ, **self.place.environment, **variables}

    def _survivors(self) -> Iterator[str]:
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cwd").readlink() == self.folder:
                    yield (process / "comm").read_text().strip()

    def _wait_for_children_to_exit(self) -> None:
        deadline = time.monotonic() + _EXIT_TIMEOUT_SECONDS
        while alive := list(self._survivors()):
            if time.monotonic() > deadline:
                raise ScriptError(f"these outlived trueup: {', '.join(alive)}")
            time.sleep(0.01)

    def snapshot(self) -> bytes:
        """What an engine that reads no journal would find."""
        file = self.folder / "terraform.tfstate"
        if self.place.read:
            return self.place.read()
        return file.read_bytes() if file.exists() else b""

    def objects(self) -> set[str]:
        return {f"../objects/{file.name}" for file in self.root.glob("objects/*")}
