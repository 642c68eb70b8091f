"""Every tool's version. A change here or in constraints.txt reinstalls what it affects."""

from dataclasses import dataclass
from pathlib import Path

CHANNEL = "conda-forge"
PROVIDER_PREFIX = "terraform-provider-"
# The versions of what the Python packages pull in.
CONSTRAINTS = Path(__file__).with_name("constraints.txt")

PYTHON = {
    "jsonpatch": "1.49",
    "moto[server]": "5.2.5",
    "mypy": "2.5.0",
    "py-rattler": "0.30.0",
    "ruff": "0.17.8",
}

CONDA = {
    "opentofu": "1.11.5",
    "shellcheck": "0.11.0",
    "terraform": "1.15.5",
    "terragrunt": "1.0.6",
    "terraform-provider-archive": "2.8.0",
    "terraform-provider-aws": "6.46.0",
    "terraform-provider-cloudinit": "2.4.0",
    "terraform-provider-external": "2.4.0",
    "terraform-provider-http": "3.6.0",
    "terraform-provider-kubernetes": "3.1.0",
    "terraform-provider-local": "2.9.0",
    "terraform-provider-null": "3.3.0",
    "terraform-provider-random": "3.9.0",
    "terraform-provider-time": "0.14.0",
    "terraform-provider-tls": "4.3.0",
}


@dataclass(frozen=True)
class Needs:
    """The names of the packages that one script uses."""

    python: tuple[str, ...]
    conda: tuple[str, ...]


_EMULATOR = ("jsonpatch", "moto[server]", "py-rattler")

DEMO = Needs(_EMULATOR, ("terraform-provider-archive", "terraform-provider-aws"))
BENCH = Needs(_EMULATOR, ("opentofu", "terraform-provider-aws"))
_SMALL_PROVIDERS = ("kubernetes", "local", "null", "random", "time", "tls")
PARITY = Needs(("py-rattler",), ("opentofu", *(PROVIDER_PREFIX + p for p in _SMALL_PROVIDERS)))
EVERYTHING = Needs(tuple(PYTHON), tuple(CONDA))
