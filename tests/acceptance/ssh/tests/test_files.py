"""The file provisioner."""

import os
import random
from pathlib import Path

from team.tests.support import APPLY, TRUEUP

from .support import BOTH, SshTest, connection, inline, provisioner, resource


def upload(**values: object) -> str:
    return provisioner("file", **values)


def tree(folder: Path) -> dict[str, tuple[int, bytes | None]]:
    """The mode and the contents of everything in a folder."""
    return {
        str(it.relative_to(folder)): (it.lstat().st_mode, it.read_bytes() if it.is_file() else None)
        for it in folder.rglob("*")
    }


class Files(SshTest):
    def test_uploads_leave_the_same_files_as_opentofus(self) -> None:
        # This is larger than a channel's window, so the upload has to wait for the receiver.
        large, trees = random.Random(0).randbytes(5_000_000), []
        odd = "a b;$(touch made)'\"*é"
        for engine in BOTH:
            server = self.server()
            for name in ("whole", "contents", "slash", odd):
                (server.home / name).mkdir()
            (server.home / "text").write_text("an older and longer text")
            uploads = (
                upload(content="é\n", destination="text"),
                upload(content="", destination=f"{server.home}/empty"),
                upload(content="odd", destination=f"{odd}/{odd}"),
                upload(content="slash", destination="slash/"),
                upload(source="large", destination="large copy"),
                upload(source="~/site/run", destination="from-home"),
                upload(source="site", destination="whole"),
                upload(source="site", destination="renamed"),
                upload(source="site/", destination="contents"),
                upload(source="site/", destination=odd),
            )
            project = self.project(engine, resource(connection(server), *uploads))
            (project.folder / "large").write_bytes(large)
            for name in ("site/run", "site/.hidden", f"site/sub/{odd}", "elsewhere/linked"):
                project.write(name, name)
            (project.folder / "site/run").chmod(0o700)
            (project.folder / "site/hollow").mkdir()
            (project.folder / "site/folder link").symlink_to("../elsewhere")
            project.setting(HOME=str(project.folder)).ok(*APPLY)
            trees.append(tree(server.home))
        self.assertEqual(sorted(trees[1]), sorted(trees[0]))
        self.assertEqual([name for name, it in trees[0].items() if trees[1][name] != it], [])
        self.assertTrue(trees[1]["large copy"][1] == large)
        expected = {"whole/site/run", "renamed/run", "contents/folder link/linked", "slash/slash"}
        self.assertLessEqual(expected, set(trees[1]))
        self.assertNotIn("made", trees[1])

    def test_a_link_to_a_file_in_a_folder_is_followed(self) -> None:
        server = self.server()
        body = resource(connection(server), upload(source="site", destination="."))
        project = self.project(TRUEUP, body)
        project.write("site/file", "longer than the link")
        (project.folder / "site/link").symlink_to("file")
        project.ok(*APPLY)
        self.assertEqual(tree(server.home)["site/link"][1], b"longer than the link")

    def test_a_destination_may_look_like_an_option(self) -> None:
        server = self.server()
        (server.home / "-d").mkdir()
        body = resource(connection(server), upload(content="text", destination="-d/-r"))
        self.project(TRUEUP, body).ok(*APPLY)
        self.assertEqual((server.home / "-d/-r").read_text(), "text")

    def test_a_tilde_means_the_remote_home(self) -> None:
        server = self.server()
        block = connection(server, script_path="~/script")
        body = resource(block, upload(content="text", destination="~/file"), inline("true"))
        self.project(TRUEUP, body).ok(*APPLY)
        self.assertEqual(sorted(tree(server.home)), ["file", "script"])

    def test_each_failure_says_what_is_wrong(self) -> None:
        server, local = self.server(), self.project(TRUEUP).folder
        for name in ("two/a", "two/b", "loop/a", "lines/a\nC0644 1 b"):
            (local / name).parent.mkdir(exist_ok=True)
            (local / name).touch()
        (local / "loop/self").symlink_to(".")
        os.mkfifo(local / "pipe")
        (server.home / "folder").mkdir()
        cases = {
            "a local file cannot be read: No such file": {"source": "absent"},
            "not a regular file": {"source": f"{local}/pipe"},
            "a symbolic link leads to a folder that holds it": {"source": f"{local}/loop"},
            "holds a line break": {"source": f"{local}/lines/"},
            "scp: new: No such file": {"source": f"{local}/two/", "destination": "new"},
            "scp: no/: No such file": {"content": "", "destination": "no/file"},
            "folder: Is a directory": {"content": "", "destination": "folder"},
            "destination holds an empty": {"content": "", "destination": ""},
            "may hold a secret": {"content": "", "destination": Path('sensitive(upper("hush/x"))')},
        }
        block = connection(server)
        bodies = {k: block + upload(**{"destination": "folder"} | v) for k, v in cases.items()}
        self.assertNotIn("HUSH", self.expect_failures(TRUEUP, bodies))
        self.assertEqual(list(tree(server.home)), ["folder"])

    def test_a_login_that_does_not_start_scp_is_explained(self) -> None:
        text = upload(content="text", destination="file")
        servers = {
            "has no scp": self.server("SetEnv PATH=/nowhere"),
            "Please log in as ubuntu": self.server(
                "ForceCommand echo Please log in as ubuntu; cat"
            ),
        }
        self.expect_failures(TRUEUP, {k: connection(it) + text for k, it in servers.items()})

    def test_a_receiver_that_goes_away_ends_a_large_upload(self) -> None:
        server = self.server(r"ForceCommand printf '\0'; read line; printf '\0'; exit 3")
        body = resource(connection(server), upload(source="large", destination="file"))
        project = self.project(TRUEUP, body)
        (project.folder / "large").write_bytes(bytes(8_000_000))
        project.fails(*APPLY, saying=("the remote scp exited with 3",))
