"""Install Pulumi's SDKs into the tools' folder. Go itself must be on PATH."""

import json
import shutil
from pathlib import Path

from . import REPOSITORY, pins
from .commands import ScriptError, run
from .packages import install_node_modules, install_virtualenv
from .tools import Tools

GO_PROGRAM = REPOSITORY / "tests/acceptance/pulumi/tests/programs/eks/go"


def node_modules(tools: Tools) -> Path:
    return tools.root / "pulumi-node/node_modules"


def virtualenv(tools: Tools) -> Path:
    return tools.root / "pulumi-py"


def install_for_node(tools: Tools) -> None:
    install_node_modules(tools, node_modules(tools).parent, pins.PULUMI_NODE)


def install_for_python(tools: Tools) -> None:
    install_virtualenv(tools, virtualenv(tools), pins.PULUMI_PYTHON)


def prepare_go() -> list[str]:
    """Fill Go's own caches, and return the settings that let an isolated build use them."""
    if not shutil.which("go"):
        raise ScriptError("go is not on PATH. Install Go first.")
    run(["go", "build", "-C", GO_PROGRAM, "-buildvcs=false", "-o", "/dev/null"])
    caches = json.loads(run(["go", "env", "-json", "GOCACHE", "GOMODCACHE"], capture=True))
    return [f"{name}={value}" for name, value in caches.items()]
