"""The rules that scripts/check-structure holds each crate to."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from .rust_imports import circles
from .rust_source import product_code, product_files

_SYSTEM_CRATES = ("libc", "nix", "rustix")
_SYSTEM_CALL = re.compile(
    rf"\b({'|'.join(_SYSTEM_CRATES)})::|\bstd::os\b|\bos::(unix|fd|linux|macos)\b|\bsignal::unix\b"
)


def problems(crate: Path) -> Iterator[str]:
    """Describe each broken rule in the crate whose folder is given."""
    for circle in circles(crate / "src"):
        yield "\n    ".join(["these imports form a circle:", *circle])
    if crate.name != "os":
        for use in _uses_of_the_system(crate):
            yield f"{use}, which only the os crate may"


def _uses_of_the_system(crate: Path) -> Iterator[str]:
    for file in product_files(crate):
        if found := _SYSTEM_CALL.search(product_code(file.read_text())):
            yield f"{file.relative_to(crate)} names {found[0]}"
    manifest = tomllib.loads((crate / "Cargo.toml").read_text())
    for table in (manifest, *manifest.get("target", {}).values()):
        for name in _SYSTEM_CRATES:
            if name in table.get("dependencies", {}):
                yield f"Cargo.toml depends on {name}"
