"""Build the emulator of Google Cloud Storage into the tools' folder."""

from pathlib import Path

from . import pins
from .commands import run
from .tools import PackageSet, Tools, Versions, install_program, lock_folder


def gcs_emulator(tools: Tools) -> Path:
    return tools.root / "gcs/gcsemulator"


def install_gcs_emulator(tools: Tools) -> None:
    """Call this outside the isolated environment, which cannot download."""
    program = gcs_emulator(tools)
    compiler = install_program(tools, "go", pins.GO)

    def add(versions: Versions) -> None:
        settings = (f"GOBIN={program.parent}", "CGO_ENABLED=0", "GOROOT=")
        go = ("env", *settings, str(compiler), "install")
        # Optimisation and debugging symbols would only make the build longer.
        flags = ("-gcflags=all=-N -l", "-ldflags=-s -w")
        run([*go, *flags, *(f"{name}@{it}" for name, it in versions.items())], inherit=[lock])

    with lock_folder(tools.root) as lock:
        packages = PackageSet(
            program.parent, pins.GCS_EMULATOR, "", lambda _: program.exists(), add
        )
        packages.ensure(tuple(pins.GCS_EMULATOR))
