"""Stacks whose states are in a backend that trueup.toml names."""

import json

from servers import StateServer
from strict_aws import REGION

from .support import Project

SAYS = "exports.said = pulumi.getProject() + pulumi.getStack();"


class Backends(Project):
    def backend(self, kind: str, file: str = "trueup.toml", **settings: object) -> None:
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        self.write(file, f"[backend.{kind}]\n{''.join(lines)}")

    def test_stacks_move_to_s3_and_read_each_other_there(self) -> None:
        self.program(f"""
            {SAYS}
            if (pulumi.getStack() === "dev") {{
                exports.theirs = new pulumi.StackReference("organization/app/prod").getOutput("said");
            }}
        """)
        self.up("-stack=prod", "-new-stack")
        s3 = self.aws.client("s3")
        s3.create_bucket(Bucket="stacks")
        endpoints = {f"endpoints.{it}": self.aws.url for it in ("s3", "sts", "iam")}
        place = {"key": "app", "region": REGION, "use_path_style": True, "use_lockfile": True}
        self.backend("s3", "trueup.toml", **place, **endpoints)
        self.assertIn("Backend initialization required", self.refusal())
        self.lab.succeed("init", "-backend-config=bucket=stacks", "-force-copy")
        self.assertEqual(self.outputs(), {"said": "appprod"})
        self.up("-stack=dev", "-new-stack")
        self.assertEqual(self.outputs("-stack=dev"), {"said": "appdev", "theirs": "appprod"})
        keys = [it["Key"] for it in s3.list_objects_v2(Bucket="stacks")["Contents"]]
        self.assertEqual(keys, ["env:/dev/app", "env:/prod/app"])

    def test_on_http_each_stack_of_each_project_has_its_own_address(self) -> None:
        server = self.enterContext(StateServer())
        self.program(SAYS)
        self.backend("http", address=f"{server.url}/app")
        self.assertIn("{stack}", self.refusal("init"))
        self.backend("http", address=server.url + "/app/{stack}")
        self.lab.succeed("init")
        self.up("-stack=prod", "-new-stack")
        self.write("other/Pulumi.yaml", "name: other\nruntime: nodejs\n")
        self.backend("http", "other/trueup.toml", address=server.url + "/other/{stack}")
        server.states["/other/live"] = server.states["/app/prod"].replace(b"appprod", b"theirs")
        self.program('exports.said = new pulumi.StackReference("o/other/live").getOutput("said");')
        self.up("-stack=dev", "-new-stack")
        self.assertEqual(self.outputs("-stack=dev"), {"said": "theirs"})
        self.assertEqual(sorted(server.states), ["/app/dev", "/app/prod", "/other/live"])

    def test_a_mistake_has_its_line_and_shows_no_value(self) -> None:
        for text, words in (
            ('[backend.http]\npasword = "planted"', 'Did you mean "password"?'),
            ('[backend.http]\npassword = "planted', "cannot be read"),
            ('[backend]\ntype = "planted"', "such as [backend.s3]"),
            ("\n[backend.consul]", 'the "consul" backend'),
        ):
            self.write("trueup.toml", text)
            said = self.refusal("init")
            self.assert_says(said, "trueup.toml line 2", words)
            self.assertNotIn("planted", said)
