"""No value derived from a secret is stored unencrypted next to its encrypted object."""

import hashlib
import json

from .support import PASSPHRASE, SALT, Project

PIN = "pin-4821"
MD5, SHA256 = (hashlib.new(it, PIN.encode()).hexdigest() for it in ("md5", "sha256"))
STATE = "terraform.tfstate.d/dev/terraform.tfstate"
CONFIG = {"aws:s3UsePathStyle": True}
PROGRAM = f"""
    const pin = pulumi.secret("{PIN}");
    new aws.s3.BucketObjectv2("text", {{ bucket: "site", content: pin }});
    const source = pin.apply(it => new pulumi.asset.StringAsset(it));
    new aws.s3.BucketObjectv2("file", {{ bucket: "site", source }});
    exports.pin = pin;
"""


class Digests(Project):
    def setUp(self) -> None:
        super().setUp()
        self.aws.client("s3").create_bucket(Bucket="site")
        self.environment(PULUMI_CONFIG_PASSPHRASE=PASSPHRASE)
        self.program(PROGRAM, "aws")

    def revealed(self) -> set[str]:
        """The unencrypted content of the state, its backups and saved plans."""
        files = [*self.folder.glob(f"{STATE}*"), *self.folder.glob("*.plan")]
        stored = "".join(file.read_text() for file in files)
        return {it for it in (PIN, MD5, SHA256) if it in stored}

    def test_digests_are_encrypted_and_still_show_drift(self) -> None:
        self.configure(CONFIG, encryptionsalt=SALT)
        self.up()
        self.aws.client("s3").put_object(Bucket="site", Key="text", Body=b"edited")
        planned = self.lab.succeed("plan", "-out=saved.plan").output
        self.assert_says(planned, "aws_s3_object.text", "changed outside of trueup, as etag shows")
        self.assertEqual(self.revealed(), set())

        # This is where earlier releases kept them.
        state = json.loads((self.folder / STATE).read_text())
        baselines = {"aws_s3_object.file": {"attribute": "etag", "witness": MD5}}
        self.write(STATE, json.dumps(state | {"trueup": {"version": 1, "baselines": baselines}}))
        self.assertEqual(self.revealed(), {MD5})
        self.assertIn("0 added, 0 changed, 0 destroyed", self.up())
        self.assertEqual(self.revealed(), set())

    def test_a_stack_that_gains_a_passphrase_keeps_no_clear_backup(self) -> None:
        self.configure(CONFIG)
        self.up()
        self.assertEqual(self.revealed(), {PIN, MD5, SHA256})
        self.configure(CONFIG, encryptionsalt=SALT)
        self.assertEqual(self.lab.engine.run("taint", "aws_s3_object.text").code, 0)
        self.assertEqual(self.revealed(), set())
        backup = self.lab.engine.run("state", "list", f"-state={STATE}.backup").output
        self.assertEqual(backup.split(), ["aws_s3_object.file", "aws_s3_object.text"])
