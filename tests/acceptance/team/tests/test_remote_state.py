"""`terraform_remote_state` on each backend."""

import json
from typing import Any

from .backends import S3, Azure, Backend, Gcs, Http, Pg
from .support import APPLY, SIMPLE, TOFU, TRUEUP, Team


def reader(kind: str, config: dict[str, Any], more: str = "") -> str:
    return f"""
data "terraform_remote_state" "it" {{
  backend  = "{kind}"
  config   = {json.dumps(config)}
  defaults = {{ word = "unused", extra = 1 }}
  {more}
}}
output "read" {{ value = data.terraform_remote_state.it.outputs }}
"""


class RemoteState(Team):
    def read(self, shared: Backend, workspace: str = "default") -> None:
        producer = self.checkout(TOFU, shared.block(), SIMPLE).setting(TF_WORKSPACE=workspace)
        main = reader(shared.kind, shared.settings, f'workspace = "{workspace}"')
        ours = self.checkout(TRUEUP, main)
        ours.fails("plan", saying=("Unable to find remote state", "main.tf line"))
        producer.ok(*APPLY, "-var=word=shared")
        ours.ok(*APPLY)
        self.assertEqual(ours.json("output", "-json", "read"), {"word": "shared", "extra": 1})
        ours.by(TOFU).expect_no_changes()

    def test_s3(self) -> None:
        self.read(S3(self, table=True), "blue")

    def test_gcs(self) -> None:
        self.read(Gcs(self), "blue")

    def test_pg(self) -> None:
        self.read(Pg(self), "blue")

    def test_azurerm(self) -> None:
        self.read(Azure(self), "blue")

    def test_http_even_while_it_is_locked(self) -> None:
        http = Http(self)
        self.read(http)
        http.server.locks[Http.PATH] = b'{"ID": "someone-else"}'
        self.checkout(TRUEUP, reader("http", http.settings)).ok("plan")

    def test_local(self) -> None:
        producer = self.checkout(TRUEUP, SIMPLE)
        for name in ("default", "blue"):
            producer.setting(TF_WORKSPACE=name).ok(*APPLY, f"-var=word={name}")
            state = producer.folder / "terraform.tfstate"
            config = {"path": str(state), "workspace_dir": f"{state}.d"}
            ours = self.checkout(TRUEUP, reader("local", config, f'workspace = "{name}"'))
            ours.ok(*APPLY)
            self.assertEqual(ours.json("output", "-json", "read")["word"], name)

    def test_validate_finds_mistakes_and_reaches_nothing(self) -> None:
        http = Http(self)
        ours = self.checkout(TRUEUP, reader("http", http.settings))
        ours.ok("validate")
        self.assertEqual(http.server.requests, [])
        ours.write("main.tf", reader("consul", {}))
        ours.ok("validate")
        ours.fails("plan", saying=('does not support the "consul" backend', "main.tf line"))
        for kind, config, words in (
            ("locl", {}, 'Did you mean "local"?'),
            ("local", {"path": ""}, "must not be empty"),
            ("http", {"pasword": "planted"}, 'no argument named "pasword"'),
        ):
            ours.write("main.tf", reader(kind, config))
            self.assertNotIn("planted", ours.fails("validate", saying=(words, "main.tf line")))
