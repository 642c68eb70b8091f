"""Stop an apply of many SSM parameters at a known point, and check that it recovers."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from subprocess import Popen

from strict_aws import Fault

from .engine import Result
from .lab import Lab, eventually, expect


@dataclass(frozen=True)
class Interrupted:
    result: Result
    reported: list[str]  # the addresses that the engine said it had created


def interrupt_apply(
    lab: Lab, after: int, interrupt: Callable[["Popen[str]", Fault], None]
) -> Interrupted:
    """Call `interrupt` once `after` creates are reported and another is in flight."""
    # Later creates hang and never take effect, so the cloud holds exactly what was reported.
    fault = lab.aws.faults["PutParameter"] = Fault(after=after, hang=True)
    reported: list[str] = []

    def watch(line: str, engine: "Popen[str]") -> None:
        if created := re.search(r"(\S+): Creation complete", line):
            reported.append(created[1])
            if len(reported) == after:
                hanging = eventually(lambda: len(lab.calls("PutParameter")) > after, seconds=30)
                expect(hanging, "no further create was started")
                interrupt(engine, fault)

    result = lab.run("apply", "-auto-approve", watch=watch)
    expect(len(reported) == after, f"{len(reported)} creates reported, not {after}: {result.error}")
    return Interrupted(result, reported)


def expect_recovery(lab: Lab, interrupted: Interrupted, total: int) -> None:
    """Check that the state holds every reported create, and that an apply makes the rest once."""
    lost = set(interrupted.reported) - lab.state_list()
    lab.aws.clear_faults()
    second = lab.run("apply", "-auto-approve")
    clashes = [call for call in lab.aws.trail if "AlreadyExists" in (call.error or "")]
    expect(
        not lost and not clashes and second.code == 0,
        f"{len(lost)} of {len(interrupted.reported)} reported creates missing from state; "
        f"second apply exited {second.code} with {len(clashes)} AlreadyExists",
    )
    pages = lab.aws.client("ssm").get_paginator("describe_parameters").paginate()
    found = pages.build_full_result()["Parameters"]
    expect([p["Version"] for p in found] == [1] * total, "parameters missing or written twice")
    lab.expect_empty_plan("after recovery")
