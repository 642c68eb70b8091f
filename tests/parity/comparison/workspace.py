"""Run a case's steps in one folder, and record what each of them did."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from devtools.commands import ScriptError

from . import cluster, tftest
from .cases import Step
from .normalise import Names, without_racing_lines
from .order import Operations

Observation = dict[str, Any]

_TIMEOUT = 120
_PLAN = "saved.plan"
_TRACE = "trace"
_OWN_KEY = "trueup"  # where trueup adds to a plan or a state
_NEEDS_INIT = re.compile(
    r'module "\w+"|"module":|source"? *[=:] *"[^"]*"|backend "\w+"|provider "\w+"'
    r'|data "external"'
    r'|\b(?:kubernetes|local|null|random|time|tls)_(?=\w+"|\w+\.)'
)
_PROGRESS = re.compile(
    r"^\S.*?: (?:Creating|Modifying|Destroying|(?:Creation|Modifications|Destruction) complete)",
    re.MULTILINE,
)
_TOTALS = re.compile(r"^(?:Plan: |(?:Apply|Destroy) complete!|No changes\.).*", re.MULTILINE)
_PRINTS_DATA = ("console", "output", "providers", "state list", "workspace show")


@dataclass
class Workspace:
    """A folder in which the steps of one case run, one after another."""

    folder: Path
    names: Names = field(default_factory=Names)
    installed: frozenset[str] = frozenset()
    port: int = 0  # the fake cluster keeps its port between steps, because a state may hold it

    def fork(self, folder: Path) -> "Workspace":
        shutil.copytree(self.folder, folder, symlinks=True)
        return Workspace(folder, Names(dict(self.names.seen)), self.installed, self.port)

    def run(self, engine: Path, step: Step) -> Observation:
        self._prepare(step)
        needed, before = self._needs(), self._states()
        # Go programs start faster without garbage collection.
        environment = {**os.environ, "GOGC": "off", **step.environment}
        with ExitStack() as stack:
            if "kubernetes_" in needed | self.installed:
                self.port = stack.enter_context(cluster.serve(self.folder, self.port))
                address = f"http://127.0.0.1:{self.port}"
                environment |= {"KUBE_HOST": address, "TF_VAR_host": address}
            commands = Commands(engine, self.folder, environment)
            is_ready = needed <= self.installed or step.arguments[0] == "init"
            if is_ready or self.install(commands, needed | self.installed):
                commands.perform(step)
        self.installed |= needed
        seen = commands.seen | self._effects(before)
        # The state is normalised first. Its order is fixed, so random ids get the same numbers.
        self.names.normalise(seen["states"])
        if not step.ordered:
            seen["progress"] = self.names.in_order(without_racing_lines(seen["progress"]))
            seen["log"] = self.names.in_order(seen["log"])
        return dict(self.names.normalise(seen))

    def install(self, commands: "Commands", needed: frozenset[str]) -> bool:
        """Install the modules and providers, and say whether that succeeded."""
        return commands.run("init")

    def write(self, files: dict[str, str]) -> None:
        self.folder.mkdir(exist_ok=True)
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text, "utf-8")

    def _prepare(self, step: Step) -> None:
        self.write(step.files)
        for line in step.shell:
            if subprocess.run(["sh", "-ec", line], cwd=self.folder).returncode != 0:
                raise ScriptError(f"`{line.strip()}` failed")

    def files(self, *patterns: str) -> dict[str, str]:
        found = (file for pattern in patterns for file in self.folder.glob(pattern))
        named = {str(file.relative_to(self.folder)): file for file in found if file.is_file()}
        return {name: f.read_text(errors="replace") for name, f in named.items() if name[0] != "."}

    def _needs(self) -> frozenset[str]:
        sources = self.files("**/*.tf", "**/*.tf.json", "**/*.tofu", "**/*test.hcl")
        return frozenset(_NEEDS_INIT.findall("\n".join(sources.values())))

    def _states(self) -> dict[str, Any]:
        states = {
            name: json.loads(text) for name, text in self.files("**/*.tfstate").items() if text
        }
        for state in states.values():
            state.pop(_OWN_KEY, None)
        return states

    def _effects(self, before: dict[str, Any]) -> Observation:
        states = self._states()
        # trueup saves more often, so only the direction of the serial is comparable.
        for name, state in states.items():
            earlier = before.get(name, {})
            moved = state.pop("serial") - earlier.get("serial", 0)
            changed = any(
                state.get(k) != earlier.get(k, state.get(k)) for k in ("resources", "outputs")
            )
            state["serial is sound"] = moved > 0 if changed else moved >= 0
        log = self.files("log").get("log", "").splitlines()
        (self.folder / "log").unlink(missing_ok=True)
        return {"states": states, "log": log, "files": self.files("*.txt", "cluster/*")}


@dataclass
class Commands:
    """The commands of one step."""

    engine: Path
    folder: Path
    environment: dict[str, str]
    seen: Observation = field(
        default_factory=lambda: {"errors": [], "warnings": [], "progress": [], "totals": []}
    )
    stdout: str = ""

    def perform(self, step: Step) -> None:
        command, *flags = step.arguments
        if command == "plan" or (command == "apply" and _makes_plan(flags)):
            split = flags.index("--") if "--" in flags else len(flags)
            if self._plan(flags[:split], step.stdin) and command == "apply":
                apply = self._apply_with_graph if step.graphed else self.run
                apply("apply", *flags[split + 1 :], _PLAN)
            return
        succeeded = self.run(*step.arguments, stdin=step.stdin)
        if command == "test":
            is_stream = "-json" in flags
            read = tftest.of_stream if is_stream else tftest.of_text
            self.seen["json" if is_stream else "stdout"] = read(self.stdout)
        elif "-json" in flags:
            self.seen["json"] = self._json()
        elif succeeded and " ".join(step.arguments).startswith(_PRINTS_DATA):
            self.seen["stdout"] = self.stdout.splitlines()

    def run(self, *arguments: str, stdin: str = "") -> bool:
        try:
            done = subprocess.run(
                [self.engine, *arguments],
                cwd=self.folder,
                env=self.environment,
                input=stdin,
                capture_output=True,
                text=True,
                timeout=_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise ScriptError(f"{arguments[0]} did not end within {_TIMEOUT} s") from None
        self.stdout = done.stdout.replace(str(self.folder), "<folder>")
        text = _plain(done.stdout + done.stderr)
        with self.folder.with_suffix(".log").open("a") as transcript:
            transcript.write(f"$ {self.engine.name} {' '.join(arguments)}\n{text}\n")
        self._record(arguments[0], done.returncode, text)
        return done.returncode == 0

    def _record(self, command: str, code: int, text: str) -> None:
        self.seen.setdefault("exit codes", {})[command] = code
        for name, label in (("errors", "Error"), ("warnings", "Warning")):
            summaries = re.findall(rf"^{label}: (.*\S)", text, re.MULTILINE)
            self.seen[name] = sorted({*self.seen[name], *summaries})
        self.seen["progress"] += _PROGRESS.findall(text)
        self.seen["totals"] += _TOTALS.findall(text)

    def _plan(self, flags: list[str], stdin: str) -> bool:
        (self.folder / _PLAN).unlink(missing_ok=True)
        succeeded = self.run("plan", f"-out={_PLAN}", *flags, stdin=stdin)
        if self.seen["exit codes"]["plan"] != 1:
            self.run("show", "-json", _PLAN)
            self.seen["plan"] = self._json()
        return succeeded

    def _apply_with_graph(self, *arguments: str) -> bool:
        """Apply the saved plan, and record the order in the engine's graph and in the run."""
        operations, trace = Operations.of_plan(self.seen["plan"]), self.folder / _TRACE
        if zipfile.is_zipfile(self.folder / _PLAN):  # OpenTofu made this plan
            self.environment |= {"TF_LOG_CORE": "trace", "TF_LOG_PATH": str(trace)}
            succeeded = self.run(*arguments)
            self.seen["order"] = operations.in_trace(trace.read_text(), _plain(self.stdout))
            trace.unlink()
        else:
            draw = [str(self.engine), "graph", f"-plan={_PLAN}"]
            dot = subprocess.run(
                draw, cwd=self.folder, env=self.environment, capture_output=True, timeout=_TIMEOUT
            )
            succeeded = self.run(*arguments)
            self.seen["order"] = operations.in_drawing(dot.stdout.decode(), _plain(self.stdout))
        return succeeded

    def _json(self) -> Any:
        try:
            document = json.loads(self.stdout)
        except ValueError:
            return {"not JSON": self.stdout}
        return {name: value for name, value in document.items() if name != _OWN_KEY}


def _plain(text: str) -> str:
    return re.sub(r"(?m)^│ ?", "", re.sub(r"\x1b\[[\d;]*m", "", text))


def _makes_plan(flags: list[str]) -> bool:
    return "-auto-approve" not in flags and not any(flag.endswith(".plan") for flag in flags)
