"""Modules from Google Cloud Storage."""

import json

from .google import OnGoogle
from .support import APPLY, TOFU, TRUEUP, Checkout
from .test_s3_modules import archive, calls_of, module


class GcsModules(OnGoogle):
    def setUp(self) -> None:
        super().setUp()
        self.store = self.shared.bucket.put
        self.path = f"storage/v1/{self.shared.bucket.name}"
        self.base = f"gcs::https://www.googleapis.com/{self.path}"
        self.environment["GOOGLE_APPLICATION_CREDENTIALS"] = self.file("user.json", self.user())

    def calling(self, engine: str, *sources: str) -> Checkout:
        return self.checkout(engine, calls_of(sources), init=False).setting(**self.environment)

    def test_both_engines_install_the_same_modules(self) -> None:
        generation = self.store("net.zip", archive("net"))
        self.store("loose/", b"")
        self.store("loose/main.tf", module("loose").encode())
        self.store("loose/deep/er.txt", b"text")
        self.store("a b", archive("unnamed"))
        sources = (
            f"{self.base}/net.zip",
            f"www.googleapis.com/{self.path}/net.zip//inner",
            f"storage.googleapis.com/{self.path}/loose",
            f"{self.base}/a%20b?archive=zip",
            f"{self.base}/net.zip#{generation}",
        )
        results = []
        for engine, other in [(TOFU, TRUEUP), (TRUEUP, TOFU)]:
            self.google.requests.clear()
            checkout = self.calling(engine, *sources)
            checkout.ok("init")
            self.assertIn(generation, [it.args.get("generation") for it in self.google.requests])
            checkout.by(other).ok(*APPLY)
            self.assertEqual(checkout.word(), "net, inner net, loose, unnamed, net")
            installed = checkout.folder / ".terraform/modules"
            records = json.loads((installed / "modules.json").read_text())["Modules"]
            paths = {it.relative_to(installed) for it in installed.rglob("*")}
            results.append((paths, {it["Key"]: (it["Dir"], it["Source"]) for it in records}))
        self.assertEqual(results[0], results[1])

    def test_an_access_token_wins_and_a_plain_url_gets_no_login(self) -> None:
        self.store("net.zip", archive("net"))
        self.environment["GOOGLE_OAUTH_ACCESS_TOKEN"] = self.logins.issue("token")
        for engine in (TOFU, TRUEUP):
            self.google.callers.clear()
            self.calling(engine, f"{self.base}/net.zip").ok("get")
            self.assertEqual(set(self.google.callers), {("token", None)})
            plain = self.calling(engine, f"https://www.googleapis.com/{self.path}/net.zip")
            plain.fails("get", saying=("401",))

    def test_a_bad_source_is_refused_and_leaves_nothing(self) -> None:
        self.store("slip/main.tf", module("slip").encode())
        self.store("slip/../escaped", b"text")
        self.store("broken.zip", b"text")
        self.store("loose2/main.tf", b"")
        for source, words in [
            ("/absent.zip", "404"),
            ("/loose", "no object lies under it"),
            ("/slip", "outside the package"),
            ("/broken.zip", "cannot be unpacked"),
            ("/broken.zip#latest", "number of a generation"),
            ("", "is not of the form"),
        ]:
            ours = self.calling(TRUEUP, self.base + source)
            self.assertNotIn("planted", ours.fails("get", saying=(words, "main.tf")))
            self.assertEqual(list(ours.folder.glob(".terraform/modules/*/")), [])
