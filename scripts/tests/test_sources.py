"""The linters get every script, whatever its name, and nothing generated."""

import tempfile
import unittest
from pathlib import Path

from devtools import sources

FILES = {
    "scripts/record-answers": "#!/usr/bin/env python3\n",
    "crates/a/tests/serve.py": "",
    ".ci/run": "#!/usr/bin/env bash\n",
    "scripts/old": "#!/bin/sh -e\n",
    "LICENSE": "python and bash\n",
    "target/debug/tool": "#!/bin/sh\n",
    "venv/pyvenv.cfg": "",
    "venv/lib/module.py": "",
    ".git/hooks/pre-commit": "#!/bin/sh\n",
}


class Sources(unittest.TestCase):
    def test_files_are_found_by_suffix_or_first_line(self) -> None:
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, text in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        python = {str(file): sources.is_test(file) for file in sources.find(root, "python")}
        self.assertEqual(python, {"crates/a/tests/serve.py": True, "scripts/record-answers": False})
        self.assertEqual(sources.find(root, "shell"), [Path(".ci/run"), Path("scripts/old")])
