"""Modules from S3."""

import io
import json
import tempfile
import zipfile

from werkzeug.serving import make_ssl_devcert

from servers import Relay

from .backends import S3
from .support import APPLY, TOFU, TRUEUP, Checkout, Team


def module(word: str) -> str:
    return f'output "word" {{ value = "{word}" }}\n'


def archive(word: str) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as contents:
        contents.writestr("main.tf", module(word))
        contents.writestr("inner/main.tf", module(f"inner {word}"))
    return packed.getvalue()


def calls_of(sources: tuple[str, ...]) -> str:
    """A configuration that calls each source, and joins their words in its output."""
    calls = [f'module "m{n}" {{ source = "{it}" }}\n' for n, it in enumerate(sources)]
    words = ", ".join(f"module.m{n}.word" for n in range(len(sources)))
    return "".join(calls) + f'output "word" {{ value = join(", ", [{words}]) }}\n'


class Modules(Team):
    def setUp(self) -> None:
        self.shared = S3(self)
        # OpenTofu speaks only HTTPS to a store that a source names.
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.tls = make_ssl_devcert(f"{folder}/store", host="localhost")
        port = self.enterContext(Relay(self.shared.aws.url, self.tls)).port
        self.base = f"s3::https://localhost:{port}/{S3.BUCKET}"

    def store(self, key: str, body: bytes | str) -> str:
        return str(self.shared.s3.put_object(Bucket=S3.BUCKET, Key=key, Body=body).get("VersionId"))

    def calling(self, engine: str, *sources: str) -> Checkout:
        checkout = self.checkout(engine, calls_of(sources), init=False)
        return checkout.setting(AWS_CA_BUNDLE=self.tls[0])

    def test_both_engines_install_the_same_modules(self) -> None:
        enabled = {"Status": "Enabled"}
        self.shared.s3.put_bucket_versioning(Bucket=S3.BUCKET, VersioningConfiguration=enabled)
        version = self.store("net.zip", archive("old"))
        self.store("net.zip", archive("new"))
        self.store("loose/", "")
        self.store("loose/main.tf", module("loose"))
        self.store("loose/deep/er.txt", "text")
        self.store("a b", archive("unnamed"))
        sources = (
            f"{self.base}/net.zip",
            f"{self.base}/net.zip//inner?version={version}",
            f"{self.base}/loose",
            f"{self.base}/a%20b?archive=zip&aws_access_key_id=k&aws_access_key_secret=s",
        )
        trees = []
        for engine, other in [(TOFU, TRUEUP), (TRUEUP, TOFU)]:
            checkout = self.calling(engine, *sources)
            checkout.ok("init")
            checkout.by(other).ok(*APPLY)
            self.assertEqual(checkout.word(), "new, inner old, loose, unnamed")
            installed = checkout.folder / ".terraform/modules"
            records = json.loads((installed / "modules.json").read_text())["Modules"]
            paths = {it.relative_to(installed) for it in installed.rglob("*")}
            trees.append((paths, {it["Key"]: it["Dir"] for it in records}))
        self.assertEqual(trees[0], trees[1])

    def test_a_bad_source_is_refused_and_leaves_nothing(self) -> None:
        self.store("slip/main.tf", module("slip"))
        self.store("slip//escaped", "text")
        self.store("broken.zip", "text")
        for source, words in [
            ("/absent.zip?aws_access_key_id=k&aws_access_key_secret=hush", "NoSuchKey"),
            ("-absent/net.zip", "NoSuchBucket"),
            ("/absent", "no object lies under it"),
            ("/slip", "outside the package"),
            ("/broken.zip", "cannot be unpacked"),
            ("/broken.zip?aws_profile=absent", "no profile"),
            ("/broken.zip?colour=hush", 'does not support "colour"'),
        ]:
            ours = self.calling(TRUEUP, self.base + source)
            self.assertNotIn("hush", ours.fails("get", saying=(words, "main.tf")))
            self.assertEqual(list(ours.folder.glob(".terraform/modules/*/")), [])
