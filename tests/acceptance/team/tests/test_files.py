"""State files that need neither a backend nor a key, whatever the project declares."""

import json

from .backends import Http
from .support import APPLY, SIMPLE, TRUEUP, Team
from .test_init import backend
from .test_sharing import ENCRYPTION


class PulledCopies(Team):
    def test_they_are_read_and_edited_in_any_project(self) -> None:
        ours = self.checkout(TRUEUP, SIMPLE)
        ours.ok(*APPLY)
        pulled, http = ours.ok("state", "pull"), Http(self)
        for block in (http.block(), ENCRYPTION, backend("consul")):
            ours = self.checkout(TRUEUP, block, SIMPLE, init=False)
            ours.write("copy", pulled)
            self.assertEqual(ours.ok("output", "-state=copy", "-raw", "word"), "one")
            self.assertEqual(ours.ok("state", "list", "-state=copy"), "terraform_data.a\n")
            ours.ok("state", "show", "-state=copy", "terraform_data.a")
            ours.ok("taint", "-state=copy", "terraform_data.a")
            self.assertIn("tainted", ours.ok("show", "copy"))
            ours.fails(*APPLY, "-state=copy")
            ours.ok("state", "mv", "-state=copy", "-state-out=out", *["terraform_data.a"] * 2)
            self.assertEqual(len(json.loads((ours.folder / "out").read_text())["resources"]), 1)
        self.assertEqual(http.server.requests, [])

    def test_what_leaves_an_encrypted_state_stays_encrypted(self) -> None:
        ours = self.checkout(TRUEUP, ENCRYPTION, SIMPLE)
        ours.ok(*APPLY, "-var=word=planted")
        flags = ("-state=terraform.tfstate", "-state-out=out")
        ours.ok("state", "mv", *flags, *["terraform_data.a"] * 2)
        self.assertNotIn("planted", (ours.folder / "out").read_text())


class FirstLocalBackend(Team):
    def test_init_asks_nothing_where_it_has_a_state_or_is_told_to_reconfigure(self) -> None:
        ours = self.checkout(TRUEUP, SIMPLE)
        ours.ok(*APPLY, "-state=own", "-var=word=own")
        ours.ok(*APPLY)
        stray = (ours.folder / "terraform.tfstate").read_bytes()
        ours.write("backend.tf", backend("local", 'path = "own"'))
        ours.ok("init", "-input=false")
        self.assertEqual(ours.word(), "own")
        ours.write("backend.tf", backend("local", 'path = "new"'))
        ours.ok("init", "-input=false", "-reconfigure")
        self.assertEqual(ours.json("output", "-json"), {})
        self.assertEqual((ours.folder / "terraform.tfstate").read_bytes(), stray)

    def test_a_saved_plan_needs_no_init_after_another_backend_was_unset(self) -> None:
        ours = self.checkout(TRUEUP, Http(self).block(), SIMPLE)
        ours.write("main.tf", SIMPLE)
        ours.ok("init", "-reconfigure")
        ours.write("backend.tf", backend("local", 'path = "own"'))
        ours.ok("plan", "-out=p")
        ours.ok("apply", "p")
        self.assertIn("terraform_data", (ours.folder / "own").read_text())
