"""Find the Python and shell files to lint, by suffix or by their first line."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

_SUFFIXES = {".py": "python", ".sh": "shell"}
_SHEBANGS = {"python": rb"#!.*\bpython", "shell": rb"#!.*\b(ba|da)?sh\b"}
# A folder with one of these files holds build output or a virtual environment.
_NOT_SOURCE = ("CACHEDIR.TAG", "pyvenv.cfg")


def find(root: Path, language: str) -> list[Path]:
    """The paths, relative to `root`, of the files whose language is "python" or "shell"."""
    return sorted(file.relative_to(root) for file in all_files(root) if _language(file) == language)


def is_test(file: Path) -> bool:
    """The runners and emulators in the top `tests` folder count as source, and are type-checked."""
    return not {"tests", "scenarios"}.isdisjoint(file.parts[1:])


def all_files(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if _holds_source(Path(folder, name))]
        yield from (file for name in files if (file := Path(folder, name)).is_file())


def _holds_source(folder: Path) -> bool:
    if folder.name == "target" or (folder.name.startswith(".") and folder.name != ".ci"):
        return False
    return not any((folder / name).exists() for name in _NOT_SOURCE)


def _language(file: Path) -> str | None:
    if file.suffix:
        return _SUFFIXES.get(file.suffix)
    with file.open("rb") as contents:
        first = contents.readline(200)
    return next((name for name, shebang in _SHEBANGS.items() if re.match(shebang, first)), None)
