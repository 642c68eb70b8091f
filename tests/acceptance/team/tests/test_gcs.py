"""The `gcs` backend's lock, conditional writes, encryption keys and errors."""

import base64
import json
import re
from typing import Any

from werkzeug import Request, Response

from servers import Relay
from servers.gcs import TOKEN
from servers.google_cloud import refusal

from .backends import Gcs
from .support import APPLY, SIMPLE, TOFU, TRUEUP, Checkout, Team

STATE, LOCK = "app/default.tfstate", "app/default.tflock"
KEY = base64.b64encode(bytes(range(32))).decode()
KMS_KEY = "projects/p/locations/l/keyRings/r/cryptoKeys/k"


def uploads(request: Request, name: str) -> bool:
    return request.method == "POST" and request.args.get("name") == name


def lock_id(said: str) -> str:
    return re.search(r"\bID: (\d+) ", said)[1]


class GcsBackend(Team):
    def setUp(self) -> None:
        self.shared = Gcs(self)
        self.bucket = self.shared.bucket
        self.relay = self.enterContext(Relay(self.shared.emulator.url))
        self.shared.settings["storage_custom_endpoint"] = f"{self.relay.url}/storage/v1/"

    def joins(self, engine: str, init: bool = True, **settings: Any) -> Checkout:
        return self.checkout(engine, self.shared.block(**settings), SIMPLE, init=init)

    def test_each_engine_forces_the_others_lock_by_its_generation(self) -> None:
        ours, theirs = self.joins(TRUEUP), self.joins(TOFU)
        for holder, other in [(theirs, ours), (ours, theirs)]:
            with holder.held_at_gate(code=None) as running:
                running.kill()
            said = [it.fails("plan", saying=(f"gs://states-0/{LOCK}",)) for it in (ours, theirs)]
            (generation,) = set(map(lock_id, said))
            self.assertIn(f"force-unlock {generation}`", said[0])
            other.fails("force-unlock", "-force", str(int(generation) + 1), saying=(generation,))
            other.ok("force-unlock", "-force", generation)
            self.assertNotIn(LOCK, self.bucket.names())
            ours.ok(*APPLY)
        self.assertEqual(self.bucket.names(), [STATE])

    def test_a_lock_that_cannot_be_understood_can_be_forced(self) -> None:
        ours, generation = self.joins(TRUEUP), self.bucket.put(LOCK, b"junk")
        self.assertEqual(lock_id(ours.fails("plan")), generation)
        ours.ok("force-unlock", "-force", generation)
        ours.fails("force-unlock", "-force", generation, saying=("no lock",))

    def test_a_run_whose_lock_was_taken_over_leaves_it_and_the_state_alone(self) -> None:
        ours = self.joins(TRUEUP)
        ours.ok(*APPLY)
        with ours.held_at_gate(code=1) as running:
            self.bucket.put(LOCK, b'{"ID": "other"}')
        self.assertIn("State lock was lost", running.output)
        self.assertEqual(self.bucket.get(LOCK), b'{"ID": "other"}')

    def test_a_lock_that_changes_hands_during_its_release_is_kept(self) -> None:
        ours = self.joins(TRUEUP)

        def take_over(request: Request) -> None:
            if request.method == "DELETE":
                self.bucket.put(LOCK, b'{"ID": "other"}')

        self.relay.intercept = take_over
        self.assertIn("taken away", ours.ok("plan"))
        self.assertEqual(self.bucket.get(LOCK), b'{"ID": "other"}')

    def test_the_next_run_releases_a_lock_that_the_last_could_not(self) -> None:
        ours = self.joins(TRUEUP)
        self.relay.intercept = lambda it: refusal(403, "No.") if it.method == "DELETE" else None
        ours.fails("plan", saying=("The next run here releases it",))
        self.relay.intercept = lambda _: None
        self.assertIn("Releasing the lock that the last run left", ours.ok("plan"))
        self.assertEqual(self.bucket.names(), [])

    def test_a_lost_response_does_no_harm(self) -> None:
        ours, pending = self.joins(TRUEUP), {LOCK, STATE}

        def lose(request: Request) -> Response | None:
            if request.method != "POST" or request.args["name"] not in pending:
                return None
            pending.remove(request.args["name"])
            self.relay.serve(request)
            return refusal(503, "Later.")

        self.relay.intercept = lose
        ours.ok(*APPLY)
        self.assertEqual((pending, self.bucket.names()), (set(), [STATE]))
        ours.by(TOFU).expect_no_changes()

    def test_a_state_that_is_written_at_the_last_moment_is_not_written_over(self) -> None:
        ours = self.joins(TRUEUP)
        ours.ok(*APPLY)
        other = json.dumps(self.shared.state() | {"serial": 70}).encode()

        def write_first(request: Request) -> None:
            if uploads(request, STATE):
                self.bucket.put(STATE, other)

        self.relay.intercept = write_first
        ours.fails(*APPLY, "-var=word=two", saying=("changed by another process",))
        self.assertEqual(self.shared.stored(), other)

    def test_keys_go_with_the_same_requests_as_opentofus(self) -> None:
        def keys(request: Request) -> tuple[str | None, ...]:
            names = ("algorithm", "key", "key-sha256")
            headers = (request.headers.get(f"X-Goog-Encryption-{it}") for it in names)
            return (*headers, request.args.get("kmsKeyName"))

        def kind(request: Request) -> tuple[str, bool] | None:
            """Whether it reads or writes an object's content, and whether that is the lock's."""
            is_read = request.args.get("alt") == "media" or request.path.startswith("/states-0/")
            name = request.args.get("name", request.path)
            is_content = is_read or request.method == "POST"
            return (request.method, name.endswith(".tflock")) if is_content else None

        for settings in ({"encryption_key": "key.txt"}, {"kms_encryption_key": KMS_KEY}):
            sent = []
            for engine in (TOFU, TRUEUP):
                checkout = self.joins(engine, init=False, **settings)
                checkout.write("key.txt", KEY + "\n")
                self.relay.requests.clear()
                checkout.ok("init")
                checkout.ok(*APPLY, f"-var=word={engine}")
                sent.append({(kind(it), keys(it)) for it in self.relay.requests if kind(it)})
            # Only trueup reads the lock that it holds.
            self.assertEqual(sent[0], sent[1] - {(("GET", True), (None,) * 4)})
            self.assertTrue(any({KEY, KMS_KEY} & set(given) for _, given in sent[1]))

    def test_a_mistake_in_the_settings_is_named(self) -> None:
        for settings, words in [
            ({"bucket": ""}, "must not be empty"),
            ({"bucket": "gs://a/b"}, "without gs://"),
            ({"bucket": "absent"}, "gs://absent/app/"),
            ({"encryption_key": "planted="}, "32 bytes in base 64"),
            ({"encryption_key": KEY, "kms_encryption_key": KMS_KEY}, "cannot be set beside"),
            ({"storage_custom_endpoint": "ftp://a:planted@b"}, "valid HTTP or HTTPS URL"),
        ]:
            said = self.joins(TRUEUP, init=False, **settings).fails("init", saying=(words,))
            self.assertNotIn("planted", said)

    def test_a_refusal_is_explained_and_never_taken_for_an_empty_state(self) -> None:
        ours = self.joins(TRUEUP)
        encrypted = "The target object is encrypted by a customer-supplied encryption key."
        damaged = {"X-Goog-Generation": "1", "X-Goog-Hash": "crc32c=AAAAAQ==, md5=AA=="}
        for response, words in [
            (refusal(403, f"No access for {TOKEN}."), ("No access for", "storage.objects.get")),
            (Response("The specified bucket does not exist.", 404), ("create the bucket",)),
            (Response(encrypted, 400), (encrypted, "that the object was written with")),
            (Response("<p>Log in to this network</p>"), ("does not give the object's generation",)),
            (Response("{}", headers=damaged), ("does not match its checksum",)),
        ]:
            self.relay.intercept = lambda _, response=response: response
            self.assertNotIn("planted", ours.fails("plan", "-lock=false", saying=words))

    def test_workspaces_are_listed_over_several_pages(self) -> None:
        for name in ("a.tfstate", "b.tflock", "b.tfstate", "c.tfstate", "d/e.tfstate"):
            self.bucket.put(f"app/{name}", b"")

        def two_at_a_time(request: Request) -> None:
            if request.path.endswith("/o"):
                request.environ["RAW_URI"] += "&maxResults=2"

        self.relay.intercept = two_at_a_time
        listed = self.joins(TRUEUP).ok("workspace", "list")
        self.assertEqual(listed.split(), ["*", "default", "a", "b", "c"])

    def test_the_endpoint_may_come_from_the_environment(self) -> None:
        self.shared.settings = {"bucket": self.bucket.name}
        endpoint = {"GOOGLE_STORAGE_CUSTOM_ENDPOINT": f"{self.relay.url}/storage/v1/b"}
        for variables, sent in [
            (endpoint | {"GOOGLE_OAUTH_ACCESS_TOKEN": "t"}, "Bearer t"),
            ({"STORAGE_EMULATOR_HOST": f"127.0.0.1:{self.relay.port}"}, None),
        ]:
            self.relay.requests.clear()
            ours = self.joins(TRUEUP, init=False).setting(**variables)
            ours.ok("init")
            ours.ok(*APPLY)
            ours.by(TOFU).expect_no_changes()
            self.assertEqual(
                {it.headers.get("Authorization") for it in self.relay.requests}, {sent}
            )
        self.assertEqual(self.bucket.names(), ["default.tfstate"])
