"""What OpenTofu does in each step. A step runs only once after the same earlier steps."""

import gzip
import hashlib
import json
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from comparison import workspace
from comparison.cases import Step
from comparison.workspace import Observation
from devtools import pins
from devtools.commands import ScriptError

from .sandbox import Plugins, Sandbox, Snapshot


@dataclass(frozen=True)
class Oracle:
    tofu: Path
    plugins: Plugins
    cache: Path

    def run(self, steps: Sequence[Step], folder: Path) -> Iterator[tuple[Observation, Snapshot]]:
        """Yield what each step did, and what it left in the folder."""
        sandbox, key = Sandbox(folder, plugins=self.plugins), self._basis.copy()
        skipped: Snapshot | None = None
        for step in steps:
            key.update(json.dumps([step.files, step.shell, step.arguments]).encode())
            file = self.cache / f"{key.hexdigest()}.json.gz"
            if file.exists():
                seen, skipped = json.loads(gzip.decompress(file.read_bytes()))
                yield seen, skipped or {}
                continue
            if skipped:
                sandbox.restore(skipped)
            result, skipped = (sandbox.run(self.tofu, step), sandbox.snapshot()), None
            is_killed = min(result[0]["exit codes"].values()) < 0
            if is_killed or "Interrupt received" in folder.with_suffix(".log").read_text():
                raise ScriptError("OpenTofu was stopped by a signal")
            self.cache.mkdir(parents=True, exist_ok=True)
            partial = file.with_suffix(f".{threading.get_native_id()}")
            partial.write_bytes(gzip.compress(json.dumps(result).encode(), compresslevel=1))
            partial.replace(file)
            yield result

    def repeat(self, step: Step, before: Snapshot, folder: Path) -> Observation:
        """Run a step again without the cache, in a folder that is as the step before it left it."""
        sandbox = Sandbox(folder, plugins=self.plugins)
        if before:
            sandbox.restore(before)
        return sandbox.run(self.tofu, step)

    @cached_property
    def _basis(self) -> "hashlib._Hash":
        """Covers the tools' versions and the code that records a step, as these decide a result."""
        basis = hashlib.sha256(json.dumps(pins.CONDA).encode())
        for name in ("cluster.py", "normalise.py", "order.py", "workspace.py"):
            basis.update(Path(workspace.__file__).with_name(name).read_bytes())
        return basis
