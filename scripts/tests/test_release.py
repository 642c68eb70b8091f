"""The release archives, and the check of the glibc version that a binary needs."""

import hashlib
import subprocess
import tarfile
import tempfile
import unittest
from pathlib import Path

from devtools import REPOSITORY, archive, targets
from devtools.commands import ScriptError


class Release(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.host_binary = self.file("host", b'#!/bin/sh\necho "printed by $*"\n')
        self.host_binary.chmod(0o755)

    def file(self, name: str, content: bytes) -> Path:
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def release(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        command = [REPOSITORY / "scripts/release", "--engine", self.host_binary, *arguments]
        return subprocess.run([*command, "--out", self.folder], capture_output=True, text=True)

    def test_a_foreign_binary_is_packed_with_the_pages_of_the_host_binary(self) -> None:
        foreign = self.file("foreign", b"cannot run here")
        file = archive.pack(foreign, "linux-aarch64", self.folder, self.host_binary)
        name = f"trueup-{archive.version()}-linux-aarch64"
        with tarfile.open(file) as packed:
            self.assertEqual(packed.extractfile(f"{name}/bin/trueup").read(), b"cannot run here")
            page = packed.extractfile(f"{name}/share/man/man1/trueup.1").read()
        self.assertEqual(page, b"printed by man\n")
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        self.assertEqual(Path(f"{file}.sha256").read_text(), f"{digest}  {name}.tar.gz\n")

    def test_the_tag_must_name_the_version(self) -> None:
        self.assertIn("the tag is v99.0.0", self.release("--tag", "v99.0.0").stderr)
        self.assertEqual(list(self.folder.glob("*.tar.gz")), [])
        printed = self.release("--tag", f"v{archive.version()}").stdout
        self.assertTrue(printed.endswith(f"-{targets.host_name()}.tar.gz\n"), printed)

    def test_a_binary_that_needs_a_newer_glibc_is_refused(self) -> None:
        old = b"\0GLIBC_2.2.5\0GLIBC_2.9\0GLIBC_2.17\0"
        targets.check_glibc(self.file("old", old))
        with self.assertRaisesRegex(ScriptError, "needs glibc 2.34"):
            targets.check_glibc(self.file("new", old + b"GLIBC_2.34\0"))
        with self.assertRaisesRegex(ScriptError, "no version of glibc"):
            targets.check_glibc(self.host_binary)
