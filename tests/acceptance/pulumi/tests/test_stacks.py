"""Stacks, their configuration and secrets, and moving one in and out."""

import json
from typing import Any

from .support import ENCRYPTED, PASSPHRASE, SALT, Project

KIND = "4dabf18193072939515e22adb298388d"
SECRET, ASSET = "1b47061264138c4ac30d75fd1eb44270", "c44067f5952c0a294b673a41bacd8c17"
ARCHIVE = "0def7320c3a5731c473e5ecbe6d01bc7"


def recorded(token: str, name: str, **fields: Any) -> dict[str, Any]:
    return {"urn": f"urn:pulumi:dev::app::{token}::{name}", "type": token, **fields}


class Stacks(Project):
    def test_each_stack_has_its_own_settings_and_state_and_can_read_another(self) -> None:
        self.settings(config={"size": {"type": "integer", "default": 1}, "color": "red"})
        self.write("Pulumi.prod.yaml", "config:\n  app:size: 1.10\n")
        self.program("""
            const config = new pulumi.Config();
            exports.said = `${pulumi.getStack()} ${config.get("size")} ${config.get("color")}`;
            if (pulumi.getStack() === "dev") {
                exports.theirs = new pulumi.StackReference("organization/app/prod").getOutput("said");
            }
        """)
        self.assertIn("has no trueup state", self.refusal("plan", "-stack=dev", "-new-stack"))
        self.up()
        self.lab.succeed("up", "-auto-approve", "-stack", "dev", "-new-stack")
        self.assertEqual(self.outputs(), {"said": "dev 1 red", "theirs": "prod 1.10 red"})
        self.environment(PULUMI_STACK="prod")
        self.assertEqual(self.outputs(), {"said": "prod 1.10 red"})

    def test_secrets_are_neither_shown_nor_stored_in_clear(self) -> None:
        secure = {name: {"secure": text} for name, text in ENCRYPTED.items()}
        config = {"token": secure["hunter2-token"], "db": {"key": secure["nested-secret"]}}
        self.configure(config, encryptionsalt=SALT)
        self.program(
            """
            const config = new pulumi.Config();
            console.log("printed", config.require("token"));
            exports.pet = new random.RandomPet("pet", { prefix: config.requireSecret("token") }).prefix;
            exports.nested = config.requireSecretObject("db").key;
            exports.key = new tls.PrivateKey("key", { algorithm: "ED25519" }).privateKeyPem;
            exports.hex = new random.RandomId("id", { byteLength: 9 }, { additionalSecretOutputs: ["hex"] }).hex;
            """,
            "random tls",
        )
        self.assertIn("Missing passphrase", self.refusal())
        self.environment(PULUMI_CONFIG_PASSPHRASE="wrong")
        self.assertIn("Wrong passphrase", self.refusal())
        self.environment(PULUMI_CONFIG_PASSPHRASE=PASSPHRASE)
        shown = self.lab.succeed("plan", "-out=saved.plan").output + self.up("saved.plan")
        self.assertIn("printed (sensitive value)", shown)
        outputs = self.outputs()
        self.assertEqual((outputs["pet"], outputs["nested"]), ("hunter2-token", "nested-secret"))
        self.lab.expect_empty_plan("after the apply")
        files = [*self.folder.glob("terraform.tfstate.d/dev/*"), self.folder / "saved.plan"]
        stored = "".join(file.read_text() for file in files)
        for secret in ("hunter2", "nested-secret", "PRIVATE KEY", outputs["hex"]):
            self.assertNotIn(secret, shown + stored)

    def export(self, trust: str, source: str) -> dict[str, Any]:
        """Create a role, a function and a parameter, and export a stack that holds them."""
        role = self.aws.client("iam").create_role(
            RoleName="role-1a2b3c4", AssumeRolePolicyDocument=trust
        )
        arn, name = role["Role"]["Arn"], "fn-5d6e7f8"
        code = {"ZipFile": (self.folder / "code.zip").read_bytes()}
        self.aws.client("lambda").create_function(
            FunctionName=name, Role=arn, Runtime="nodejs20.x", Handler="index.handler", Code=code
        )
        self.aws.client("ssm").put_parameter(
            Name="key-9a8b7c6", Value="exported-secret", Type="SecureString"
        )
        secret = {KIND: SECRET, "ciphertext": ENCRYPTED['"exported-secret"']}
        archive = {KIND: ARCHIVE, "assets": {"index.js": {KIND: ASSET, "text": source}}}
        provider = recorded("pulumi:providers:aws", "default_7_31_0", custom=True, id="1")

        def managed(token: str, name: str, /, **outputs: Any) -> dict[str, Any]:
            cited = f"{provider['urn']}::1"
            return recorded(
                token, name, custom=True, provider=cited, id=outputs["name"], outputs=outputs
            )

        function = {
            "role": arn,
            "runtime": "nodejs20.x",
            "handler": "index.handler",
            "code": archive,
        }
        resources = [
            recorded("pulumi:pulumi:Stack", "app-dev", outputs={"name": name}),
            provider,
            managed("aws:iam/role:Role", "role", name="role-1a2b3c4", forceDetachPolicies=False),
            managed(
                "aws:lambda/function:Function",
                "fn",
                name=name,
                publish=False,
                skipDestroy=False,
                **function,
            ),
            managed(
                "aws:ssm/parameter:Parameter", "key", name="key-9a8b7c6", value=secret, __meta="{}"
            ),
            recorded("aws:s3/bucket:Bucket", "read", custom=True, external=True, id="theirs"),
        ]
        return {
            "secrets_providers": {"type": "passphrase", "state": {"salt": SALT}},
            "resources": resources,
        }

    def test_a_stack_moves_in_with_an_empty_plan_and_out_again(self) -> None:
        allowed = {
            "Effect": "Allow",
            "Action": "sts:AssumeRole",
            "Principal": {"Service": "lambda.amazonaws.com"},
        }
        trust = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
        source = "exports.handler = async () => 'v1';\n"
        deployment, checkpoint = self.export(trust, source), ".pulumi/stacks/app/dev.json"
        self.write(checkpoint, json.dumps({"version": 3, "checkpoint": {"latest": deployment}}))
        self.write("export.json", json.dumps({"version": 3, "deployment": deployment}))
        self.environment(PULUMI_CONFIG_PASSPHRASE=PASSPHRASE)
        program = f"""
            const role = new aws.iam.Role("role", {{ assumeRolePolicy: {trust} }});
            const file = new pulumi.asset.StringAsset({json.dumps(source)});
            const code = new pulumi.asset.AssetArchive({{ "index.js": file }});
            const settings = {{ role: role.arn, runtime: "nodejs20.x", handler: "index.handler", code }};
            exports.name = new aws.lambda.Function("fn", settings).name;
            new aws.ssm.Parameter("key", {{ type: "SecureString", value: pulumi.secret("exported-secret") }});
        """
        self.program(program, "aws")
        self.assert_says(self.refusal(), "Stack not imported", "state import-pulumi", checkpoint)
        move_in = ("state", "import-pulumi")
        self.assertIn("another stack", self.refusal(*move_in, "-stack=prod", "export.json"))
        self.assertIn("not JSON", self.refusal(*move_in, "index.js"))
        self.assertIn("Imported 3 resources", self.lab.engine.run(*move_in, "export.json").output)
        self.assertIn("already has", self.refusal(*move_in, checkpoint))
        self.lab.expect_empty_plan("after the import")
        self.lab.expect_no_writes("while moving in")
        listed = json.loads(self.lab.engine.run("state", "export-pulumi").output)["resources"]
        ids = {it["logicalName"]: it["id"] for it in listed}
        self.assertEqual(ids, {"role": "role-1a2b3c4", "fn": "fn-5d6e7f8", "key": "key-9a8b7c6"})
