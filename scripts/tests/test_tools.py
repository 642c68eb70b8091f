"""Where the tools go, which folders are refused, and when packages are installed again."""

import contextlib
import fcntl
import io
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from devtools.commands import ScriptError
from devtools.tools import PackageSet, Tools, Versions, lock_folder


class Scratch(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(" with spaces"))).resolve()
        self.enterContext(contextlib.redirect_stderr(io.StringIO()))


class Location(Scratch):
    def test_the_override_wins_over_the_cache_folder(self) -> None:
        cache = {"XDG_CACHE_HOME": str(self.root)}
        self.assertEqual(Tools.locate(cache).root, self.root / "trueup-tools")
        chosen = cache | {"TRUEUP_TOOLS": str(self.root / "mine")}
        self.assertEqual(Tools.locate(chosen).root, self.root / "mine")

    def test_empty_and_relative_settings_are_ignored(self) -> None:
        found = Tools.locate({"TRUEUP_TOOLS": "", "XDG_CACHE_HOME": "relative"})
        self.assertEqual(found.root, (Path.home() / ".cache/trueup-tools").resolve())


class Locking(Scratch):
    def test_a_foreign_folder_is_refused_and_untouched(self) -> None:
        (self.root / "py").mkdir()
        with (
            self.assertRaisesRegex(ScriptError, "not made by these scripts"),
            lock_folder(self.root),
        ):
            pass
        self.assertEqual(list(self.root.iterdir()), [self.root / "py"])

    def test_our_folder_is_accepted_again_and_locked_meanwhile(self) -> None:
        with lock_folder(self.root):
            (marker,) = self.root.iterdir()
            (self.root / "py").mkdir()
        with lock_folder(self.root), marker.open() as other, self.assertRaises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)


class PackageSets(Scratch):
    """The packages are files that hold their version."""

    def setUp(self) -> None:
        super().setUp()
        self.folder = self.root / "part"
        self.installs = 0
        self.packages = PackageSet(
            self.folder, {"a": "1", "b": "1"}, "recipe", self.present, self.add
        )
        self.packages.ensure(["a"])
        (self.folder / "trace").write_text("")  # gone if the folder is installed afresh

    def present(self, name: str) -> bool:
        return (self.folder / name).exists()

    def add(self, versions: Versions) -> None:
        self.installs += 1
        self.folder.mkdir(exist_ok=True)
        for name, version in versions.items():
            (self.folder / name).write_text(version)

    def contents(self) -> dict[str, str]:
        return {file.name: file.read_text() for file in self.folder.iterdir()}

    def test_it_grows_and_then_stays(self) -> None:
        for names in (["a"], ["b"], ["a"], ["a", "b"]):
            self.packages.ensure(names)
        self.assertEqual(self.installs, 2)
        self.assertEqual(self.contents(), {"a": "1", "b": "1", "trace": ""})

    def test_a_changed_pin_starts_over(self) -> None:
        replace(self.packages, pinned={"a": "2"}).ensure(["a"])
        self.assertEqual(self.contents(), {"a": "2"})

    def test_a_changed_recipe_starts_over(self) -> None:
        replace(self.packages, recipe="another").ensure(["a"])
        self.assertEqual(self.contents(), {"a": "1"})

    def test_a_deleted_package_starts_over(self) -> None:
        (self.folder / "a").unlink()
        self.packages.ensure(["a"])
        self.assertEqual(self.contents(), {"a": "1"})

    def test_a_torn_receipt_starts_over(self) -> None:
        (self.root / "part.json").write_text('{"basis": ')
        self.packages.ensure(["a"])
        self.assertEqual(self.contents(), {"a": "1"})

    def test_an_interrupted_installation_starts_over(self) -> None:
        def interrupted(_: Versions) -> None:
            (self.folder / "a").write_text("half")
            raise KeyboardInterrupt

        with self.assertRaises(KeyboardInterrupt):
            replace(self.packages, add=interrupted).ensure(["b"])
        self.packages.ensure(["a"])
        self.assertEqual(self.contents(), {"a": "1"})

    def test_an_installer_that_delivers_nothing_is_an_error(self) -> None:
        with self.assertRaisesRegex(ScriptError, "lacks b"):
            replace(self.packages, add=lambda _: None).ensure(["b"])
