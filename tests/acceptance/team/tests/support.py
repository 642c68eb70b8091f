"""Checkouts of one configuration, each run by trueup or by OpenTofu."""

import json
import os
import signal
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.engine import kill_group
from harness.lab import eventually

TOFU = "tofu"
TRUEUP = os.environ["TRUEUP_ENGINE"]
APPLY = ("apply", "-auto-approve")
TIMEOUT = 180

# This configuration needs no provider. With `gate`, an apply pauses until the file `open` exists.
SIMPLE = """
variable "word" { default = "one" }
variable "gate" { default = false }
resource "terraform_data" "a" { input = var.word }
resource "terraform_data" "gate" {
  count = var.gate ? 1 : 0
  input = terraform_data.a.id
  provisioner "local-exec" { command = "touch reached; until [ -e open ]; do sleep 0.05; done" }
}
output "word" { value = terraform_data.a.output }
"""


@dataclass
class Running:
    process: "subprocess.Popen[str]"
    log: Path

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait(self, code: int = 0) -> str:
        """Wait for the process to exit with `code`, and return the output of both streams."""
        ended = self.process.wait(TIMEOUT)
        assert ended == code, f"{self.process.args} exited {ended}, not {code}:\n{self.output}"
        return self.output

    def interrupt(self) -> None:
        self.process.send_signal(signal.SIGINT)

    def kill(self) -> None:
        if self.process.poll() is None:
            kill_group(self.process)
            self.process.wait()


@dataclass(frozen=True)
class Checkout:
    test: unittest.TestCase
    engine: str
    folder: Path
    environment: dict[str, str] = field(default_factory=dict)

    def by(self, engine: str) -> "Checkout":
        """The same folder, to be run with another engine."""
        return replace(self, engine=engine)

    def setting(self, **variables: str) -> "Checkout":
        return replace(self, environment=self.environment | variables)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def start(self, *args: str, typed: str = "") -> Running:
        log = self.test.enterContext(tempfile.NamedTemporaryFile())  # noqa: SIM115
        with tempfile.TemporaryFile("w+") as keyboard:
            keyboard.write(typed)
            keyboard.seek(0)
            process = subprocess.Popen(
                [self.engine, *args],
                cwd=self.folder,
                env={**os.environ, "TF_CLI_ARGS": "-no-color", **self.environment},
                stdin=keyboard,
                stdout=log,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        running = Running(process, Path(log.name))
        self.test.addCleanup(running.kill)
        return running

    def ok(self, *args: str, typed: str = "") -> str:
        return self.start(*args, typed=typed).wait()

    def fails(self, *args: str, saying: tuple[str, ...] = (), typed: str = "") -> str:
        """Run a command that must fail. Return its output on one line, since errors are wrapped."""
        text = " ".join(self.start(*args, typed=typed).wait(1).replace("│", " ").split())
        for words in saying:
            self.test.assertIn(words, text)
        return text

    def json(self, *args: str) -> Any:
        text = self.ok(*args)
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0]

    def word(self) -> str:
        return self.json("output", "-json")["word"]["value"]

    def expect_no_changes(self, *args: str) -> None:
        self.ok("plan", "-detailed-exitcode", *args)

    def await_file(self, name: str, running: Running) -> None:
        path = self.folder / name
        eventually(lambda: path.exists() or running.process.poll() is not None, TIMEOUT)
        self.test.assertTrue(path.exists(), running.output)

    @contextmanager
    def held_at_gate(self, *args: str, code: int | None = 0) -> Iterator[Running]:
        """An apply of SIMPLE that holds the lock throughout the block, then ends with `code`."""
        for name in ("reached", "open"):
            (self.folder / name).unlink(missing_ok=True)
        running = self.start(*APPLY, "-var=gate=true", *args)
        try:
            self.await_file("reached", running)
            yield running
        finally:
            (self.folder / "open").touch()
        if code is not None:
            running.wait(code)


class Team(unittest.TestCase):
    def checkout(self, engine: str, *parts: str, init: bool = True) -> Checkout:
        """A new folder whose main.tf is made of the parts."""
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        checkout = Checkout(self, engine, root / "mön projekt")
        checkout.write("main.tf", "".join(parts))
        if init:
            checkout.ok("init")
        return checkout
