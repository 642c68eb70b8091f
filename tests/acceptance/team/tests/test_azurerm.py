"""The `azurerm` backend's blobs, leases and errors. Its logins have a module of their own."""

import base64
import hashlib
import re
import shutil
import uuid
from urllib.parse import urlencode

from werkzeug import Request, Response

from servers.azurite import KEY

from .azure import OnAzure, refusal
from .support import APPLY, SIMPLE, TOFU, TRUEUP

LOCKED = ("Error acquiring the state lock",)


def is_write(request: Request) -> bool:
    return request.method == "PUT" and "comp" not in request.args


def lease_action(request: Request) -> str | None:
    return request.headers.get("x-ms-lease-action")


class Blobs(OnAzure):
    def metadata(self) -> dict[str, str]:
        headers = self.container.call("HEAD", KEY)[0].items()
        return {name[10:]: it for name, it in headers if name.startswith("x-ms-meta-")}

    def test_a_users_metadata_and_the_lock_info_outlast_every_write(self) -> None:
        ours = self.joins()
        ours.ok(*APPLY)
        self.container.call("PUT", KEY, "comp=metadata", meta_owner="platform  team")
        with ours.held_at_gate("-var=word=two"):
            self.assertEqual(set(self.metadata()), {"owner", "terraformlockid"})
        last = [it for it in self.blob_requests() if is_write(it) and it.path.endswith(KEY)][-1]
        self.assertIn("x-ms-meta-terraformlockid", last.headers)
        self.assertEqual(self.metadata(), {"owner": "platform  team"})
        self.assertEqual(self.container.names(), [KEY])

    def test_snapshot_keeps_the_state_that_a_write_replaces(self) -> None:
        ours = self.joins(snapshot=True)
        ours.ok("workspace", "new", "blue")
        ours.ok(*APPLY)
        blob = f"{KEY}env:blue"
        before = self.container.names(snapshots=True).count(blob)
        ours.ok("taint", "terraform_data.a")
        self.assertEqual(self.container.names(snapshots=True).count(blob), before + 1)
        ours.ok("workspace", "select", "default")
        ours.fails("workspace", "delete", "-force", "blue", saying=("--delete-snapshots",))
        ours.setting(TF_WORKSPACE="blue").ok("plan")

    def test_deleting_a_workspace_ends_its_lease_quietly(self) -> None:
        ours = self.joins()
        ours.ok("workspace", "new", "blue")
        ours.ok("workspace", "select", "default")
        self.assertNotIn("lock", ours.ok("workspace", "delete", "blue"))
        self.assertNotIn(f"{KEY}env:blue", self.container.names())

    def test_every_page_of_a_listing_is_read(self) -> None:
        for name in ("a", "b&c", "d/e", "f"):
            self.container.put(f"{KEY}env:{name}", b"")
        ours = self.joins(access_key="", sas_token=self.container.sas())

        def in_pages(request: Request) -> None:
            if request.args.get("comp") == "list":
                request.environ["RAW_URI"] += "&" + urlencode({"maxresults": 1})

        self.cloud.intercept = in_pages
        self.assertEqual(ours.ok("workspace", "list").split(), ["*", "default", "a", "b&c", "f"])
        self.assertTrue(any("marker" in it.args for it in self.blob_requests()))

    def test_the_key_or_scope_of_encryption_goes_with_every_write(self) -> None:
        key = base64.b64encode(b"k" * 32).decode()
        digest = base64.b64encode(hashlib.sha256(b"k" * 32).digest()).decode()
        seen: list[dict[str, str]] = []

        def take_out(request: Request) -> None:
            """Azurite does not implement these headers."""
            names = [it for it in request.environ if "X_MS_ENCRYPTION" in it]
            headers = {it.removeprefix("HTTP_X_MS_"): request.environ.pop(it) for it in names}
            if request.method == "PUT" and not lease_action(request):
                seen.append(headers)

        self.cloud.intercept = take_out
        for settings, header, value in (
            ({"customer_provided_key": key}, "ENCRYPTION_KEY_SHA256", digest),
            ({"encryption_scope": "states"}, "ENCRYPTION_SCOPE", "states"),
        ):
            seen.clear()
            ours = self.joins(access_key="", sas_token=self.container.sas(), **settings)
            ours.ok(*APPLY, f"-var=word={header}")
            self.assertEqual({it.get(header) for it in seen}, {value})


class Migration(OnAzure):
    def test_workspaces_move_from_local_files_and_back(self) -> None:
        ours = self.checkout(TRUEUP, SIMPLE)
        names = ("default", "blue")
        for name in names:
            ours.setting(TF_WORKSPACE=name).ok(*APPLY, f"-var=word={name}")
        for block in (self.shared.block(), ""):
            ours.write("backend.tf", block)
            ours.ok("init", "-migrate-state", "-force-copy")
            for name in names:
                self.assertEqual(ours.by(TOFU).setting(TF_WORKSPACE=name).word(), name)
        self.assertEqual(self.container.names(), [KEY, f"{KEY}env:blue"])


class Leases(OnAzure):
    def test_a_lost_answer_to_any_step_of_locking_leaves_no_lease(self) -> None:
        ours, lost = self.joins(), set()

        def lose_the_first(request: Request) -> Response | None:
            step = (request.args.get("comp"), lease_action(request), bool(request.data))
            if request.method != "PUT" or not request.path.endswith(KEY) or step in lost:
                return None
            lost.add(step)
            self.cloud.serve(request)
            return refusal(503, "ServerBusy")

        self.cloud.intercept = lose_the_first
        ours.ok(*APPLY)
        self.assertLessEqual({("lease", "acquire", False), ("lease", "release", False)}, lost)
        ours.by(TOFU).expect_no_changes()

    def test_a_run_that_is_killed_as_it_takes_the_lease_can_be_unlocked(self) -> None:
        ours = self.joins()
        ours.ok(*APPLY)

        def kill_at_the_lease(request: Request) -> Response | None:
            if lease_action(request) != "acquire":
                return None
            answer = self.cloud.serve(request)
            running.kill()
            return answer

        self.cloud.intercept = kill_at_the_lease
        running = ours.start("plan")
        running.wait(-9)
        self.cloud.intercept = lambda _: None
        lock = re.findall(r"ID: ([0-9a-f-]{36})", ours.by(TOFU).fails("plan"))[0]
        ours.by(TOFU).ok("force-unlock", "-force", lock)
        ours.expect_no_changes()

    def test_a_lease_without_lock_info_is_honoured_and_explained(self) -> None:
        ours = self.joins()
        ours.ok(*APPLY)
        self.container.call("PUT", KEY, "comp=lease", lease_action="acquire", lease_duration="-1")
        ours.fails("plan", saying=LOCKED)
        ours.fails("force-unlock", "-force", str(uuid.uuid4()), saying=("blob lease break",))
        ours.fails("state", "rm", "-lock=false", "terraform_data.a", saying=("LeaseIdMissing",))

    def test_a_run_whose_lease_is_broken_writes_no_more(self) -> None:
        ours = self.joins()
        ours.ok(*APPLY)
        with ours.held_at_gate(code=1) as running:
            self.container.call("PUT", KEY, "comp=lease", lease_action="break")
            before = self.shared.stored()
        self.assertIn("State lock was lost", running.output)
        self.assertEqual(self.shared.stored(), before)
        ours.by(TOFU).ok("plan")


class Errors(OnAzure):
    def test_each_mistake_is_named(self) -> None:
        wrong_key = base64.b64encode(b"planted").decode()
        for settings, words in (
            ({"container_name": "absent"}, "The container must already exist"),
            ({"container_name": "a--b"}, '"container_name" must be 3 to 63'),
            ({"storage_account_name": "a.test/"}, '"storage_account_name" must be 3 to 24'),
            ({"key": ""}, '"key" must be the name of a blob'),
            ({"access_key": "planted!"}, '"access_key" is not in base64'),
            ({"access_key": wrong_key}, "Check the credentials"),
            ({"access_key": "", "sas_token": "sig=planted"}, "Azure answered 403"),
            ({"access_key": ""}, '"resource_group_name" is required'),
            ({"environment": "german"}, "names no known cloud"),
            ({"metadata_host": "https://a.test"}, "must be a host name"),
            ({"timeout_seconds": -1}, "must be a whole number"),
            ({"customer_provided_key": "planted"}, "must be 32 bytes"),
        ):
            with self.subTest(words):
                said = (
                    self.folder(**settings).setting(TF_LOG="trace").fails("init", saying=(words,))
                )
                self.assertNotIn("planted", said)
                self.assertNotIn(wrong_key, said)

    def test_a_listing_that_is_endless_or_no_listing_is_refused(self) -> None:
        ours = self.joins()
        endless = "<EnumerationResults><Blobs/><NextMarker>a</NextMarker></EnumerationResults>"
        for page, words in ((endless, "does not end"), ("<html/>", "with a list of blobs")):
            self.cloud.intercept = lambda _, page=page: Response(page)
            ours.fails("workspace", "list", saying=(words,))

    def test_only_a_missing_blob_counts_as_no_state(self) -> None:
        ours = self.joins()
        for answer in (refusal(404, "ContainerNotFound"), Response("A gateway's page", 404)):
            self.cloud.intercept = lambda _, answer=answer: answer
            ours.fails("plan", "-lock=false", saying=("Azure answered 404",))


class Journal(OnAzure):
    def test_a_fresh_clone_recovers_pieces_that_no_other_engine_lists(self) -> None:
        doomed = self.joins()
        doomed.ok("workspace", "new", "blue")
        with doomed.held_at_gate(code=None) as running:
            running.kill()
        shutil.rmtree(doomed.folder / ".terraform")
        self.assertTrue(any(".journal" in it for it in self.container.names()))
        # An account with a hierarchical namespace lists each folder as a blob.
        for folder in {it.rpartition("/")[0] for it in self.container.names()}:
            self.container.put(folder, b"")
        for engine in (TOFU, "terraform", TRUEUP):
            heir = self.joins(engine)
            self.assertEqual(heir.ok("workspace", "list").split(), ["*", "default", "blue"])
        heir = heir.setting(TF_WORKSPACE="blue")
        heir.ok("force-unlock", "-force", re.findall(r"ID: ([0-9a-f-]{36})", heir.fails("plan"))[0])
        heir.ok("plan")
        made = re.findall(r"terraform_data.a: Creation complete.*\[id=(.+)\]", running.output)[0]
        self.assertIn(made, heir.by(TOFU).ok("state", "pull"))

    def test_with_a_sas_for_one_blob_each_create_is_saved_in_the_state(self) -> None:
        ours = self.joins(access_key="", sas_token=self.container.sas("rcwd", blob=KEY))
        with ours.held_at_gate():
            self.assertEqual(self.shared.state()["resources"][0]["name"], "a")
        self.assertEqual(self.container.names(), [KEY])
