"""Install trueup outside the checkout, in each way that the README gives."""

from pathlib import Path

from . import REPOSITORY, archive, pins, targets
from .commands import require_cargo, run


def from_archive(engine: Path, prefix: Path) -> Path:
    file = archive.pack(engine, targets.host_name(), prefix / "downloads", engine)
    checker = ("shasum", "-a", "256") if pins.IS_MACOS else ("sha256sum",)
    run([*checker, "--check", f"{file.name}.sha256"], cwd=file.parent)
    run(["tar", "-xzf", file, "-C", prefix, "--strip-components=1"])
    return prefix / "bin/trueup"


def from_git(prefix: Path) -> Path:
    """Builds the last commit, and not the working tree."""
    require_cargo()
    source = ("--locked", "--git", REPOSITORY.as_uri(), "trueup")
    # The target folder must be new, or cargo would reuse the build of an earlier commit.
    run(["cargo", "install", *source, "--root", prefix, "--target-dir", prefix / "build"])
    return prefix / "bin/trueup"
