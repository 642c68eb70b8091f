"""Programs that fail, and what trueup refuses."""

import os
import signal
import subprocess
from unittest import mock

from harness import eventually
from harness.processes import has_ended

from .support import Project

CHILD = """
    const child = require("child_process").spawn("sleep", ["600"], { stdio: "ignore" });
    child.unref();
    require("fs").writeFileSync("pids", `${process.pid} ${child.pid}`);
"""


class JavaScript(Project):
    def assert_no_process_is_left(self) -> None:
        pids = (self.folder / "pids").read_text().split()
        self.assertTrue(eventually(lambda: all(map(has_ended, map(int, pids))), 5))

    def test_a_program_that_fails_while_it_is_applied_deletes_nothing(self) -> None:
        self.program('new random.RandomPet("old");')
        self.up()
        for index, (failure, said) in enumerate(
            {
                'throw new Error("boom")': ("Error: boom", "work/index.js:"),
                "process.exit(0)": ("The program failed",),
                'pulumi.log.error("bad"); setInterval(() => {}, 99)': ("program failed", "bad"),
            }.items()
        ):
            then = f"() => {{ if (!pulumi.runtime.isDryRun()) {{ {failure} }} }}"
            self.program(f'{CHILD} new random.RandomPet("new{index}").id.apply({then});')
            self.assert_says(self.refusal("up", "-auto-approve"), "old will be destroyed", *said)
            self.assertLessEqual(
                {"random_pet.old", f"random_pet.new{index}"}, self.lab.state_list()
            )
            self.assert_no_process_is_left()

    def test_no_process_outlives_an_interrupt_or_a_kill(self) -> None:
        self.program(CHILD + 'console.log("started"); setInterval(() => {}, 99);')
        for number in (signal.SIGINT, signal.SIGKILL):

            def stop(line: str, process: "subprocess.Popen[str]", number: int = number) -> None:
                if "started" in line:
                    os.kill(process.pid, number)

            self.assertNotEqual(self.lab.run("plan", watch=stop).code, 0)
            self.assert_no_process_is_left()

    def test_all_that_is_unsupported_is_named_with_its_line(self) -> None:
        self.program("""
            class Other extends pulumi.CustomResource { constructor(t) { super(t, "x", {}); } }
            class Remote extends pulumi.ComponentResource { constructor(...a) { super(...a); } }
            const bucket = new Other("gcp:storage/bucket:Bucket");
            new Remote("awsx:ec2:Vpc", "vpc", {}, {}, true);
            new random.RandomPet("typo", {}, { ignoreChanges: ["lenght"] });
            new random.RandomPet("hidden", {}, { hideDiffs: ["length"] });
            new random.RandomPet("wordy", { length: "many" });
            new random.RandomPet("twice"); new random.RandomPet("twice");
            new random.RandomPet("quiet", { length: "many" }, { dependsOn: bucket });
        """)
        output = self.refusal()
        self.assert_says(output, "index.js line", 'package "gcp"', "line 5", "awsx:ec2:Vpc")
        self.assert_says(output, "line 6", '"lenght"', "line 7", "option hideDiffs")
        self.assert_says(
            output, "line 8", "length must be a number", "Duplicate resource", "line 9"
        )
        self.assertNotIn("quiet", output)

    def test_a_value_that_differs_from_the_plan_is_not_applied(self) -> None:
        self.program('new random.RandomPet("pet", { prefix: `${Date.now()}` });')
        self.assert_says(self.refusal("up", "-auto-approve"), "differs from its plan", "prefix")

    def test_nothing_is_refreshed_through_a_provider_whose_settings_are_unknown(self) -> None:
        program = """
            const url = new random.RandomPet("host", { length: %d }).id.apply(_ => "http://127.0.0.1");
            const provider = new tls.Provider("p", { proxy: { url } });
            new tls.PrivateKey("key", { algorithm: "ED25519" }, { provider });
        """
        self.program(program % 1, "random tls")
        self.up()
        self.program(program % 2, "random tls")
        self.assert_says(self.refusal(), "Provider settings not known", "line 3", "proxy")
        self.assertIn("2 destroyed", self.lab.succeed("destroy", "-auto-approve").output)

    def test_a_saved_plan_is_refused_once_the_program_has_changed(self) -> None:
        self.program('new random.RandomPet("a");')
        self.lab.succeed("preview", "-out=saved.plan")
        self.program('new random.RandomPet("a"); new random.RandomPet("unapproved");')
        self.assertIn("Saved plan is stale", self.refusal("apply", "saved.plan"))

    def test_what_is_missing_gets_its_command_and_bad_settings_their_line(self) -> None:
        self.program("")
        with mock.patch.dict(os.environ, PATH=str(self.folder)):
            self.assertIn("apt install nodejs", self.refusal())
        (self.folder / "node_modules").unlink()
        self.assertIn("Run `npm install`", self.refusal())
        self.assertIn("Invalid stack name", self.refusal("plan", "-stack=.."))
        self.assertIn("-var", self.refusal("plan", "-var=a=b"))
        for text, said in {
            "name: app\nruntime: dotnet": "Pulumi.yaml line 2",
            "name: app\nruntime: [": "Invalid YAML",
            "runtime: go": "no valid name",
            "name: app\nruntime: go\nbackend: {url: 's3://b'}": "s3 backend",
            "name: app\nruntime: {name: python, options: {typechecker: mypy}}": "typechecker",
            "\ufeffname: app\r\nruntime: go\r\nconfig: {size: {type: integer}}": 'no value for "size"',
            "name: app\nruntime: {name: python, options: {virtualenv: env}}": "python3 -m venv env",
        }.items():
            self.write("Pulumi.yaml", text)
            self.assertIn(said, self.refusal())


class Python(Project):
    language = "python"

    def test_an_exception_ends_the_run_with_its_traceback(self) -> None:
        self.program('random.RandomPet("pet")\n{}["key"]')
        self.assert_says(self.refusal(), "Traceback", '__main__.py", line 3', "KeyError")
        self.program('random.RandomPet("pet").id.apply(lambda _: 1 / 0)')
        self.assert_says(self.refusal("up", "-auto-approve"), "Creation", "ZeroDivisionError")
        self.program("raise SystemExit(0)")
        self.assertIn("before it had declared all", self.refusal())


class TypeScript(Project):
    language = "typescript"

    def test_types_are_checked(self) -> None:
        (self.folder / "tsconfig.json").unlink()
        self.program('const count: number = "one";', packages="")
        self.assert_says(self.refusal(), "index.ts(2,7)", "not assignable")
