"""The journal in a bucket of Google Cloud Storage."""

from werkzeug import Request, Response

from servers import Relay
from servers.google_cloud import refusal

from .backends import Gcs
from .support import SIMPLE, TOFU, TRUEUP, Team
from .test_gcs import KEY, STATE
from .test_journal import FALLS_BACK, ids, kill_at_gate, reported


class GcsJournal(Team):
    def relayed(self) -> tuple[Gcs, Relay]:
        shared = Gcs(self)
        relay = self.enterContext(Relay(shared.emulator.url))
        shared.settings["storage_custom_endpoint"] = f"{relay.url}/storage/v1/"
        return shared, relay

    def test_pieces_have_the_states_key_and_are_no_workspaces(self) -> None:
        shared, relay = self.relayed()
        ours = self.checkout(TRUEUP, shared.block(encryption_key=KEY), SIMPLE)
        ours.ok("workspace", "new", "blue")
        with ours.held_at_gate():
            pieces = [it for it in shared.bucket.names() if "blue.tfstate.journal/" in it]
            self.assertTrue(pieces)
            for engine in (TRUEUP, TOFU, "terraform"):
                listed = ours.by(engine).ok("workspace", "list")
                self.assertEqual(listed.split(), ["default", "*", "blue"])
        uploads = [it for it in relay.requests if it.args.get("name") in pieces]
        self.assertEqual({it.headers.get("X-Goog-Encryption-Key") for it in uploads}, {KEY})
        self.assertEqual(set(shared.bucket.names()) - {STATE}, {"app/blue.tfstate"})

    def test_an_account_that_may_touch_only_the_state_falls_back_to_snapshots(self) -> None:
        shared, relay = self.relayed()

        def deny(request: Request) -> Response | None:
            is_listing = request.method == "GET" and request.path.endswith("/o")
            return refusal(403, "No.") if is_listing or ".journal" in request.url else None

        ours = self.checkout(TRUEUP, shared.block(), SIMPLE)
        relay.intercept = deny
        output = kill_at_gate(ours)
        self.assertEqual(output.count(FALLS_BACK), 1)
        self.assertNotIn("again", output)
        self.assertTrue(reported(output))
        self.assertLessEqual(reported(output), ids(shared.stored()))
