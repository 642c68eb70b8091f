"""The release archive, laid out as an installation prefix such as ~/.local."""

import gzip
import hashlib
import io
import tarfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from . import REPOSITORY
from .commands import run

# These files are printed by the binary, given these arguments.
_PRINTED = {
    "share/man/man1/trueup.1": ["man"],
    "share/bash-completion/completions/trueup": ["completion", "bash"],
    "share/zsh/site-functions/_trueup": ["completion", "zsh"],
    "share/fish/vendor_completions.d/trueup.fish": ["completion", "fish"],
}
# A fixed time makes the archive reproducible. It is not 0, because tar warns about that.
_MODIFIED = 1_000_000_000


def version() -> str:
    manifest = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())
    return str(manifest["workspace"]["package"]["version"])


def pack(binary: Path, platform: str, out: Path, host_binary: Path) -> Path:
    """Write the archive, and beside it a checksum file in the format of `sha256sum`.

    `host_binary` prints the man page and the completions, since `binary` may not run here.
    """
    name = f"trueup-{version()}-{platform}"
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in _files(binary, host_binary):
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


def _files(binary: Path, host_binary: Path) -> Iterator[tuple[str, bytes]]:
    yield "bin/trueup", binary.read_bytes()
    for path, arguments in _PRINTED.items():
        yield path, run([host_binary, *arguments], capture=True).encode()
    pages = sorted(REPOSITORY.glob("docs/**/*.md"))
    for file in (REPOSITORY / "LICENSE", *sorted(REPOSITORY.glob("*.md")), *pages):
        yield f"share/doc/trueup/{file.relative_to(REPOSITORY)}", file.read_bytes()
