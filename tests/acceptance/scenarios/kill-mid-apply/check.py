"""What the engine has reported as created survives SIGKILL. The control gets SIGINT instead."""

import signal
from subprocess import Popen

from harness import Lab, expect_recovery, interrupt_apply, kill_group
from strict_aws import Fault

KILL_AT, TOTAL = 10, 30


def check(lab: Lab) -> str:
    def strike(engine: "Popen[str]", fault: Fault) -> None:
        if lab.control:
            engine.send_signal(signal.SIGINT)
            fault.release()  # a graceful stop waits for the calls in flight
        else:
            kill_group(engine)

    expect_recovery(lab, interrupt_apply(lab, KILL_AT, strike), TOTAL)
    return "state held every reported create and the second apply converged"
