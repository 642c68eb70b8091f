"""Build the emulator of Google Cloud Storage into the tools' folder. Go must be on PATH."""

import shutil
from pathlib import Path

from . import pins
from .commands import ScriptError, run
from .tools import PackageSet, Tools, Versions, lock_folder


def gcs_emulator(tools: Tools) -> Path:
    return tools.root / "gcs/gcsemulator"


def install_gcs_emulator(tools: Tools) -> None:
    """Call this outside the isolated environment, which cannot download."""
    program = gcs_emulator(tools)

    def add(versions: Versions) -> None:
        if not shutil.which("go"):
            raise ScriptError("go is not on PATH. Install Go first.")
        go = ("env", f"GOBIN={program.parent}", "CGO_ENABLED=0", "go", "install")
        # Optimisation and debugging symbols would only make the build longer.
        flags = ("-gcflags=all=-N -l", "-ldflags=-s -w")
        run([*go, *flags, *(f"{name}@{it}" for name, it in versions.items())], inherit=[lock])

    with lock_folder(tools.root) as lock:
        packages = PackageSet(
            program.parent, pins.GCS_EMULATOR, "", lambda _: program.exists(), add
        )
        packages.ensure(tuple(pins.GCS_EMULATOR))
