"""Workspaces, locks and the state commands, on each backend."""

import json
import re

from harness.lab import eventually

from .backends import S3, Azure, Backend, Gcs, Http, Pg
from .support import APPLY, SIMPLE, TIMEOUT, TOFU, TRUEUP, Checkout, Team


class Workspaces(Team):
    def share(self, block: str) -> None:
        ours = self.checkout(TRUEUP, block, SIMPLE)
        theirs = ours.by(TOFU)
        ours.ok("workspace", "new", "empty")
        theirs.ok("workspace", "new", "theirs")
        ours.ok(*APPLY, "-var=word=two")
        ours.fails("workspace", "new", "empty", saying=("already exists",))
        ours.write("pulled", ours.ok("state", "pull"))
        ours.ok("workspace", "new", "-state=pulled", "copy")
        self.assertEqual(theirs.word(), "two")
        listed = ours.ok("workspace", "list")
        self.assertEqual(listed.split(), ["default", "*", "copy", "empty", "theirs"])
        self.assertEqual(listed, theirs.ok("workspace", "list"))
        ours.ok("plan", "-out=p")
        ours.ok("workspace", "select", "default")
        ours.fails("apply", "p", saying=("another workspace",))
        ours.fails("workspace", "delete", "theirs", saying=("terraform_data.a",))
        ours.ok("workspace", "delete", "-force", "theirs")
        ours.ok("workspace", "delete", "empty")
        ours.ok("workspace", "select", "-or-create", "theirs")
        self.assertEqual(theirs.ok("workspace", "list").split(), ["default", "copy", "*", "theirs"])
        self.assertEqual(ours.json("output", "-json"), {})

    def test_s3(self) -> None:
        self.share(S3(self, table=True).block(workspace_key_prefix="spaces"))

    def test_gcs(self) -> None:
        self.share(Gcs(self).block(prefix="/é +%/a"))

    def test_pg(self) -> None:
        self.share(Pg(self).block())

    def test_azurerm(self) -> None:
        self.share(Azure(self).block(key="é +%&?#/a"))

    def test_local(self) -> None:
        self.share('terraform {\n backend "local" { workspace_dir = "spaces" }\n}\n')

    def test_http_has_none(self) -> None:
        http = Http(self)
        ours = self.checkout(TRUEUP, http.block(), SIMPLE)
        ours.fails("workspace", "new", "blue", saying=("not supported",))
        ours.setting(TF_WORKSPACE="blue").fails(*APPLY, saying=("not supported",))
        self.assertEqual(http.server.states, {})

    def test_init_settles_a_selection_that_the_backend_lacks(self) -> None:
        ours = self.checkout(TRUEUP, Pg(self).block(), SIMPLE)
        ours.write(".terraform/environment", "gone")
        ours.ok("init")
        self.assertEqual(ours.ok("workspace", "show"), "default\n")
        ours.ok("workspace", "new", "blue")
        ours.write(".terraform/environment", "gone")
        ours.fails("init", "-input=false", saying=('"gone" does not exist',))
        ours.ok("init", typed="2\n")
        self.assertEqual(ours.ok("workspace", "show"), "blue\n")


class StateCommands(Team):
    def edit(self, shared: Backend) -> None:
        ours = self.checkout(TRUEUP, shared.block(), SIMPLE)
        ours.ok("import", "terraform_data.a", "given-id")
        ours.ok(*APPLY)
        self.assertIn("given-id", ours.ok("state", "show", "terraform_data.a"))
        self.assertIn("given-id", ours.ok("show"))
        self.assertIn("given-id", ours.ok("console", typed="terraform_data.a.id\n"))
        ours.ok("drift")
        ours.write("old", ours.ok("state", "pull"))
        ours.ok("taint", "terraform_data.a")
        ours.ok("state", "mv", "terraform_data.a", "terraform_data.b")
        (resource,) = shared.state()["resources"]
        self.assertEqual((resource["name"], resource["instances"][0]["status"]), ("b", "tainted"))
        ours.fails("state", "rm", "terraform_data.none")
        ours.ok("state", "rm", "terraform_data.b")
        self.assertEqual(shared.state()["resources"], [])
        ours.fails("state", "push", "old", saying=("over newer state",))
        ours.ok("state", "push", "-force", "old")
        ours.ok("state", "rm", "-state=old", "terraform_data.a")
        ours.by(TOFU).expect_no_changes()
        self.assertEqual(list(ours.folder.glob("terraform.tfstate*")), [])

    def test_s3(self) -> None:
        self.edit(S3(self, table=True))

    def test_pg(self) -> None:
        self.edit(Pg(self))

    def test_http(self) -> None:
        self.edit(Http(self))


class Locks(Team):
    def unlock_after_a_kill(self, shared: Backend) -> None:
        ours = self.checkout(TRUEUP, shared.block(), SIMPLE)
        for holder, breaker in ((TOFU, TRUEUP), (TRUEUP, TOFU)):
            with ours.by(holder).held_at_gate("-replace=terraform_data.a", code=None) as running:
                running.kill()
            lock = re.findall(r"ID: ([0-9a-f-]{36})", ours.fails("plan"))[0]
            ours.fails("force-unlock", "-force", "another-id")
            ours.fails("force-unlock", lock, typed="no\n", saying=("cancelled",))
            ours.fails("plan", saying=(lock,))
            ours.by(breaker).ok("force-unlock", lock, typed="yes\n")
            ours.ok(*APPLY)

    def test_force_unlock_on_s3(self) -> None:
        self.unlock_after_a_kill(S3(self, table=True))

    def test_force_unlock_on_azurerm(self) -> None:
        self.unlock_after_a_kill(Azure(self))

    def test_force_unlock_on_http(self) -> None:
        self.unlock_after_a_kill(Http(self))

    def test_force_unlock_on_pg_ends_the_holders_session(self) -> None:
        ours = self.checkout(TRUEUP, Pg(self).block(), SIMPLE)
        ours.ok(*APPLY)
        with ours.by(TOFU).held_at_gate(code=None):
            lock = re.findall(r"pid-\d+", ours.fails("plan"))[0]
            ours.ok("force-unlock", "-force", lock)
            ours.ok("plan")

    def on_http(self) -> tuple[Checkout, dict[str, bytes]]:
        http = Http(self)
        return self.checkout(TRUEUP, http.block(), SIMPLE), http.server.locks

    def test_an_interrupt_ends_the_wait(self) -> None:
        ours, locks = self.on_http()
        locks[Http.PATH] = held = json.dumps({"ID": "someone-else"}).encode()
        waiting = ours.start(*APPLY, "-lock-timeout=1h")
        eventually(lambda: "Acquiring state lock" in waiting.output, TIMEOUT)
        waiting.interrupt()
        self.assertIn("Operation cancelled", waiting.wait(1))
        self.assertEqual(locks, {Http.PATH: held})

    def test_an_interrupt_or_an_error_gives_the_lock_back(self) -> None:
        ours, locks = self.on_http()
        with ours.held_at_gate(code=None) as running:
            self.assertTrue(locks)
            running.interrupt()
            running.wait(1)
        self.assertEqual(locks, {})
        for args in (("apply",), ("untaint", "terraform_data.a"), ("state", "mv", "a.b", "a.c")):
            ours.fails(*args)
            self.assertEqual(locks, {})
