"""A workspace that needs no `init`, and whose contents can be saved and put back."""

import json
import shutil
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from comparison.cases import Step
from comparison.normalise import Names
from comparison.workspace import Commands, Observation, Workspace
from devtools.commands import ScriptError

Snapshot = dict[str, Any]

_PLUGINS = ("external", "kubernetes")
_LOCK_FILE = ".terraform.lock.hcl"
_SAVED = ("**/main.tf", "*.json", "*.tfstate", "cluster/*", "refuse-*")


@dataclass
class Plugins:
    """Runs `init` once for each set of providers, for all sandboxes to share."""

    tofu: Path
    folder: Path
    lock: threading.Lock = field(default_factory=threading.Lock)

    def installed(self, names: list[str]) -> Path:
        folder = self.folder / "-".join(names)
        with self.lock:
            if not (folder / _LOCK_FILE).exists():
                folder.mkdir(parents=True, exist_ok=True)
                (folder / "main.tf").write_text("".join(f'provider "{it}" {{}}\n' for it in names))
                done = subprocess.run([self.tofu, "init"], cwd=folder, capture_output=True)
                if done.returncode != 0:
                    raise ScriptError(f"`tofu init` failed: {done.stderr.decode()}")
        return folder


@dataclass(kw_only=True)
class Sandbox(Workspace):
    plugins: Plugins

    def run(self, engine: Path, step: Step) -> Observation:
        # No generated state holds the cluster's port, and another process may have taken it since.
        self.port = 0
        return super().run(engine, step)

    def install(self, commands: Commands, needed: frozenset[str]) -> bool:
        self._link(needed)
        return True

    def _link(self, needed: frozenset[str]) -> None:
        """Leave in the folder what `init` would."""
        data = self.folder / ".terraform"
        (data / "modules").mkdir(parents=True, exist_ok=True)
        # A generated module is in a folder that is named after its call.
        folders = (it.parent.relative_to(self.folder) for it in self.folder.glob("*/**/main.tf"))
        modules = [
            {"Key": ".".join(it.parts), "Source": f"./{it.name}", "Dir": str(it)} for it in folders
        ]
        (data / "modules/modules.json").write_text(json.dumps({"Modules": modules}))
        if names := [name for name in _PLUGINS if any(name in it for it in needed)]:
            shared = self.plugins.installed(names)
            shutil.copy(shared / _LOCK_FILE, self.folder)
            (data / "providers").unlink(missing_ok=True)
            (data / "providers").symlink_to(shared / ".terraform/providers")

    def snapshot(self) -> Snapshot:
        files, names = self.files(*_SAVED), dict(self.names.seen)
        return {"files": files, "names": names, "installed": sorted(self.installed)}

    def restore(self, snapshot: Snapshot) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.write(snapshot["files"])
        self.names, self.installed = (
            Names(dict(snapshot["names"])),
            frozenset(snapshot["installed"]),
        )
        self._link(self.installed)
