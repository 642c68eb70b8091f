"""The demo: apply the example, show the calls that the emulator received, plan again, destroy."""

import re
from pathlib import Path

from harness import Lab
from strict_aws import Call, StrictAws

from . import REPOSITORY

_EXAMPLE = "examples/queue-worker"


class Excerpt:
    """Prints a command's output as it comes, from the point where the attribute diffs end."""

    def __init__(self) -> None:
        self._started = False
        self._previous = ""

    def __call__(self, line: str, _engine: object) -> None:
        self._started = self._started or bool(re.match(r"\s*(Order\b|Plan:)", line))
        line = re.sub(r" \[id=[^,\]]*\]$|(?<=\[)id=[^,\]]*, ", "", line.rstrip())
        is_start_message = line.endswith((": Creating...", ": Destroying..."))
        if self._started and not is_start_message and (line or self._previous):
            print(f"   {line}".rstrip(), flush=True)
            self._previous = line


def walk_through(engine: Path, scratch: Path) -> None:
    with StrictAws() as aws:
        print(f"\nAn emulated AWS is listening on {aws.url}.")
        print("As in the real one, a new permission takes a while to come into force.")
        lab = Lab.create(REPOSITORY / _EXAMPLE, scratch / "demo", engine, aws)

        _step(f"1. {engine.name} apply, on a copy of {_EXAMPLE}, which has no depends_on")
        print("   This takes about a minute, most of it waiting for AWS.\n", flush=True)
        lab.succeed("init")
        lab.succeed("apply", "-auto-approve", watch=Excerpt())

        _step("2. The writes that AWS saw, in order")
        _show_writes([call for call in aws.trail if call.is_write])

        _step(f"3. {engine.name} plan")
        lab.expect_empty_plan("after the apply")
        print("   No changes.")

        _step(f"4. {engine.name} destroy")
        _drop_queues(aws)
        lab.succeed("destroy", "-auto-approve", watch=Excerpt())


def _step(title: str) -> None:
    print(f"\n{title}\n", flush=True)


def _drop_queues(aws: StrictAws) -> None:
    print("   The provider spends two minutes confirming that a queue is gone. To spare you")
    print("   that, the demo deletes the queue itself, and leaves the rest to the engine.\n")
    sqs = aws.client("sqs")
    for url in sqs.list_queues()["QueueUrls"]:
        sqs.delete_queue(QueueUrl=url)


def _show_writes(writes: list[Call]) -> None:
    for call in writes:
        refusal = f"  refused: {call.error}" if call.error else ""
        print(f"   {call.start - writes[0].start:5.1f} s  {call.service:6}  {call.action}{refusal}")
