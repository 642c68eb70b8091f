"""The release archive, laid out as an installation prefix such as ~/.local."""

import gzip
import hashlib
import io
import platform
import tarfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from . import REPOSITORY
from .commands import run

_PRINTED = {
    "share/man/man1/trueup.1": ["man"],
    "share/bash-completion/completions/trueup": ["completion", "bash"],
    "share/zsh/site-functions/_trueup": ["completion", "zsh"],
    "share/fish/vendor_completions.d/trueup.fish": ["completion", "fish"],
}
# Fixed, so that the same binary always gives the same archive. tar warns of a time of 0.
_MODIFIED = 1_000_000_000


def pack(engine: Path, out: Path) -> Path:
    """Write the archive, and beside it a file that `sha256sum --check` reads."""
    manifest = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())
    name = f"trueup-{manifest['workspace']['package']['version']}-linux-{platform.machine()}"
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in _files(engine):
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size, entry.mtime = len(content), _MODIFIED
            entry.mode = 0o755 if path.startswith("bin/") else 0o644
            archive.addfile(entry, io.BytesIO(content))
    content = gzip.compress(packed.getvalue(), compresslevel=6, mtime=0)
    out.mkdir(parents=True, exist_ok=True)
    file = out / f"{name}.tar.gz"
    file.write_bytes(content)
    digest = hashlib.sha256(content).hexdigest()
    (out / f"{file.name}.sha256").write_text(f"{digest}  {file.name}\n")
    return file


def _files(engine: Path) -> Iterator[tuple[str, bytes]]:
    yield "bin/trueup", engine.read_bytes()
    for path, arguments in _PRINTED.items():
        yield path, run([engine, *arguments], capture=True).encode()
    pages = sorted(REPOSITORY.glob("docs/*.md"))
    for file in (REPOSITORY / "LICENSE", *sorted(REPOSITORY.glob("*.md")), *pages):
        yield f"share/doc/trueup/{file.relative_to(REPOSITORY)}", file.read_bytes()
