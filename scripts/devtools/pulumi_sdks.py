"""Pulumi's SDKs, in the tools' folder. Go itself comes from PATH."""

import json
import os
import shutil
from pathlib import Path

from . import REPOSITORY, pins
from .commands import ScriptError, run
from .tools import Part, Tools, Versions, claim

GO_PROGRAM = REPOSITORY / "acceptance/pulumi/tests/programs/eks/go"


def node_modules(tools: Tools) -> Path:
    return tools.root / "pulumi-node/node_modules"


def virtualenv(tools: Tools) -> Path:
    return tools.root / "pulumi-py"


def install_for_node(tools: Tools) -> None:
    modules = node_modules(tools)
    npm = ("env", f"PATH={tools.programs}{os.pathsep}{os.environ['PATH']}", "npm")

    def add(versions: Versions) -> None:
        modules.parent.mkdir(exist_ok=True)
        (modules.parent / "package.json").write_text(json.dumps({"dependencies": versions}))
        quiet = ("--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error")
        run([*npm, "install", "--prefix", modules.parent, *quiet], inherit=[lock])

    with claim(tools.root) as lock:
        part = Part(modules.parent, pins.PULUMI_NODE, "", lambda it: (modules / it).is_dir(), add)
        part.ensure(tuple(pins.PULUMI_NODE))


def install_for_python(tools: Tools) -> None:
    folder = virtualenv(tools)

    def add(versions: Versions) -> None:
        run([tools.python, "-I", "-m", "venv", folder], inherit=[lock])
        # Compiling every module of the AWS packages would take minutes.
        pip = ("-I", "-m", "pip", "install", "-q", "--disable-pip-version-check", "--no-compile")
        wanted = [f"{name}=={version}" for name, version in versions.items()]
        run([folder / "bin/python", *pip, *wanted], inherit=[lock])

    with claim(tools.root) as lock:
        part = Part(folder, pins.PULUMI_PYTHON, "", lambda _: (folder / "bin/python").exists(), add)
        part.ensure(tuple(pins.PULUMI_PYTHON))


def prepare_go() -> list[str]:
    """Fill Go's own caches, and return the settings that let an isolated build use them."""
    if not shutil.which("go"):
        raise ScriptError("go is not on PATH. Install Go first.")
    run(["go", "build", "-C", GO_PROGRAM, "-buildvcs=false", "-o", "/dev/null"])
    caches = json.loads(run(["go", "env", "-json", "GOCACHE", "GOMODCACHE"], capture=True))
    return [f"{name}={value}" for name, value in caches.items()]
