"""Install trueup outside the checkout, in each way that the README gives."""

from pathlib import Path

from . import REPOSITORY, archive
from .commands import require_cargo, run


def from_archive(engine: Path, prefix: Path) -> Path:
    file = archive.pack(engine, prefix / "downloads")
    run(["env", "--chdir", file.parent, "sha256sum", "--check", f"{file.name}.sha256"])
    run(["tar", "-xzf", file, "-C", prefix, "--strip-components=1"])
    return prefix / "bin/trueup"


def from_git(prefix: Path) -> Path:
    """Builds the last commit, and not the working tree."""
    require_cargo()
    source = ("--locked", "--git", REPOSITORY.as_uri(), "trueup")
    # In a folder that it has used before, cargo takes an earlier commit's build for this one's.
    run(["cargo", "install", *source, "--root", prefix, "--target-dir", prefix / "build"])
    return prefix / "bin/trueup"
