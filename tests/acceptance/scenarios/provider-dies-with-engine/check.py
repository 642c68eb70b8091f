"""SIGKILL for the engine alone, while a call hangs, also ends its provider."""

from subprocess import Popen

from harness import Lab, eventually, expect, interrupt_apply, provider_of
from strict_aws import Fault

NO_CONTROL = "no configuration changes what happens to a killed engine's providers"
TIMEOUT = 5


def strike(engine: "Popen[str]", _fault: Fault) -> None:
    # This is checked here, because the harness kills the whole process group once the command ends.
    provider = provider_of(engine.pid)
    expect(provider.is_running(), "the provider had ended before the engine was killed")
    engine.kill()
    try:
        gone = eventually(lambda: not provider.is_running(), TIMEOUT)
    finally:
        provider.kill()
    expect(gone, f"the provider still ran {TIMEOUT} s after the engine was killed")


def check(lab: Lab) -> str:
    interrupt_apply(lab, 1, strike)
    return "the provider ended with the engine"
