"""One scenario's working copy, engine and cloud, with the assertions that checks share."""

import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from strict_aws import Call, StrictAws

from .engine import Engine, Failure, Result, Watcher
from .fixtures import code_sha256, zip_bytes

# The last two patterns skip files left by running an engine in the scenario's own folder.
_NOT_COPIED = ("control", "step-*", "check.py", "__pycache__", ".terraform*", "*.tfstate*")


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)


def eventually(condition: Callable[[], bool], seconds: float) -> bool:
    """Whether the condition comes true within this time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


@dataclass(frozen=True)
class Lab:
    scenario: Path
    control: bool
    engine: Engine
    aws: StrictAws

    @classmethod
    def create(
        cls,
        scenario: Path,
        root: Path,
        binary: Path,
        aws: StrictAws,
        control: bool = False,
        timeout: float = 600,
    ) -> "Lab":
        """Make `root`/work a copy of the scenario, with a code.zip for its functions."""
        work = root / "work"
        work.mkdir(parents=True)
        (work / "code.zip").write_bytes(zip_bytes("exports.handler = async () => 'v1';\n"))
        engine = Engine(str(binary), work, aws.url, timeout, root / "engine.log")
        lab = cls(scenario, control, engine, aws)
        lab.load()
        return lab

    def with_cache(self, folder: Path) -> "Lab":
        return replace(self, engine=replace(self.engine, cache=folder))

    def load(self, step: str = "") -> None:
        """Copy in the files of the scenario or of a step. A control run overlays control/."""
        skip = shutil.ignore_patterns(*_NOT_COPIED)
        layers = [self.scenario, self.scenario / "control"] if self.control else [self.scenario]
        for layer in layers:
            if (layer / step).is_dir():
                shutil.copytree(
                    layer / step, self.engine.directory, ignore=skip, dirs_exist_ok=True
                )

    def path(self, name: str) -> Path:
        return self.engine.directory / name

    def run(self, command: str, *args: str, watch: Watcher | None = None) -> Result:
        return self.engine.run(command, "-no-color", *args, watch=watch)

    def succeed(self, command: str, *args: str, watch: Watcher | None = None) -> Result:
        result = self.run(command, *args, watch=watch)
        expect(result.code == 0, f"{command} exited {result.code}: {result.error}")
        return result

    def apply(self, *args: str) -> Result:
        return self.succeed("apply", "-auto-approve", *args)

    def plan(self, *args: str) -> dict[str, Any]:
        """The planned changes by address; empty exactly when -detailed-exitcode gives 0."""
        result = self.run("plan", "-detailed-exitcode", "-out=saved.plan", *args)
        expect(result.code in (0, 2), f"plan exited {result.code}: {result.error}")
        if result.code == 0:
            return {}
        output = self.succeed("show", "-json", "saved.plan").output
        plan, _ = json.JSONDecoder().raw_decode(output, output.index("{"))
        changes = {
            entry["address"]: entry["change"]
            for entry in plan.get("resource_changes", [])
            if entry["change"]["actions"] != ["no-op"]
        }
        expect(changes, "plan exited 2 but changes no resource")
        return changes

    def remarks(self) -> Any:
        """The `trueup` key of the last plan's JSON, which holds what trueup adds to the format."""
        output = self.succeed("show", "-json", "saved.plan").output
        return json.JSONDecoder().raw_decode(output, output.index("{"))[0]["trueup"]

    def state(self) -> Any:
        return json.loads(self.path("terraform.tfstate").read_text())

    def state_list(self) -> set[str]:
        result = self.engine.run("state", "list")
        expect(result.code == 0, f"state list exited {result.code}: {result.error}")
        return set(result.output.splitlines())

    @contextmanager
    def setup(self) -> Iterator[None]:
        """Turn off the emulator's delays during the block, and then forget its calls."""
        saved = self.aws.latency, self.aws.propagation
        self.aws.latency, self.aws.propagation = {}, 0
        yield
        self.aws.latency, self.aws.propagation = saved
        self.aws.trail.clear()
        self.aws.rules.violations.clear()

    def calls(self, action: str) -> list[Call]:
        return [call for call in self.aws.trail if call.action == action]

    def function(self, name: str) -> Any:
        return self.aws.client("lambda").get_function_configuration(FunctionName=name)

    def use_outside_role(self) -> str:
        """Make a role that functions can run as, and give its ARN as the variable `role`."""
        trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "*"}}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
        made = self.aws.client("iam").create_role(RoleName="lab", AssumeRolePolicyDocument=policy)
        self.path("role.auto.tfvars.json").write_text(json.dumps({"role": made["Role"]["Arn"]}))
        return str(made["Role"]["Arn"])

    def ship(self, package: bytes, *functions: str) -> None:
        """Deploy code to functions directly, as a pipeline or the console would."""
        for name in functions:
            self.aws.client("lambda").update_function_code(FunctionName=name, ZipFile=package)

    def expect_code(self, package: bytes, after: str, *functions: str) -> None:
        wrong = [f for f in functions if self.function(f)["CodeSha256"] != code_sha256(package)]
        expect(not wrong, f"the wrong code runs in {', '.join(wrong)} after {after}")

    def expect_no_violations(self) -> None:
        expect(not self.aws.rules.violations, "; ".join(self.aws.rules.violations[:2]))

    def expect_no_writes(self, when: str) -> None:
        writes = [call for call in self.aws.trail if call.is_write]
        actions = ", ".join(dict.fromkeys(call.action for call in writes))
        expect(not writes, f"{len(writes)} write calls {when}: {actions}")

    def expect_empty_plan(self, when: str, *args: str) -> None:
        changes = self.plan(*args)
        expect(not changes, f"plan {when} changes {', '.join(changes)}")
