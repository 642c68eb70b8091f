"""What scripts/check-structure reports, on small crates."""

import tempfile
import unittest
from pathlib import Path

from devtools.rust_source import count_lines
from devtools.rust_structure import problems

TEST_MODULE = "#[cfg(test)]\nmod tests {\n    use crate::a::A;\n    use std::os::fd::AsFd;\n}\n"


class Crates(unittest.TestCase):
    def crate(self, files: dict[str, str], name: str = "toy", manifest: str = "") -> Path:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()), name)
        for path, text in ({"lib.rs": ""} | files).items():
            (folder / "src" / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "src" / path).write_text(text)
        (folder / "Cargo.toml").write_text(manifest)
        return folder


class Circles(Crates):
    def circles(self, files: dict[str, str]) -> list[set[str]]:
        return [set(it.split("\n    ")[1:]) for it in problems(self.crate(files))]

    def test_two_files_that_import_each_other(self) -> None:
        files = {
            "a.rs": "use crate::b::{self, B as Other};\npub struct A;",
            "b.rs": "pub struct B(super::a::A);",
        }
        (circle,) = self.circles(files)
        self.assertEqual(circle, {"a.rs imports b from b.rs", "b.rs imports A from a.rs"})

    def test_a_circle_through_a_re_export(self) -> None:
        for re_export in ("pub use a::A;", "pub use a::*;"):
            files = {
                "lib.rs": f"{re_export}\npub use b::B;",
                "a.rs": "use crate::B;\npub struct A;",
                "b.rs": "use crate::A;\npub struct B;",
            }
            expected = {"a.rs imports B from b.rs", "b.rs imports A from a.rs"}
            self.assertEqual(self.circles(files), [expected])

    def test_folders_that_import_each_other_through_different_files(self) -> None:
        files = {
            "plan/mod.rs": "",
            "plan/rounds.rs": "use crate::order::edges::Edge;",
            "plan/change.rs": "pub struct Change;",
            "order/mod.rs": "use crate::plan::change::Change;",
            "order/edges.rs": "pub struct Edge;",
        }
        expected = {
            "plan/rounds.rs imports Edge from order/edges.rs",
            "order/mod.rs imports Change from plan/change.rs",
        }
        self.assertEqual(self.circles(files), [expected])

    def test_each_circle_is_reported_whatever_its_length(self) -> None:
        imports = {"a": "b", "b": "c", "c": "a", "x": "y", "y": "x"}
        files = {f"{k}.rs": f"pub fn f() {{ crate::{v}::f() }}" for k, v in imports.items()}
        self.assertEqual(sorted(map(len, self.circles(files))), [2, 3])

    def test_a_module_and_its_children_may_import_each_other(self) -> None:
        files = {
            "plan/mod.rs": "use rounds::Round;\npub struct Plan;",
            "plan/rounds.rs": "use super::Plan;\npub struct Round;",
        }
        self.assertEqual(self.circles(files), [])

    def test_tests_comments_and_strings_import_nothing(self) -> None:
        mentions = '// use crate::a::A;\n/* crate::a::A */\nconst S: &str = r#"crate::a::A "x""#;\n'
        files = {
            "a.rs": "use crate::b::B;\npub struct A;",
            "b.rs": f"{mentions}pub struct B;\n{TEST_MODULE}",
            "b/tests.rs": "use crate::a::A;",
        }
        self.assertEqual(self.circles(files), [])

    def test_code_after_a_test_module_or_a_quote_character_still_counts(self) -> None:
        for before in (TEST_MODULE, "#[cfg(test)]\nmod tests;\n", "const QUOTE: char = '\"';\n"):
            files = {
                "a.rs": "use crate::b::B;\npub struct A;",
                "b.rs": f'{before}pub struct B(crate::a::A);\nconst S: &str = "";\n',
            }
            self.assertEqual(len(self.circles(files)), 1, before)


class SystemCalls(Crates):
    def test_only_the_os_crate_may_call_the_system(self) -> None:
        for code in (
            "fn f() { libc::getuid(); }",
            "use rustix::fs;",
            "use std::os::unix::fs::symlink;",
            "use std::{io, os::fd::AsFd};",
            "use tokio::signal::unix::signal;",
        ):
            (problem,) = problems(self.crate({"a.rs": code}))
            self.assertRegex(problem, r"^src/a\.rs names \S+, which only the os crate may$")
            self.assertEqual(list(problems(self.crate({"a.rs": code}, name="os"))), [])

    def test_tests_and_users_of_the_os_crate_are_not_reported(self) -> None:
        files = {"b.rs": f"use trueup_os::symlink;\n{TEST_MODULE}", "tests/c.rs": "use libc::kill;"}
        crate = self.crate(files, manifest='[dev-dependencies]\nlibc = "1"')
        self.assertEqual(list(problems(crate)), [])

    def test_a_dependency_on_a_system_crate_is_reported(self) -> None:
        for table in ("dependencies", "target.'cfg(unix)'.dependencies"):
            (problem,) = problems(self.crate({}, manifest=f'[{table}]\nlibc = "1"'))
            self.assertIn("Cargo.toml depends on libc", problem)


class Lines(Crates):
    def test_blank_lines_comments_and_tests_are_not_counted(self) -> None:
        code = '//! About.\n\nconst S: &str = "one\n// two";\nfn f() {} // Why.\n'
        self.assertEqual(count_lines(self.crate({"a.rs": code + TEST_MODULE, "tests.rs": code})), 3)
