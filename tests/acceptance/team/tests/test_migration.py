"""`init -migrate-state` moves a state and its workspaces between any two backends."""

import shutil
import tempfile
from typing import Any

from .backends import S3, Azure, Backend, Gcs, Http, Pg
from .support import APPLY, SIMPLE, TOFU, TRUEUP, Checkout, Team

KINDS = ("local", "s3", "gcs", "azurerm", "pg", "http")


def content(checkout: Checkout, workspace: str) -> list[Any]:
    state = checkout.setting(TF_WORKSPACE=workspace).json("state", "pull")
    return [state["lineage"], state["outputs"], state["resources"]]


class EveryPair(Team):
    def setUp(self) -> None:
        local = Backend()
        local.kind, local.settings = "local", {}
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        servers = (local, S3(self), Gcs(self), Azure(self), Pg(self), Http(self))
        self.backends = {it.kind: it for it in servers}

    def block(self, kind: str, name: str) -> str:
        """A backend block for a place of this name, which no other name shares."""
        backend = self.backends[kind]
        match kind:
            case "local":
                path = f"{self.folder}/{name}"
                return backend.block(path=path, workspace_dir=f"{path}.d")
            case "gcs":
                return backend.block(prefix=name)
            case "pg":
                return backend.block(schema_name=name)
            case "http":
                return backend.block(**{k: f"{it}/{name}" for k, it in backend.settings.items()})
            case _:
                return backend.block(key=name)

    def test_opentofu_reads_what_trueup_moved(self) -> None:
        for source in KINDS:
            origin = self.checkout(TRUEUP, self.block(source, "origin"), SIMPLE)
            origin.ok(*APPLY)
            names = ["default"] if source == "http" else ["default", "blue"]
            if "blue" in names:
                origin.ok("workspace", "new", "blue")
                origin.ok(*APPLY, "-var=word=blue")
            states = {name: content(origin.by(TOFU), name) for name in names}
            for target in (it for it in KINDS if it != source):
                with self.subTest(source=source, target=target):
                    moved = self.checkout(TRUEUP, self.block(target, source), SIMPLE, init=False)
                    shutil.copytree(origin.folder / ".terraform", moved.folder / ".terraform")
                    moved.ok("init", "-migrate-state", "-force-copy")
                    # The http backend has room only for the selected workspace.
                    expected = {"default": states["blue"]} if target == "http" else states
                    found = {name: content(moved.by(TOFU), name) for name in expected}
                    self.assertEqual(found, expected)
