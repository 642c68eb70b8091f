"""A runner vanishes in the middle of an apply, and its disk with it."""

import json
import re
import shutil
import subprocess
import unittest

from werkzeug import Request, Response

from devtools import REPOSITORY
from servers import Relay
from strict_aws.faults import Fault

from .backends import S3, Azure, Backend, Gcs, Http, Pg, postgres
from .support import APPLY, SIMPLE, TIMEOUT, TOFU, TRUEUP, Checkout, Team, eventually
from .test_faults import GATED, RECOVERED, flat
from .test_sharing import ENCRYPTION

FALLS_BACK = "falls back to saving the whole state after each create"
MANY = """
resource "terraform_data" "many" {
  count = 60
  input = "x"
  provisioner "local-exec" { command = "sleep 0.1" }
}
"""


def reported(output: str) -> set[str]:
    return set(re.findall(r"Creation complete.*\[id=(.+)\]", output))


def ids(state: bytes) -> set[str]:
    resources = json.loads(state)["resources"]
    return {it["attributes"]["id"] for resource in resources for it in resource["instances"]}


def kill_at_gate(checkout: Checkout, *args: str) -> str:
    with checkout.held_at_gate(*args, code=None) as running:
        running.kill()
    return running.output


def kill_midway(checkout: Checkout, creates: int = 15) -> set[str]:
    """Return the ids that the apply has reported."""
    running = checkout.start(*APPLY)
    checkout.test.assertTrue(eventually(lambda: len(reported(running.output)) >= creates, TIMEOUT))
    running.kill()
    return reported(running.output)


def force_unlock(checkout: Checkout) -> str:
    lock = re.search(r"force-unlock (\S+)`", checkout.fails("plan"))[1]
    return flat(checkout.ok("force-unlock", "-force", lock))


class OnBackend:
    """The tests that every backend with a place for the journal passes."""

    def backend(self) -> Backend:
        raise NotImplementedError

    def release_lock(self, checkout: Checkout) -> None:
        self.assertRegex(force_unlock(checkout), "Unsaved results.*journal.*`trueup plan`")

    def test_a_fresh_clone_recovers_and_opentofu_sees_no_new_workspace(self) -> None:
        shared = self.backend()
        ours, fresh = (self.checkout(TRUEUP, shared.block(), ENCRYPTION, SIMPLE) for _ in range(2))
        ours.ok("workspace", "new", "blue")
        ours.ok("workspace", "select", "default")
        output = kill_at_gate(ours)
        self.assertNotIn(FALLS_BACK, output)
        shutil.rmtree(ours.folder)
        self.assertIn(reported(output).pop(), fresh.ok("state", "show", "terraform_data.a"))
        self.release_lock(fresh)

        # Where there is no state yet, most backends of OpenTofu store an empty one.
        theirs = self.checkout(TOFU, shared.block(), ENCRYPTION, SIMPLE)
        self.assertEqual(theirs.ok("workspace", "list").split(), ["*", "default", "blue"])
        self.assertIn(RECOVERED, fresh.ok("plan"))
        listed = theirs.ok("state", "list").split()
        self.assertEqual(listed, ["terraform_data.a", "terraform_data.gate[0]"])
        self.assertNotIn("Warning", fresh.ok("plan"))


class OnS3(OnBackend, Team):
    def backend(self) -> S3:
        return S3(self)

    def pieces(self, shared: S3) -> list[str]:
        listing = shared.s3.list_objects_v2(Bucket=S3.BUCKET, Prefix=f"{S3.KEY}.journal/")
        return [it["Key"] for it in listing.get("Contents", [])]

    def test_a_piece_is_protected_as_the_state_is(self) -> None:
        shared = S3(self)
        block = shared.block(encrypt=True, acl="authenticated-read", state_tags={"team": "a"})
        ours = self.checkout(TRUEUP, block, ENCRYPTION, SIMPLE)
        with ours.held_at_gate("-var=word=planted"):
            self.assertTrue(self.pieces(shared))
            for place in ({"Bucket": S3.BUCKET, "Key": key} for key in self.pieces(shared)):
                piece = shared.s3.get_object(**place)
                self.assertEqual(piece["ServerSideEncryption"], "AES256")
                self.assertNotRegex(piece["Body"].read(), b"planted|terraform_data")
                tags = shared.s3.get_object_tagging(**place)["TagSet"]
                self.assertEqual(tags, [{"Key": "team", "Value": "a"}])
                self.assertIn("AuthenticatedUsers", str(shared.s3.get_object_acl(**place)))
        self.assertEqual(self.pieces(shared), [])

    def test_credentials_for_the_state_alone_fall_back_to_snapshots(self) -> None:
        shared = S3(self)
        relay = self.enterContext(Relay(shared.aws.url))
        denied = Response("<Error><Code>AccessDenied</Code></Error>", 403)
        relay.intercept = lambda it: denied if ".journal" in it.path else None
        block = shared.block(endpoints={"s3": relay.url, "sts": shared.aws.url})
        ours = self.checkout(TRUEUP, block, MANY)
        running = ours.start(*APPLY)
        self.assertTrue(eventually(lambda: len(reported(running.output)) >= 15, TIMEOUT))
        running.kill()
        self.assertLessEqual(reported(running.output), ids(shared.stored()))
        self.assertEqual(running.output.count(FALLS_BACK), 1)
        self.assertLess(running.output.index(FALLS_BACK), running.output.index("Creating..."))

    def test_a_create_whose_intent_cannot_be_stored_is_not_made_or_named(self) -> None:
        shared = S3(self, lock_file=False)
        ours = self.checkout(TRUEUP, shared.block(), SIMPLE)
        shared.aws.faults["PutObject"] = Fault(code="AccessDenied")
        self.assertNotIn("Creating...", ours.fails(*APPLY))
        shared.aws.clear_faults()
        self.assertNotIn("orphan", ours.ok("plan"))

    def test_pieces_of_format_1_are_read(self) -> None:
        """The samples are as a release wrote them. Never record them again."""
        shared = S3(self, lock_file=False)
        for name in ("plain", "encrypted"):
            sample = REPOSITORY / "crates/trueup/tests/cli/stored/pieces-1" / name
            for file in (sample / "state", *sample.glob("state.journal/*")):
                key = f"{name}/{file.relative_to(sample)}"
                shared.s3.put_object(Bucket=S3.BUCKET, Key=key, Body=file.read_bytes())
            main = (sample / "main.tf").read_text()
            said = self.checkout(TRUEUP, shared.block(key=f"{name}/state"), main).ok("plan")
            self.assertRegex(flat(said), "killed is tainted.*1 to add, 0 to change, 1 to destroy")

    def test_a_migration_takes_the_results_along(self) -> None:
        shared = S3(self, lock_file=False)
        ours, fresh = (self.checkout(TRUEUP, shared.block(), SIMPLE) for _ in range(2))
        created = reported(kill_at_gate(ours))
        fresh.write("main.tf", SIMPLE)
        fresh.ok("init", "-force-copy")
        self.assertLess(created, ids((fresh.folder / "terraform.tfstate").read_bytes()))
        self.assertEqual(self.pieces(shared), [])


class OnGcs(OnBackend, Team):
    def backend(self) -> Gcs:
        return Gcs(self)


class OnAzure(OnBackend, Team):
    def backend(self) -> Azure:
        return Azure(self)


class OnPostgres(OnBackend, Team):
    TABLE = "terraform_remote_state.states"

    def backend(self) -> Pg:
        return Pg(self)

    def release_lock(self, checkout: Checkout) -> None:
        """The lock has ended with its session."""

    def colleague(self, shared: Pg) -> Checkout:
        """A checkout whose role may use the states, and may create nothing."""
        role = f"user_of_{shared.database}"
        shared.sql(
            f"CREATE ROLE {role} LOGIN PASSWORD 'p';"
            f"GRANT USAGE ON SCHEMA terraform_remote_state TO {role};"
            f"GRANT USAGE ON SEQUENCE public.global_states_id_seq TO {role};"
            f"GRANT SELECT, INSERT, UPDATE, DELETE ON {self.TABLE} TO {role}"
        )
        url = f"postgres://{role}:p@127.0.0.1:{postgres().port}/{shared.database}?sslmode=disable"
        return self.checkout(TRUEUP, shared.block(conn_str=url), SIMPLE)

    def test_a_role_that_may_not_create_the_table_falls_back_until_another_has(self) -> None:
        shared = Pg(self)
        owner = self.checkout(TRUEUP, shared.block(), SIMPLE)
        colleague = self.colleague(shared)
        self.assertEqual(colleague.ok(*APPLY).count(FALLS_BACK), 1)
        kill_at_gate(owner)
        self.assertIn(RECOVERED, colleague.ok("plan", "-lock-timeout=1m"))
        self.assertNotIn(FALLS_BACK, colleague.ok(*APPLY))
        self.assertEqual(shared.sql(f"SELECT count(*) FROM {self.TABLE}_trueup_journal"), "0")

    def test_no_table_is_created_against_the_wishes_of_the_user(self) -> None:
        shared = Pg(self)
        usual = self.checkout(TRUEUP, shared.block(), SIMPLE)
        skipping = self.checkout(TRUEUP, shared.block(skip_table_creation=True), SIMPLE)
        self.assertRegex(skipping.ok(*APPLY), f"{FALLS_BACK}.*skip_table_creation")
        shared.sql(f"ALTER TABLE {self.TABLE} ENABLE ROW LEVEL SECURITY")
        self.assertRegex(usual.ok(*APPLY, "-var=word=two"), f"{FALLS_BACK}.*row-level")
        self.assertEqual(shared.sql(f"SELECT to_regclass('{self.TABLE}_trueup_journal')"), "")


class WithoutAPlaceForTheJournal(Team):
    def test_an_http_server_has_every_reported_create(self) -> None:
        shared = Http(self)
        ours = self.checkout(TRUEUP, shared.block(), MANY)
        self.assertLessEqual(kill_midway(ours), ids(shared.stored()))
        self.assertRegex(force_unlock(ours), "Unsaved results.*journal.*`trueup plan`")

    def test_the_state_file_has_every_reported_create_however_large_it_is(self) -> None:
        for width in (1, 1000):
            padding = f'output "o" {{ value = [for i in range({width}) : format("%300d", i)] }}\n'
            ours = self.checkout(TRUEUP, padding)
            ours.ok(*APPLY)
            ours.write("many.tf", MANY)
            created = kill_midway(ours)
            # The copy exists only if the kill came while the state file was rewritten.
            stored = max(ours.folder.glob("terraform.tfstate.copy"), default=None)
            stored = stored or ours.folder / "terraform.tfstate"
            self.assertLessEqual(created, ids(stored.read_bytes()))

    def test_the_journal_is_replayed_on_a_server_that_sorts_keys(self) -> None:
        shared = Http(self)

        def sort_keys(request: Request) -> Response | None:
            if request.method != "GET" or not shared.server.states:
                return None
            return Response(json.dumps(shared.state(), sort_keys=True))

        shared.server.intercept = sort_keys
        ours = self.checkout(TRUEUP, shared.block(), SIMPLE)
        with ours.held_at_gate(code=1):
            self.assertTrue(eventually(lambda: b'"gate"' in shared.stored(), TIMEOUT))
            refused = Response(status=403)
            shared.server.intercept = lambda it: refused if it.method == "POST" else sort_keys(it)
        shared.server.intercept = sort_keys
        self.assertIn(RECOVERED, ours.ok("plan", GATED))
        self.assertNotIn(b"tainted", shared.stored())

    @unittest.skipUnless(shutil.which("unshare"), "a read-only mount needs Linux")
    def test_a_read_only_checkout_applies_to_a_remote_state(self) -> None:
        shared = Http(self)
        ours = self.checkout(TRUEUP, shared.block(), SIMPLE)
        script = 'mount --bind -o ro "$1" "$1"; cd "$1"; ! touch new; exec "$0" apply -auto-approve'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script]
        done = subprocess.run([*command, TRUEUP, ours.folder], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual((ours.word(), (ours.folder / "new").exists()), ("one", False))

    def test_the_interval_must_be_one_that_opentofu_accepts(self) -> None:
        ours = self.checkout(TRUEUP, SIMPLE)
        for value in ("19", "-30", "20s", ""):
            setting = ours.setting(TF_STATE_PERSIST_INTERVAL=value)
            setting.fails(*APPLY, saying=("TF_STATE_PERSIST_INTERVAL", "20 or more"))
        setting.ok("plan")
        ours.setting(TF_STATE_PERSIST_INTERVAL="9" * 18).ok(*APPLY)
