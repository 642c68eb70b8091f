"""Servers that hang or mislead, runs that are cut off, and files that vanish."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable

from werkzeug import Request, Response

from .backends import S3, Http, Pg
from .support import APPLY, SIMPLE, TIMEOUT, TOFU, TRUEUP, Checkout, Team, eventually
from .test_faults import GATED, LATER, RECOVERED, flat

PAGE = "<!DOCTYPE html><title>Sign in</title>"
Intercept = Callable[[Request], Response | None]


def is_last_write(request: Request, word: str) -> bool:
    """Outputs are saved last."""
    if request.method != "POST":
        return False
    return json.loads(request.get_data())["outputs"]["word"]["value"] == word


class OnHttp(Team):
    def setUp(self) -> None:
        self.shared = Http(self)
        self.server = self.shared.server
        block = self.shared.block(retry_wait_min=0, retry_wait_max=0)
        self.ours = self.checkout(TRUEUP, block, SIMPLE, LATER)
        self.ours.ok(*APPLY)

    def answer(self, intercept: Intercept = lambda _: None) -> None:
        self.server.intercept = intercept

    def once(self, is_meant: Callable[[Request], bool], response: Response) -> list[Response]:
        """The list is empty once the response has been given."""
        left = [response]
        self.answer(lambda it: left.pop() if left and is_meant(it) else None)
        return left

    def stored_word(self) -> str:
        return self.shared.state()["outputs"]["word"]["value"]


class MisleadingServer(OnHttp):
    def test_what_is_no_state_is_never_taken_for_an_empty_one(self) -> None:
        before = self.shared.stored()
        for body in (PAGE, before[:-40], '{"message": "try later"}', "null"):
            self.answer(lambda it, body=body: Response(body) if it.method == "GET" else None)
            self.assertNotIn("Plan:", self.ours.fails(*APPLY, "-var=word=two"))
            self.assertEqual((self.shared.stored(), self.server.locks), (before, {}))

    def test_a_page_or_half_a_state_in_mid_run_is_a_passing_fault(self) -> None:
        for word, body in (("page", PAGE), ("half", self.shared.stored()[:-40])):
            with self.ours.held_at_gate(f"-var=word={word}", "-replace=terraform_data.gate[0]"):
                left = self.once(lambda it: it.method == "GET", Response(body))
            self.assertEqual((left, self.stored_word()), ([], word))

    def test_a_page_in_answer_to_the_last_write_does_not_pass_for_success(self) -> None:
        left = self.once(lambda it: is_last_write(it, "two"), Response(PAGE))
        self.ours.ok(*APPLY, "-var=word=two")
        self.assertEqual((left, self.stored_word()), ([], "two"))

    def test_a_server_may_keep_the_json_in_another_layout(self) -> None:
        refuses = threading.Event()

        def relay(request: Request) -> Response | None:
            if request.method == "GET":
                return Response(json.dumps(self.shared.state(), indent=3))
            return Response(status=403) if request.method == "POST" and refuses.is_set() else None

        def await_snapshot(word: str) -> None:
            self.assertTrue(eventually(lambda: word.encode() in self.shared.stored(), TIMEOUT))

        self.answer(relay)
        with self.ours.held_at_gate("-var=word=second"):
            await_snapshot("second")
        with self.ours.held_at_gate("-var=word=third", "-replace=terraform_data.gate[0]", code=1):
            await_snapshot("third")
            refuses.set()
        refuses.clear()
        self.assertIn(RECOVERED, self.ours.ok("plan"))
        self.assertEqual(self.stored_word(), "third")


class UnsavedResults(OnHttp):
    def fail_the_last_write(self) -> None:
        self.answer(lambda it: Response(status=403) if is_last_write(it, "two") else None)
        self.ours.fails(*APPLY, "-var=word=two", saying=("run `trueup plan` in this folder",))
        self.answer()
        self.assertEqual((self.stored_word(), self.server.locks), ("one", {}))

    def test_they_outlive_the_data_folder(self) -> None:
        self.fail_the_last_write()
        shutil.rmtree(self.ours.folder / ".terraform")
        self.ours.ok("init")
        self.assertEqual(self.ours.word(), "two")
        self.assertIn(RECOVERED, self.ours.ok("plan", "-detailed-exitcode", "-var=word=two"))
        self.assertEqual(self.stored_word(), "two")
        self.assertEqual(list(self.ours.folder.rglob("*.journal")), [])

    def test_they_wait_while_the_folder_uses_another_state(self) -> None:
        self.fail_the_last_write()
        self.ours.ok("init", "-reconfigure", f"-backend-config=address={self.server.url}/other")
        self.assertIn("1 to add", self.ours.ok("plan"))
        self.ours.ok("init", "-reconfigure")
        self.assertIn(RECOVERED, self.ours.ok("plan"))
        self.assertEqual(self.stored_word(), "two")

    def use_address(self, suffix: str) -> None:
        """Switch to another address, at which the server has the same state."""
        address = self.server.url + self.shared.PATH + suffix
        self.ours.ok("init", "-reconfigure", f"-backend-config=address={address}")

    def test_they_are_found_under_a_renewed_token_and_under_no_other_query(self) -> None:
        self.use_address("?workspace=a&token=old")
        self.fail_the_last_write()
        self.use_address("?workspace=b&token=old")
        self.assertIn("Journal of another state", self.ours.ok("plan"))
        self.assertEqual(self.stored_word(), "one")
        self.use_address("?workspace=a&token=new")
        self.assertEqual(self.ours.word(), "two")
        self.assertIn(RECOVERED, self.ours.ok("plan"))
        self.assertEqual(self.stored_word(), "two")
        self.assertEqual(list(self.ours.folder.rglob("*.journal")), [])

    def test_they_stay_away_from_a_state_that_only_a_token_tells_apart(self) -> None:
        self.use_address("?token=a")
        self.fail_the_last_write()
        other = json.dumps(self.shared.state() | {"lineage": "other"})
        self.server.states[self.shared.PATH] = other.encode()
        self.use_address("?token=b")
        self.assertIn("Journal of another state", self.ours.ok("plan"))
        self.assertEqual(self.shared.stored().decode(), other)

    def test_they_are_found_under_the_name_that_the_first_release_gave_them(self) -> None:
        self.fail_the_last_write()
        name = hashlib.sha256((self.server.url + self.shared.PATH).encode()).hexdigest()[:32]
        (journal,) = self.ours.folder.glob(".terraform/journals/*.journal")
        journal.rename(journal.with_name(f"{name}.journal"))
        next(self.ours.folder.glob("errored.*.journal")).unlink()
        self.assertIn(RECOVERED, self.ours.ok("plan"))
        self.assertEqual(self.stored_word(), "two")

    def test_a_migration_takes_them_along(self) -> None:
        self.fail_the_last_write()
        self.ours.write("main.tf", SIMPLE)
        self.ours.ok("init", "-force-copy")
        self.assertEqual(self.ours.by(TOFU).word(), "two")

    def test_a_journal_that_was_deleted_in_mid_run_is_not_promised(self) -> None:
        with self.ours.held_at_gate("-var=word=two", code=1) as running:
            self.answer(lambda it: Response(status=403) if it.method == "POST" else None)
            shutil.rmtree(self.ours.folder / ".terraform")
        self.assertRegex(flat(running.output), "has been deleted.*`trueup state push`")
        self.answer()
        self.ours.ok("init")
        self.ours.ok("state", "push", "errored.tfstate")
        self.assertIn(b'"gate"', self.shared.stored())

    def test_a_cause_that_also_stops_new_work_is_told_once(self) -> None:
        with self.ours.held_at_gate(code=1) as running:
            self.answer(lambda it: Response(status=403) if it.method == "POST" else None)
        said = flat(running.output)
        self.assertEqual((said.count("Error:"), said.count("403 Forbidden")), (1, 1), said)
        self.assertIn("No further change was started", said)

    def test_a_write_that_hangs_is_reported_and_can_be_given_up(self) -> None:
        released = threading.Event()
        self.addCleanup(released.set)

        def hang(request: Request) -> Response | None:
            is_hung = request.method == "POST" and released.wait()
            return Response(status=503) if is_hung else None

        self.answer(hang)
        running = self.ours.start(*APPLY, "-var=word=two")
        self.assertTrue(eventually(lambda: "Still waiting" in running.output, TIMEOUT))
        running.process.terminate()
        running.interrupt()
        running.wait(1)
        self.answer()
        lock = re.search(r"force-unlock (\S+)`", self.ours.fails("plan"))[1]
        self.ours.ok("force-unlock", "-force", lock)
        self.assertIn(RECOVERED, self.ours.ok("plan"))
        self.assertEqual(self.stored_word(), "two")


class CutOff(OnHttp):
    def at_the_prompt(self) -> "subprocess.Popen[str]":
        process = subprocess.Popen(
            [TRUEUP, "apply", "-var=word=two"],
            cwd=self.ours.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # The test itself may run under nohup.
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        )
        self.enterContext(process)
        self.assertTrue(any("Only 'yes'" in line for line in process.stdout))
        self.assertTrue(self.server.locks)
        return process

    def test_a_signal_or_a_no_at_the_prompt_gives_the_lock_back(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP, None):
            process = self.at_the_prompt()
            if number:
                process.send_signal(number)
            else:
                print("no", file=process.stdin, flush=True)
            self.assertEqual(process.wait(TIMEOUT), 1)
            self.assertEqual((self.stored_word(), self.server.locks), ("one", {}))

    def test_a_closed_pipe_loses_no_result_and_keeps_no_lock(self) -> None:
        process = self.at_the_prompt()
        process.stdout.close()
        print("yes", file=process.stdin, flush=True)
        process.wait(TIMEOUT)
        self.assertEqual((self.stored_word(), self.server.locks), ("two", {}))

    def test_a_signal_to_the_whole_group_in_mid_run_saves_and_unlocks(self) -> None:
        with self.ours.held_at_gate("-var=word=planted", code=None) as running:
            os.killpg(running.process.pid, signal.SIGTERM)
            running.wait(1)
        self.assertIn(b"planted", self.shared.stored())
        self.assertEqual(self.server.locks, {})


class Meddling(Team):
    def meddle(self, shared: S3 | Pg, act: Callable[[], object], words: str) -> Checkout:
        ours = self.checkout(TRUEUP, shared.block(), SIMPLE)
        ours.ok(*APPLY)
        with ours.held_at_gate(code=1) as running:
            act()
        self.assertIn(words, flat(running.output))
        return ours

    def test_the_lock_file_is_deleted(self) -> None:
        s3 = S3(self)
        lock = {"Bucket": S3.BUCKET, "Key": f"{S3.KEY}.tflock"}
        ours = self.meddle(s3, lambda: s3.s3.delete_object(**lock), "State lock was lost")
        self.assertIn(RECOVERED, ours.ok("plan", "-detailed-exitcode", GATED))

    def test_the_object_gets_another_lineage(self) -> None:
        s3 = S3(self)

        def replace() -> None:
            other = json.dumps(s3.state() | {"lineage": "theirs"})
            s3.s3.put_object(Bucket=S3.BUCKET, Key=S3.KEY, Body=other)

        ours = self.meddle(s3, replace, "another lineage, theirs")
        self.assertIn("Journal does not belong", ours.ok("plan"))
        ours.fails("state", "push", "errored.tfstate", saying=("unrelated state",))
        self.assertEqual(s3.state()["lineage"], "theirs")

    def test_the_object_is_deleted(self) -> None:
        s3 = S3(self)
        self.meddle(s3, lambda: s3.s3.delete_object(Bucket=S3.BUCKET, Key=S3.KEY), "been deleted")
        self.assertRaises(s3.s3.exceptions.NoSuchKey, s3.stored)

    def test_the_row_is_deleted(self) -> None:
        pg = Pg(self)
        self.meddle(pg, lambda: pg.sql("DELETE FROM terraform_remote_state.states"), "been deleted")
        self.assertEqual(pg.stored(), b"")

    def test_an_untouched_object_is_downloaded_only_once(self) -> None:
        s3 = S3(self, lock_file=False, table=True)
        ours = self.checkout(TRUEUP, s3.block(), SIMPLE)
        ours.ok(*APPLY)
        s3.aws.trail.clear()
        ours.ok(*APPLY, "-var=word=two")
        actions = [call.action for call in s3.aws.trail if call.params.get("Key") == S3.KEY]
        self.assertEqual(actions.count("GetObject"), 1)
        self.assertEqual(actions.count("PutObject"), 1)

    def test_results_stay_with_their_workspace(self) -> None:
        pg = Pg(self)
        ours = self.checkout(TRUEUP, pg.block(), SIMPLE)
        ours.ok("workspace", "new", "blue")
        table = "ALTER TABLE terraform_remote_state.states"
        pg.sql(f"{table} ADD CONSTRAINT shut CHECK (false) NOT VALID")
        ours.fails(*APPLY, "-var=word=blue")
        pg.sql(f"{table} DROP CONSTRAINT shut")
        ours.ok("workspace", "select", "default")
        self.assertIn("1 added", ours.ok(*APPLY))
        ours.fails("workspace", "delete", "blue", saying=("terraform_data.a",))
        self.assertEqual(ours.by(TOFU).setting(TF_WORKSPACE="blue").word(), "blue")
