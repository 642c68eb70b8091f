"""The deliberate differences that can be recognised only by looking at both engines' results.

Each function stands for one entry of docs/reference/compatibility.md. It removes that difference
from the two observations if it finds the entry's situation, and leaves the rest to be compared.
`comparison/deliberate.py` has the differences that one observation is enough for.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from comparison import order
from comparison.cases import Step
from comparison.deliberate import objects, reworded
from comparison.workspace import Observation

_UNMATCHED = "Incompletely-matched force-replace resource instance"
_MOVE_LEFT_OUT = "Moved resource instances excluded by targeting"
_STILL_UNKNOWN = "Configuration contains unknown value"
_REPEATED = frozenset(("count_expression", "for_each_expression"))


@dataclass(frozen=True)
class Results:
    step: Step
    tofu: Observation
    trueup: Observation

    def drop_apply(self) -> None:
        """Leave only the plans, the order and the exit codes to be compared."""
        for seen in (self.tofu, self.trueup):
            seen |= {"states": {}, "files": {}, "progress": [], "totals": [], "log": []}
            seen |= {"errors": [], "warnings": []}

    def drop_step(self) -> None:
        """Leave nothing to be compared, since the engines have not planned the same thing."""
        self.drop_apply()
        for seen in (self.tofu, self.trueup):
            seen |= {"plan": {}, "order": None, "exit codes": {}}


def _more_problems(results: Results) -> None:
    tofu, trueup = results.tofu, results.trueup
    if tofu["exit codes"]["plan"] == trueup["exit codes"]["plan"] == 1:
        for part in ("errors", "warnings"):
            trueup[part] = [it for it in trueup[part] if reworded(it) in map(reworded, tofu[part])]
        tofu["warnings"] = [it for it in tofu["warnings"] if it != _UNMATCHED]


def _unmatched_replace(results: Results) -> None:
    changes = results.tofu.get("plan", {}).get("resource_changes", [])
    declared = {it["address"] for it in changes if it["change"]["actions"] != ["delete"]}
    named = (it.partition("=")[2] for it in results.step.arguments if it.startswith("-replace="))
    if not declared.issuperset(named) and _UNMATCHED not in results.tofu["warnings"]:
        warnings = results.trueup["warnings"]
        results.trueup["warnings"] = [it for it in warnings if it != _UNMATCHED]


def _unused_module_outputs(results: Results) -> None:
    """OpenTofu stores the conditions of a module output as unknown if the apply did not need it."""
    both = (
        [it for state in seen["states"].values() for it in state.get("check_results") or []]
        for seen in (results.tofu, results.trueup)
    )
    for theirs, ours in zip(*both, strict=False):
        is_of_module = re.match(r"module\..*\.output\.", theirs["config_addr"])
        is_unchecked = all(it["status"] == "unknown" for it in theirs["objects"] or [])
        if is_of_module and is_unchecked and theirs["config_addr"] == ours["config_addr"]:
            ours |= theirs


def _newly_sensitive_output(results: Results) -> None:
    """trueup lists an output that only becomes sensitive, so it does not say "No changes"."""
    outputs = results.tofu.get("plan", {}).get("output_changes", {}).values()
    if any(it["actions"] == ["update"] and it["before"] == it.get("after") for it in outputs):
        for seen in (results.tofu, results.trueup):
            seen["totals"] = [it for it in seen["totals"] if not it.startswith("No changes")]


def _call_that_never_starts(results: Results) -> None:
    """OpenTofu announces a change before it finds that an input is still unknown."""
    theirs, ours = results.tofu, results.trueup
    if _STILL_UNKNOWN in theirs["errors"] and _STILL_UNKNOWN in ours["errors"]:
        theirs["progress"] = [
            line
            for line in theirs["progress"]
            if line in ours["progress"] or not line.endswith((": Creating", ": Modifying"))
        ]


def _dependency_in_repeated_module(results: Results) -> None:
    """OpenTofu stores no dependency for `a[0]` if that changes only in another module instance."""
    theirs, ours = (
        seen["states"].get("terraform.tfstate", {}).get("resources", [])
        for seen in (results.tofu, results.trueup)
    )
    operations = results.tofu.get("order", {}).get("operations", [])
    checks = results.tofu.get("plan", {}).get("checks", [])
    steps = [it.removeprefix("write ") for it in operations if it.startswith("write ")]
    steps += [it["address"]["to_display"] for check in checks for it in check.get("instances", [])]
    for resource, own in zip((it for it in theirs if it["instances"]), ours, strict=False):
        module = resource.get("module", "")
        elsewhere = {
            re.sub(r"\[.*?\]", "", step)
            for step in steps
            if "[" in module and step.endswith("]") and not step.startswith(f"{module}.")
        }
        for wanted, seen in zip(resource["instances"], own["instances"], strict=False):
            listed, more = ({*it.get("dependencies", [])} for it in (wanted, seen))
            siblings = (it for it in more - listed if it in elsewhere)
            prefix = re.sub(r"\[.*?\]", "", module)
            if listed < more and any(it.startswith(f"{prefix}.") for it in siblings):
                wanted["dependencies"] = seen["dependencies"]


def _kept_for_dependent(results: Results) -> None:
    """trueup keeps what an undestroyed object needs, even if it is deposed or of another provider.

    OpenTofu may destroy those dependencies although the object's own delete failed or was skipped.
    """
    theirs, ours = results.tofu.get("order"), results.trueup.get("order")
    if not theirs or not ours:
        return
    in_tofu, in_trueup = order.started(theirs), order.started(ours)
    undone = {*theirs["failed"], *order.downstream(theirs["waits"], theirs["failed"])}
    awaiting = [
        then
        for first, then in ours["waits"]
        if first in undone and first.startswith("destroy ") and then.startswith("destroy ")
        if "(deposed " in first or ("kubernetes_" in first) != ("kubernetes_" in then)
    ]
    kept = {*awaiting, *order.downstream(ours["waits"], awaiting)}
    if in_trueup < in_tofu and in_tofu - in_trueup <= kept:
        results.drop_apply()


def _implied_move_of_caller(results: Results) -> None:
    """trueup moves a module that gains or loses `count`, even if its objects are all below it."""
    theirs, ours = (
        {it.get("address"): it for it in objects(seen.get("plan", {}).get("prior_state", {}))}
        for seen in (results.tofu, results.trueup)
    )
    for address, module in theirs.items():
        if not address or "child_modules" not in module or "resources" in module:
            continue
        call = {"module": results.tofu["plan"]["configuration"]["root_module"]}
        for name in re.findall(r"module\.(\w+)", address):
            call = call.get("module", {}).get("module_calls", {}).get(name, {})
        if "count_expression" in call and not address.endswith("]"):
            moved = f"{address}[0]"
        elif call and address.endswith("[0]") and not _REPEATED.intersection(call):
            moved = address.removesuffix("[0]")
        else:
            continue
        if (moved in ours and address not in ours) or results.trueup["errors"] == [_MOVE_LEFT_OUT]:
            results.drop_step()
            return


ALLOWANCES: dict[str, Callable[[Results], None]] = {
    "a failed plan reports more problems": _more_problems,
    "-replace matches nothing": _unmatched_replace,
    "the conditions of an unused module output are stored": _unused_module_outputs,
    "an output only becomes sensitive": _newly_sensitive_output,
    "a change with an unknown input is not announced": _call_that_never_starts,
    "a dependency in a repeated module is stored": _dependency_in_repeated_module,
    "an object outlives a dependent that could not be destroyed": _kept_for_dependent,
    "a module moves although its objects are all below it": _implied_move_of_caller,
}
