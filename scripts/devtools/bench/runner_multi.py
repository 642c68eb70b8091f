"""The `multi-runner` example of a public repository, exported so that it plans on the emulator."""

import io
import os
import re
import subprocess
import tarfile
import zipfile
from pathlib import Path

from ..commands import ScriptError

_RUNNER = (
    "github-aws-runners+terraform-aws-github-runner",
    "4475534a95e47b6152729950e11131c6ae6a044f",
)
_VPC = "terraform-aws-modules+terraform-aws-vpc", "26c38a66f12e7c6c93b6a2ba127ad68981a48671"
_PACKAGES = (
    "ami-housekeeper/ami-housekeeper.zip",
    "control-plane/runners.zip",
    "gh-agent-syncer/runner-binaries-syncer.zip",
    "termination-watcher/termination-watcher.zip",
    "webhook/webhook.zip",
)
_ADDED = {
    "examples/multi-runner/bench.auto.tfvars": 'github_app = { id = "1", key_base64 = "ZHVtbXk=" }',
    # This module would call GitHub.
    "examples/multi-runner/bench_override.tf": 'module "webhook_github_app" { count = 0 }',
    # The emulator lacks the images that the example looks up.
    "modules/runners/bench_override.tf": """
        data "aws_ami" "runner" {
          owners = ["amazon"]
          filter {
            name   = "name"
            values = ["al2023-ami-2023.*-kernel-6.*-x86_64"]
          }
        }
    """,
}


def export(repos: Path, folder: Path) -> Path:
    _unpack(repos, *_RUNNER, folder)
    _unpack(repos, *_VPC, folder / "vpc")
    call = folder / "examples/base/vpc.tf"
    local = f'source = "{os.path.relpath(folder / "vpc", call.parent)}"'
    call.write_text(re.sub(r"source +=.*\n +version +=.*", local, call.read_text(), count=1))
    for name in _PACKAGES:
        with zipfile.ZipFile(folder / "lambdas/functions" / name, "w") as package:
            package.writestr(zipfile.ZipInfo("index.js"), "exports.handler = () => {};\n")
    for name, text in _ADDED.items():
        (folder / name).write_text(text)
    root = folder / "examples/multi-runner"
    (root / ".terraform.lock.hcl").unlink(missing_ok=True)  # it pins other builds
    return root


def _unpack(repos: Path, name: str, commit: str, folder: Path) -> None:
    clone = repos / name / "repo"
    done = subprocess.run(["git", "-C", clone, "archive", commit], capture_output=True)
    if done.returncode != 0:
        hint = f"Clone {name.replace('+', '/')} there."
        raise ScriptError(f"{clone} has no commit {commit}. {hint}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
