"""The platforms that trueup is released for, and how to compile for each of them."""

import json
import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from . import pins
from .commands import ScriptError, build_trueup, require_cargo, run
from .packages import install_virtualenv
from .tools import Tools, install_program

# The oldest glibc that Rust supports. CentOS 7 has it, and Amazon Linux 2 has a later one.
OLDEST_GLIBC = (2, 17)


@dataclass(frozen=True)
class Target:
    system: str
    processor: str  # as `uname -m` prints it on that system
    triple: str  # Rust's name for the platform

    @property
    def name(self) -> str:
        """The end of an archive's name."""
        return f"{self.system}-{self.processor}"

    @property
    def can_link_here(self) -> bool:
        """A macOS binary links against frameworks in Apple's SDK, which only a Mac has."""
        return self.system == "linux" or platform.system() == "Darwin"


MACOS = Target("macos", "arm64", "aarch64-apple-darwin")
TARGETS = {
    target.name: target
    for target in (
        Target("linux", "x86_64", "x86_64-unknown-linux-gnu"),
        Target("linux", "aarch64", "aarch64-unknown-linux-gnu"),
        MACOS,
    )
}


def host_name() -> str:
    """This machine's platform, in the form of `Target.name`."""
    system = platform.system().lower().replace("darwin", "macos")
    return f"{system}-{platform.machine()}"


def build_release(target: Target, tools: Tools) -> Path:
    """Build the release binary for a target that can be linked here."""
    _add_standard_library(target)
    if target.system == "macos":
        return build_trueup("--release", "--target", target.triple)
    # Zig brings a C compiler and a linker for each processor, and stubs of every old glibc.
    folder = tools.root / "zig"
    install_virtualenv(tools, folder, pins.ZIG)
    zigbuild = (
        *("env", f"PATH={folder / 'bin'}{os.pathsep}{os.environ['PATH']}"),
        *("cargo-zigbuild", "zigbuild"),
    )
    triple = f"{target.triple}.{_dotted(OLDEST_GLIBC)}"
    binary = build_trueup("--release", "--target", triple, builder=zigbuild)
    check_glibc(binary)
    return binary


def type_check_for_macos(tools: Tools) -> None:
    """Type-check the workspace and its tests for macOS, with a compiler from conda-forge."""
    target, rustc = MACOS, install_program(tools, "rustc", pins.RUST_FOR_MACOS)
    require_cargo()
    # Nothing is linked, so C code need not be compiled, which would take a C compiler and headers
    # for the target. cargo skips a build script whose results its configuration supplies.
    skipped = [
        f"--config=target.{target.triple}.{library}.rustc-link-lib=[]"
        for library in _libraries_built_from_c(target)
    ]
    scope = ("--workspace", "--all-targets", "--locked", "--target", target.triple)
    # A folder of its own keeps this compiler from replacing what the usual one has built.
    settings = (f"RUSTC={rustc}", "CARGO_TARGET_DIR=target/macos", "CARGO_INCREMENTAL=0")
    run(["env", *settings, "cargo", "check", *scope, *skipped])


def check_glibc(binary: Path) -> None:
    """Fail if a Linux binary would not start on the oldest glibc that the archives promise."""
    # The names of the versions that a binary needs are in its table of dynamic strings.
    found = re.findall(rb"\0GLIBC_(\d+)\.(\d+)", binary.read_bytes())
    newest = max(((int(major), int(minor)) for major, minor in found), default=None)
    if newest is None:
        raise ScriptError(f"{binary} names no version of glibc")
    if newest > OLDEST_GLIBC:
        limit = _dotted(OLDEST_GLIBC)
        raise ScriptError(f"{binary} needs glibc {_dotted(newest)}, but must run on {limit}")


def _dotted(version: tuple[int, int]) -> str:
    return ".".join(map(str, version))


def _add_standard_library(target: Target) -> None:
    require_cargo()
    folder = run(["rustc", "--print", "target-libdir", "--target", target.triple], capture=True)
    if not Path(folder.strip()).is_dir():
        run(["rustup", "target", "add", target.triple])


def _libraries_built_from_c(target: Target) -> list[str]:
    """The `links` name of each dependency whose build script runs a C compiler."""
    command = ["cargo", "metadata", "--format-version=1", "--locked"]
    metadata = json.loads(run([*command, "--filter-platform", target.triple], capture=True))
    return [
        package["links"]
        for package in metadata["packages"]
        if package["links"] and any(it["name"] == "cc" for it in package["dependencies"])
    ]
