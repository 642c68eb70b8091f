"""The benchmark's workloads: each is a folder of `.tf` files with a `workload.toml`."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from . import REPOSITORY
from .commands import ScriptError

_FOLDER = REPOSITORY / "scripts/workloads"
_FORMAT = 1


@dataclass(frozen=True)
class Workload:
    folder: Path
    description: str
    command: list[str]  # timed on the applied configuration, and must exit with 0
    warm_speedup: float  # the least that passes, as OpenTofu's median time over trueup's
    cold_speedup: float


def names() -> list[str]:
    return sorted(file.parent.name for file in _FOLDER.glob("*/workload.toml"))


def load(name: str) -> Workload:
    if name not in names():
        raise ScriptError(f"no workload is named {name}; choose from {', '.join(names())}")
    file = _FOLDER / name / "workload.toml"
    try:
        fields = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if fields.pop("version", None) != _FORMAT:
            raise ValueError(f"expected `version = {_FORMAT}`")
        return Workload(file.parent, **fields)
    except (ValueError, TypeError) as error:
        raise ScriptError(f"{file}: {error}") from error
