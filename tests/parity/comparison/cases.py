"""Read the case files, whose format README.md describes."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from devtools.commands import ScriptError


@dataclass(frozen=True)
class Step:
    """One command, and what happens to the folder before it."""

    line: str
    files: dict[str, str]
    shell: list[str]
    environment: dict[str, str]
    arguments: list[str]
    stdin: str
    ordered: bool
    graphed: bool
    error: str | None  # a summary that OpenTofu must report, or None if it must succeed


@dataclass(frozen=True)
class Case:
    name: str
    steps: list[Step]


def load(folder: Path) -> list[Case]:
    files = sorted(folder.glob("*.cases"))
    return [case for file in files for case in parse(file.stem, file.read_text("utf-8"))]


def select(cases: list[Case], patterns: Sequence[str]) -> list[Case]:
    def matches(case: Case, pattern: str) -> bool:
        return any(fnmatchcase(name, pattern) for name in (case.name, *case.name.split("/")))

    for pattern in patterns:
        if not any(matches(case, pattern) for case in cases):
            raise ScriptError(f"no case or topic matches {pattern}")
    return [case for case in cases if not patterns or any(matches(case, p) for p in patterns)]


def parse(topic: str, text: str) -> Iterator[Case]:
    _, *parts = re.split(r"^=== (.+)\n", text, flags=re.MULTILINE)
    names = [f"{topic}/{name}" for name in parts[::2]]
    for name, body in zip(names, parts[1::2], strict=True):
        if names.count(name) > 1:
            raise ScriptError(f"two cases are named {name}")
        yield Case(name, list(_steps(name, body)))


def _steps(name: str, body: str) -> Iterator[Step]:
    *parts, rest = re.split(r"^\$ (.+)\n", body, flags=re.MULTILINE)
    if rest.strip() or not parts:
        raise ScriptError(f"{name} must end with a step")
    for before, line in zip(parts[::2], parts[1::2], strict=True):
        command, _, error = line.partition(" ! ")
        words = shlex.split(command)
        ordered, graphed = words[0] == "ordered", words[0] == "graphed"
        if ordered or graphed:
            del words[0]
        environment = {}
        while "=" in words[0] and not words[0].startswith("-"):
            variable, _, value = words.pop(0).partition("=")
            environment[variable] = value
        files, shell, stdin = _preparations(before)
        yield Step(line, files, shell, environment, words, stdin, ordered, graphed, error or None)


def _preparations(text: str) -> tuple[dict[str, str], list[str], str]:
    files: dict[str, str] = {}
    shell, stdin, current = [], "", "main.tf"
    for line in text.splitlines(keepends=True):
        if line.startswith("--- "):
            current = line[4:].strip()
            files[current] = ""
        elif line.startswith("% "):
            shell.append(line[2:])
        elif line.startswith("< "):
            stdin += line[2:]
        elif current in files or (line.strip() and not line.startswith("#")):
            files[current] = files.get(current, "") + line
    return files, shell, stdin
