"""A backend fails, or somebody interferes, half way through an apply."""

import json
import re

from werkzeug import Request, Response

from strict_aws.faults import Fault

from .backends import S3, Backend, Http, Pg
from .support import APPLY, SIMPLE, TIMEOUT, TOFU, TRUEUP, Checkout, Team, eventually
from .test_sharing import ENCRYPTION

GATED = "-var=gate=true"
RECOVERED = "State recovered from the journal"
# Starts only after the gate has opened.
LATER = """
resource "terraform_data" "later" {
  count      = var.gate ? 1 : 0
  depends_on = [terraform_data.gate]
}
"""


def flat(output: str) -> str:
    return " ".join(output.replace("│", " ").split())


class Faults:
    """The tests that every backend passes."""

    encryption = ""

    def backend(self) -> Backend:
        raise NotImplementedError

    def refuse_writes(self) -> None:
        raise NotImplementedError

    def mend(self) -> None:
        raise NotImplementedError

    def setUp(self) -> None:
        self.shared = self.backend()
        self.ours = self.joins()
        self.ours.ok(*APPLY)

    def joins(self, engine: str = TRUEUP) -> Checkout:
        return self.checkout(engine, self.shared.block(), self.encryption, SIMPLE, LATER)

    def await_gate(self, reader: Checkout) -> None:
        """Once the backend holds the `gate` resource, the paused apply writes nothing more."""
        has_gate = eventually(lambda: "data.gate" in reader.ok("state", "list"), TIMEOUT)
        self.assertTrue(has_gate)

    def force_unlock(self, checkout: Checkout) -> None:
        lock = re.search(r"ID: (\S+).*Age: \d", checkout.fails("plan"))[1]
        checkout.ok("force-unlock", "-force", lock)

    def test_results_that_the_backend_refused_are_saved_by_the_next_run(self) -> None:
        other = self.joins()
        with self.ours.held_at_gate("-var=word=planted", code=1) as running:
            self.await_gate(other)
            self.refuse_writes()
        self.assertIn("run `trueup plan` in this folder", flat(running.output))
        self.mend()
        kept = [self.ours.folder / "errored.tfstate", *self.ours.folder.rglob("*.journal")]
        self.assertEqual([b"planted" in it.read_bytes() for it in kept], [not self.encryption] * 3)
        reported = set(re.findall(r"Creation complete.*\[id=(.+)\]", running.output))
        self.assertIn(RECOVERED, self.ours.ok("plan"))
        pulled = other.by(TOFU).json("state", "pull")["resources"]
        instances = [it for resource in pulled for it in resource["instances"]]
        self.assertLessEqual(reported, {it["attributes"]["id"] for it in instances})
        self.assertEqual([it for it in instances if "status" in it], [])
        self.assertEqual(other.word(), "planted")

        # The same results, for a runner that kept only errored.tfstate.
        other.ok("state", "push", str(kept[0]))

    def test_nothing_is_written_after_the_lock_is_forced(self) -> None:
        other = self.joins()
        with self.ours.held_at_gate("-var=word=late", code=1) as running:
            self.await_gate(other)
            self.force_unlock(other)
            before = self.shared.stored()
        self.assertIn("State lock was lost", running.output)
        self.assertEqual(self.shared.stored(), before)
        self.assertIn(RECOVERED, self.ours.ok("plan"))
        self.assertEqual(other.word(), "late")

    def test_a_newer_serial_is_not_written_over(self) -> None:
        other = self.joins()
        with self.ours.held_at_gate("-lock=false", code=1) as running:
            self.await_gate(other)
            other.by(TOFU).ok(*APPLY, "-var=word=theirs")
            theirs = self.shared.stored()
        self.assertIn("a newer serial", flat(running.output))
        said = flat(self.ours.ok("plan"))
        self.assertRegex(said, r"Journal does not belong.* terraform_data\.gate\[0\]")
        self.assertEqual(self.shared.stored(), theirs)
        self.assertEqual(len(list(self.ours.folder.rglob("*.journal.kept"))), 1)

    def test_an_interrupt_ends_the_wait_for_the_lock_and_leaves_it_to_its_holder(self) -> None:
        other = self.joins()
        with self.ours.held_at_gate():
            waiting = other.start("plan", "-lock-timeout=1h")
            self.assertTrue(eventually(lambda: "Waiting for the lock" in waiting.output, TIMEOUT))
            waiting.interrupt()
            waiting.wait(1)
        other.expect_no_changes(GATED)


class S3BothLocksEncrypted(Faults, Team):
    encryption = ENCRYPTION

    def backend(self) -> Backend:
        return S3(self, table=True)

    def refuse_writes(self) -> None:
        self.shared.aws.faults["PutObject"] = Fault(code="AccessDenied")

    def mend(self) -> None:
        self.shared.aws.clear_faults()

    def test_a_write_whose_digest_was_refused_still_counts(self) -> None:
        with self.ours.held_at_gate():
            self.await_gate(self.joins())
            self.shared.aws.faults["PutItem"] = Fault()
        self.mend()
        self.ours.by(TOFU).expect_no_changes(GATED)


class Postgres(Faults, Team):
    def backend(self) -> Backend:
        return Pg(self)

    def refuse_writes(self) -> None:
        self.shared.sql(
            "ALTER TABLE terraform_remote_state.states ADD CONSTRAINT shut CHECK (false) NOT VALID"
        )

    def mend(self) -> None:
        self.shared.sql("ALTER TABLE terraform_remote_state.states DROP CONSTRAINT shut")


class HttpServer(Faults, Team):
    def backend(self) -> Backend:
        backend = Http(self)
        backend.settings |= {"retry_wait_min": 0, "retry_wait_max": 0}
        return backend

    def refuse_writes(self) -> None:
        """Unlocking fails too."""
        self.shared.server.intercept = lambda _: Response(status=403)

    def mend(self) -> None:
        self.shared.server.intercept = lambda _: None

    def test_an_outage_stops_new_work(self) -> None:
        self.ours.write(
            "slow.tf",
            """
            resource "terraform_data" "slow" {
              count = 600
              provisioner "local-exec" { command = "touch reached; sleep 0.1" }
            }
            """,
        )
        running = self.ours.start(*APPLY, "-parallelism=1")
        self.ours.await_file("reached", running)
        self.shared.server.intercept = lambda _: Response(status=503)
        made = running.wait(1).count("Creation complete")
        self.mend()
        # The last results are in the journal, but were not reported, since the server lacked them.
        left = re.search(r"Plan: (\d+) to add, 0 to change, 0 to destroy", self.ours.ok("plan"))
        self.assertIn(int(left[1]), range(1, 601 - made))

    def test_every_answer_to_a_change_is_lost_once(self) -> None:
        server, seen = self.shared.server, []

        def lose_first_answer(request: Request) -> Response | None:
            call = (request.method, request.get_data())
            if request.method == "GET" or call in seen:
                return None
            seen.append(call)
            server.serve(request)
            return Response(status=502)

        server.intercept = lose_first_answer
        server.requests.clear()
        self.ours.ok(*APPLY, "-var=word=two")
        posts = [json.loads(it.get_data()) for it in server.requests if it.method == "POST"]
        self.assertEqual(len({it["serial"] for it in posts}), len(posts))
        self.assertEqual(self.shared.state()["outputs"]["word"]["value"], "two")
        self.assertEqual(server.locks, {})

    def test_a_killed_run_is_recovered_once_its_lock_is_forced(self) -> None:
        self.shared.server.intercept = lambda it: (
            Response(status=503) if it.method == "POST" else None
        )
        with self.ours.held_at_gate(code=None) as running:
            running.kill()
        self.mend()
        self.ours.fails("plan", saying=("A run in this folder did not finish",))
        self.force_unlock(self.ours)
        self.assertIn(RECOVERED, self.ours.ok("plan"))
        self.assertIn("terraform_data.gate[0]", self.joins(TOFU).ok("state", "list"))
