"""A run ends and gives its lock back, whatever its reader or its backend does."""

import itertools
import os
import signal
import subprocess
from collections.abc import Iterator

from werkzeug import Request, Response

from .support import APPLY, TIMEOUT, TRUEUP, eventually
from .test_mishaps import PAGE, OnHttp

LINES = 20_000


class StalledReader(OnHttp):
    def unread(self, command: str, *args: str, **variables: str) -> "subprocess.Popen[str]":
        """Start an apply that runs `command`, with both streams in a pipe that nobody reads."""
        provisioner = f'provisioner "local-exec" {{ command = "{command}" }}'
        self.ours.write("loud.tf", f'resource "terraform_data" "loud" {{\n{provisioner}\n}}')
        process = subprocess.Popen(
            [TRUEUP, *APPLY, "-var=word=two", *args],
            cwd=self.ours.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def test_a_pager_holds_no_lock_and_loses_nothing(self) -> None:
        process = self.unread(f"seq {LINES}")
        is_done = eventually(lambda: self.stored_word() == "two" and not self.server.locks, TIMEOUT)
        self.assertTrue(is_done)
        output = process.communicate(timeout=TIMEOUT)[0]
        prefix = "terraform_data.loud (local-exec): "
        shown = [it.removeprefix(prefix) for it in output.splitlines() if it.startswith(prefix)]
        self.assertEqual(shown[1:], [str(it + 1) for it in range(LINES)])
        self.assertEqual((process.returncode, "Apply complete" in output), (0, True))

    def test_the_timeout_ends_a_run_that_prints_without_end(self) -> None:
        process = self.unread("yes", "-timeout=2s", "-json")
        self.assertEqual((process.wait(TIMEOUT), self.server.locks), (1, {}))

    def test_one_signal_ends_a_run_whose_log_is_not_read_either(self) -> None:
        log = self.ours.folder / "log"
        os.mkfifo(log)
        pipe = os.open(log, os.O_RDWR | os.O_NONBLOCK)
        self.addCleanup(os.close, pipe)
        os.write(pipe, bytes(1 << 20))
        command = f"seq {LINES}; touch reached; sleep 600"
        process = self.unread(command, TF_LOG="debug", TF_LOG_PATH=str(log))
        self.assertTrue(eventually((self.ours.folder / "reached").exists, TIMEOUT))
        process.send_signal(signal.SIGTERM)
        self.assertEqual((process.wait(TIMEOUT), self.server.locks), (1, {}))
        self.assertIn(b'"loud"', self.shared.stored())


def endless() -> Iterator[bytes]:
    return itertools.repeat(b" " * 65_536)


class UnusableAnswers(OnHttp):
    def answer_to(self, method: str, response: Response) -> None:
        self.answer(lambda it: response if it.method == method else None)

    def test_an_oversized_state_or_an_endless_error_is_refused(self) -> None:
        for response, words in (
            (Response(endless(), headers={"Content-Length": str(3 << 30)}), "larger than 1024 MiB"),
            (Response(endless(), 403), "403"),
        ):
            self.answer_to("GET", response)
            self.ours.fails(*APPLY, saying=(words,))
            self.assertEqual(self.server.locks, {})

    def test_a_lock_that_is_granted_with_an_endless_answer_is_released(self) -> None:
        def rambling(request: Request) -> Response | None:
            if request.method != "LOCK" or self.server.locks:
                return None
            return Response(endless(), self.server.serve(request).status_code)

        self.answer(rambling)
        self.ours.ok(*APPLY, "-var=word=two")
        self.assertEqual((self.stored_word(), self.server.locks), ("two", {}))

    def test_a_page_is_no_lock(self) -> None:
        self.answer_to("LOCK", Response(PAGE))
        self.ours.fails(*APPLY, "-var=word=two", saying=("web page",))
        self.assertEqual(self.stored_word(), "one")

    def test_a_page_is_no_unlock_and_the_next_run_releases_the_lock_under_a_new_token(self) -> None:
        self.answer_to("UNLOCK", Response(PAGE))
        self.ours.fails(*APPLY, saying=("may still be held", "force-unlock"))
        self.answer()
        address = f"{self.server.url}{self.shared.PATH}?token=new"
        self.ours.ok("init", "-reconfigure", f"-backend-config=address={address}")
        self.assertIn("Releasing the lock that the last run left", self.ours.ok("plan"))
        self.assertEqual(self.server.locks, {})
        self.assertEqual(list(self.ours.folder.rglob("*.unreleased")), [])

    def test_a_server_may_confirm_everything_with_a_page_of_its_own(self) -> None:
        def wordy(request: Request) -> Response | None:
            response = self.server.serve(request)
            is_confirmation = request.method != "GET" and response.status_code == 200
            return Response("<p>Done</p>") if is_confirmation else response

        self.answer(wordy)
        self.ours.ok(*APPLY, "-var=word=two")
        self.assertEqual((self.stored_word(), self.server.locks), ("two", {}))
