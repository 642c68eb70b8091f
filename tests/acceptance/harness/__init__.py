"""What a scenario's check.py may use."""

from .engine import Failure, kill_group
from .fixtures import code_sha256, ssm_needs, zip_bytes
from .interruption import expect_recovery, interrupt_apply
from .lab import Lab, eventually, expect
from .processes import provider_of

__all__ = [
    "Failure",
    "Lab",
    "code_sha256",
    "eventually",
    "expect",
    "expect_recovery",
    "interrupt_apply",
    "kill_group",
    "provider_of",
    "ssm_needs",
    "zip_bytes",
]
