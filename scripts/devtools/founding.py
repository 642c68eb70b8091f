"""The demo's five cases, each of which runs one configuration with both engines on the emulator."""

import itertools
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Lab, code_sha256, ssm_needs, zip_bytes
from strict_aws import StrictAws

from . import REPOSITORY

_COLUMN = 38

Facts = dict[str, str]


def _listed(items: list[str]) -> str:
    return ", ".join(dict.fromkeys(items)) or "nothing"


def _mapping(lab: Lab) -> Facts:
    lab.aws.client("sqs").create_queue(QueueName="jobs")
    lab.aws.latency["AttachRolePolicy"] = 9
    lab.apply()
    attempts = lab.calls("CreateEventSourceMapping")
    return {
        "First attempt": _after(attempts[0].start, lab, "AttachRolePolicy"),
        "Refused by AWS": f"{sum(bool(call.error) for call in attempts)} of {len(attempts)}",
    }


def _function(lab: Lab) -> Facts:
    lab.aws.rules.needs = ssm_needs
    with lab.setup():
        lab.apply()
    lab.apply("-var", 'apps=["first","second"]')
    update = lab.calls("UpdateFunctionConfiguration")[0]
    return {
        "Function changed": _after(update.start, lab, "PutRolePolicy"),
        "What it lacked": _listed(
            [it.rpartition(" without ")[2] for it in lab.aws.rules.violations]
        ),
    }


def _after(moment: float, lab: Lab, grant: str) -> str:
    gap = moment - max(call.end or 0 for call in lab.calls(grant))
    return f"{abs(gap):.1f} s {'after' if gap > 0 else 'before'} the grant"


def _console_edit(lab: Lab) -> Facts:
    with lab.setup():
        lab.apply()
    lab.ship(zip_bytes("edited in the console"), "hashed", "unhashed")
    planned = list(lab.plan())
    is_offered = "-repair=aws_lambda_function.unhashed" in lab.apply().output
    declared = code_sha256(lab.path("code.zip").read_bytes())

    def live(name: str) -> str:
        is_restored = lab.function(name)["CodeSha256"] == declared
        return "the declared code" if is_restored else "the console's edit"

    return {
        "Plan changes": _listed(planned),
        "Live with a hash": live("hashed"),
        "Live with no hash": live("unhashed") + (", and a repair is offered" if is_offered else ""),
    }


def _phantom(lab: Lab) -> Facts:
    with lab.setup():
        lab.apply()
    return {"Plan changes": _listed(list(lab.plan()))}


def _late_failure(lab: Lab) -> Facts:
    result = lab.run("apply", "-auto-approve", "-var", f"kubernetes_host={lab.aws.url}")
    writes = [call for call in lab.aws.trail if call.is_write]
    error = re.search(r"^(Error: .*)(?s:.*?)^  (on \S+ line \d+)", result.output, re.MULTILINE)
    return {
        "Writes to AWS": _listed([it.action for it in writes if it.service != "kubernetes"]),
        "Broken mapping": "stored"
        if any(it.service == "kubernetes" for it in writes)
        else "not sent",
        "Ends with": ", ".join(error.groups()) if error else f"exit code {result.code}",
    }


@dataclass(frozen=True)
class Case:
    description: str
    scenario: str  # the acceptance scenario whose configuration the case uses
    observe: Callable[[Lab], Facts]


CASES = {
    "mapping": Case(
        "A queue is mapped to a function, whose role is only now given the right to read it.",
        "esm-before-policy",
        _mapping,
    ),
    "function": Case(
        "One apply has a function read a new parameter, and grants it that.",
        "grant-before-update",
        _function,
    ),
    "drift": Case(
        "Two functions are edited in the console. A hash pins the code of one.",
        "console-edit",
        _console_edit,
    ),
    "phantom": Case(
        "An edge function is applied, and planned again with no change.", "edge-phantom", _phantom
    ),
    "late-failure": Case(
        "One of a new cluster's role mappings is malformed.", "bad-role-mapping", _late_failure
    ),
}


def show(name: str, engines: dict[str, Path], scratch: Path) -> None:
    case = CASES[name]
    scenario = REPOSITORY / "tests/acceptance/scenarios" / case.scenario
    print(f"\n{name}: {case.description}\n({scenario.relative_to(REPOSITORY)})\n", flush=True)
    results = []
    for label, engine in engines.items():
        with StrictAws() as aws:
            lab = Lab.create(scenario, scratch / name / label, engine, aws)
            lab.succeed("init")
            results.append(case.observe(lab))
    _row("", *engines)
    for question in results[0]:
        _row(question, *(facts[question] for facts in results))


def _row(title: str, *cells: str) -> None:
    wrapped = [textwrap.wrap(cell, _COLUMN) for cell in cells]
    for first, *rest in itertools.zip_longest([title], *wrapped, fillvalue=""):
        print(f"  {first:18}{'  '.join(cell.ljust(_COLUMN) for cell in rest)}".rstrip(), flush=True)
