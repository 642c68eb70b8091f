"""A project in a scratch folder, with an empty cloud."""

import json
import os
import shutil
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from devtools import pulumi_sdks
from devtools.tools import Tools
from harness import Lab
from strict_aws import StrictAws

PROGRAMS = Path(__file__).with_name("programs")
_RUNTIMES = {
    "javascript": {"name": "nodejs", "options": {"typescript": False}},
    "typescript": "nodejs",
    "python": {"name": "python", "options": {"virtualenv": "venv"}},
    "go": "go",
}
_IMPORTS = {
    "javascript": 'const {0} = require("@pulumi/{0}");',
    "typescript": 'import * as {0} from "@pulumi/{0}";',
    "python": "import pulumi_{0} as {0}",
}
_ENTRIES = {"javascript": "index.js", "typescript": "index.ts", "python": "__main__.py"}

# Made by Python's `cryptography`, as Pulumi does it.
PASSPHRASE = "correct horse"
SALT = "v1:3vlGRF/me2w=:v1:M6OVyUhA1WmmVbQP:ou1SlQnDLlgFvmBCeB/VDQlNjPlOAA=="
ENCRYPTED = {
    "hunter2-token": "v1:EmyPmz5TbAw9FIWf:MWzRXnes55y8OUbFxMCU+SRDqzesQk+1e55PET8=",
    "nested-secret": "v1:1BDW5U8oHBVgJF4N:R9XkKX5GCPgTgk54NugF+QsBSexvjL1Cn3ijaww=",
    '"exported-secret"': "v1:gKCwLclloTGaUA7/:DFkOk+R8wxF8BXcmmycS70vGrJKO01hFgW8pCRkZWFvP",
}


class Project(unittest.TestCase):
    language = "javascript"

    def setUp(self) -> None:
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.aws = self.enterContext(StrictAws())
        self.lab = Lab.create(root / "none", root, Path(os.environ["TRUEUP_ENGINE"]), self.aws)
        self.folder = self.lab.engine.directory
        self.settings()
        # The emulator's grants take two seconds.
        self.write("trueup.toml", "format = 1\n[waits]\ndefault = 3\n")
        self.environment(TF_CLI_ARGS="-no-color")
        tools = Tools.locate()
        if self.language == "python":
            (self.folder / "venv").symlink_to(pulumi_sdks.virtualenv(tools))
        elif self.language != "go":
            (self.folder / "node_modules").symlink_to(pulumi_sdks.node_modules(tools))
            self.write("package.json", "{}")
            # Checking the types of the AWS package takes longer than all else.
            self.write("tsconfig.json", '{"compilerOptions": {"noCheck": true}}')

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def settings(self, **more: Any) -> None:
        project = {"name": "app", "runtime": _RUNTIMES[self.language], **more}
        self.write("Pulumi.yaml", json.dumps(project, indent=1))

    def configure(self, config: dict[str, Any], stack: str = "dev", **more: Any) -> None:
        self.write(f"Pulumi.{stack}.yaml", json.dumps({"config": config, **more}, indent=1))

    def environment(self, **variables: str) -> None:
        self.enterContext(mock.patch.dict(os.environ, variables))

    def load(self, name: str) -> None:
        shutil.copytree(PROGRAMS / name / self.language, self.folder, dirs_exist_ok=True)
        self.lab.succeed("init")

    def program(self, body: str, packages: str = "random") -> None:
        """The imports take the first line, so the body starts on the second."""
        imports = [_IMPORTS[self.language].format(it) for it in ("pulumi", *packages.split())]
        head = "; ".join(imports).replace("pulumi_pulumi as ", "").replace(";;", ";")
        self.write(_ENTRIES[self.language], f"{head}\n{textwrap.dedent(body).strip()}\n")
        if not (self.folder / ".terraform.lock.hcl").exists():
            self.lab.succeed("init")

    def up(self, *arguments: str) -> str:
        result = self.lab.run("up", "-auto-approve", *arguments)
        self.assertEqual(result.code, 0, result.output)
        return result.output

    def actions(self, *arguments: str) -> dict[str, str]:
        return {at: "+".join(it["actions"]) for at, it in self.lab.plan(*arguments).items()}

    def outputs(self, *arguments: str) -> dict[str, Any]:
        shown = json.loads(self.lab.succeed("output", "-json", *arguments).output)
        return {name: output["value"] for name, output in shown.items()}

    def refusal(self, *command: str) -> str:
        """The output of a command that must fail, on one line."""
        result = self.lab.engine.run(*command or ("plan",))
        self.assertEqual(result.code, 1, result.output)
        return " ".join(result.output.split())

    def assert_says(self, output: str, *phrases: str) -> None:
        """Each phrase comes after the one before."""
        rest = " ".join(output.split())
        for phrase in phrases:
            self.assertIn(phrase, rest, output)
            rest = rest.partition(phrase)[2]
