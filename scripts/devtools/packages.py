"""Sets of npm and Python packages that few tests need, each in a folder of its own."""

import json
import os
from pathlib import Path

from . import pins
from .commands import run
from .tools import PackageSet, Tools, Versions, lock_folder


def install_node_modules(tools: Tools, folder: Path, pinned: Versions) -> None:
    modules = folder / "node_modules"
    npm = ("env", f"PATH={tools.programs}{os.pathsep}{os.environ['PATH']}", "npm")

    def add(versions: Versions) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "package.json").write_text(json.dumps({"dependencies": versions}))
        quiet = ("--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error")
        run([*npm, "install", "--prefix", folder, *quiet], inherit=[lock])

    with lock_folder(tools.root) as lock:
        PackageSet(folder, pinned, "", lambda it: (modules / it).is_dir(), add).ensure(
            tuple(pinned)
        )


def install_azurite(tools: Tools) -> None:
    """Call this outside the isolated environment, which cannot download."""
    install_node_modules(tools, tools.root / "azurite", pins.AZURITE)


def install_virtualenv(tools: Tools, folder: Path, pinned: Versions) -> None:
    python = folder / "bin/python"

    def add(versions: Versions) -> None:
        run([tools.python, "-I", "-m", "venv", folder], inherit=[lock])
        # Compiling every module of the AWS packages would take minutes.
        pip = ("-I", "-m", "pip", "install", "-q", "--disable-pip-version-check", "--no-compile")
        wanted = [f"{name}=={version}" for name, version in versions.items()]
        run([python, *pip, *wanted], inherit=[lock])

    with lock_folder(tools.root) as lock:
        PackageSet(folder, pinned, "", lambda _: python.exists(), add).ensure(tuple(pinned))
