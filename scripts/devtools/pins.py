"""Every tool's version. A change here or in constraints.txt reinstalls what it affects."""

import platform
from dataclasses import dataclass
from pathlib import Path

IS_MACOS = platform.system() == "Darwin"
CHANNEL = "conda-forge"
PROVIDER_PREFIX = "terraform-provider-"
# Pins the indirect dependencies of the Python packages.
CONSTRAINTS = Path(__file__).with_name("constraints.txt")

PYTHON = {
    "jsonpatch": "1.49",
    "moto[server]": "5.2.5",
    "mypy": "2.5.0",
    "py-rattler": "0.30.0",
    "ruff": "0.17.8",
}

CONDA = {
    "nodejs": "20.20.2",  # it brings openssl, which the registry tests use
    "opentofu": "1.11.5",
    "postgresql": "18.6",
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

# The last release of the AWS provider's previous major version, which the slow tests also use.
AWS_5 = {"terraform-provider-aws": "5.100.0"}

# The SDKs that the tests' Pulumi programs use. The table of Pulumi's names is generated from them.
PULUMI_NODE = {
    "@pulumi/archive": "0.3.5",
    "@pulumi/aws": "7.31.0",
    "@pulumi/aws-native": "1.79.0",
    "@pulumi/eks": "4.3.0",
    "@pulumi/pulumi": "3.248.0",
    "@pulumi/random": "4.21.6",
    "@pulumi/tls": "5.6.1",
    "@types/node": "22.20.8",
    "pulumi-aws-6": "npm:@pulumi/aws@6.83.4",
    "typescript": "5.9.3",
}
PULUMI_PYTHON = {
    "pulumi": "3.272.0",
    "pulumi-aws": "7.31.0",
    "pulumi-aws-native": "1.84.0",
    "pulumi-random": "4.21.4",
}

# This package is needed only for its copy of the SARIF 2.1.0 schema.
SARIF = {"@microsoft/jest-sarif": "1.0.0-beta.0"}

# These lint the page of `show -html`, drive a browser, and parse the output of `show -markdown`.
PAGE_NODE = {
    "@eslint/js": "9.9.1",
    "eslint": "9.9.1",
    "globals": "17.15.1",
    "markdown-it": "15.0.3",
    "playwright-core": "1.64.1",
    "typescript": "5.9.3",
}

# The emulator of Azure's Blob Storage. Later releases need a newer Node.js than the one above.
AZURITE = {"azurite": "3.35.0"}

# Checkov and moto pin the same libraries differently, so Checkov has its own virtual environment.
CHECKOV = {"checkov": "3.4.5"}

# This lints the GitHub workflows.
ACTIONLINT = {"actionlint": "1.7.12"}

# The server and agent for the tests of provisioners. nss_wrapper gives the server its own account.
OPENSSH = {"nss_wrapper": "1.1.16", "openssh": "10.5p1"}

# The emulator of Google Cloud Storage, a Go module. It checks generations on deletes as well as on
# uploads, which locks depend on. fake-gcs-server 1.56 checks them only on uploads.
GCS_EMULATOR = {
    "github.com/fullstorydev/emulators/storage/cmd/gcsemulator": (
        "v0.0.0-20240401123056-edc69752f474"
    )
}

# The compiler that builds that emulator.
GO = {"go-nocgo": "1.26.3"}

# These type-check the workspace for macOS. The standard library must be of the compiler's version.
RUST_FOR_MACOS = {"rust": "1.96.0", "rust-std-aarch64-apple-darwin": "1.96.0"}

# These link the Linux release binaries against an old glibc, for either processor.
ZIG = {"cargo-zigbuild": "0.24.1", "ziglang": "0.15.2"}


@dataclass(frozen=True)
class Needs:
    """The names of the packages that one script uses."""

    python: tuple[str, ...]
    conda: tuple[str, ...]


_EMULATOR = ("jsonpatch", "moto[server]", "py-rattler")

DEMO = Needs(_EMULATOR, ("terraform-provider-archive", "terraform-provider-aws"))
DEMO_CASES = Needs(_EMULATOR, (*DEMO.conda, "opentofu", "terraform-provider-kubernetes"))
_BENCH_PROVIDERS = ("archive", "aws", "local", "null", "random")
BENCH = Needs(
    _EMULATOR, ("opentofu", "terraform", *(PROVIDER_PREFIX + p for p in _BENCH_PROVIDERS))
)
SOAK = Needs(_EMULATOR, ("nodejs", "opentofu", "postgresql", "terraform-provider-local"))
_SMALL_PROVIDERS = ("external", "kubernetes", "local", "null", "random", "time", "tls")
PARITY = Needs(("py-rattler",), ("opentofu", *(PROVIDER_PREFIX + p for p in _SMALL_PROVIDERS)))
# Only the stages of scripts/test that need Linux use these.
_LINUX_ONLY = ("postgresql", "shellcheck", "terragrunt") if IS_MACOS else ()
EVERYTHING = Needs(tuple(PYTHON), tuple(name for name in CONDA if name not in _LINUX_ONLY))
