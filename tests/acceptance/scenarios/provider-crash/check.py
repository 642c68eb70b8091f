"""A provider that dies during an apply is named, and what it had created stays in state."""

from subprocess import Popen

from harness import Lab, expect, expect_recovery, interrupt_apply, provider_of
from strict_aws import Fault

CRASH_AT, TOTAL = 3, 8


def strike(engine: "Popen[str]", _fault: Fault) -> None:
    provider_of(engine.pid).kill()


def check(lab: Lab) -> str:
    interrupted = interrupt_apply(lab, CRASH_AT, strike)
    result = interrupted.result
    expect(result.code == 1, f"apply exited {result.code} after its provider died")
    # The control only shows that the recovery is possible: OpenTofu blames "the plugin".
    named = lab.control or "hashicorp/aws" in result.output.partition("Error")[2]
    expect(named, f"the error does not name hashicorp/aws: {result.error}")
    expect_recovery(lab, interrupted, TOTAL)
    return "the apply failed, state held every reported create and the second apply converged"
