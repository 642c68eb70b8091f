"""The deliberate differences that can be recognised only by looking at both engines' results.

Each function stands for one entry of docs/reference/compatibility.md. It removes that difference
from the two observations if it finds the entry's situation, and leaves the rest to be compared.
`comparison/deliberate.py` has the differences that one observation is enough for.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from comparison import order
from comparison.cases import Step
from comparison.deliberate import objects
from comparison.workspace import Observation

_UNMATCHED = "Incompletely-matched force-replace resource instance"


@dataclass(frozen=True)
class Results:
    step: Step
    tofu: Observation
    trueup: Observation
    outputs_before: dict[str, Any]  # what OpenTofu's state held before the step

    def drop_apply(self) -> None:
        """Leave only the plans, the order and the exit codes to be compared."""
        for seen in (self.tofu, self.trueup):
            seen |= {"states": {}, "files": {}, "progress": [], "totals": [], "log": []}
            seen |= {"errors": [], "warnings": []}


def _more_problems(results: Results) -> None:
    tofu, trueup = results.tofu, results.trueup
    if tofu["exit codes"]["plan"] == trueup["exit codes"]["plan"] == 1:
        for part in ("errors", "warnings"):
            trueup[part] = [it for it in trueup[part] if it in tofu[part]]
        tofu["warnings"] = [it for it in tofu["warnings"] if it != _UNMATCHED]


def _unmatched_replace(results: Results) -> None:
    changes = results.tofu.get("plan", {}).get("resource_changes", [])
    declared = {it["address"] for it in changes if it["change"]["actions"] != ["delete"]}
    named = (it.partition("=")[2] for it in results.step.arguments if it.startswith("-replace="))
    if not declared.issuperset(named) and _UNMATCHED not in results.tofu["warnings"]:
        warnings = results.trueup["warnings"]
        results.trueup["warnings"] = [it for it in warnings if it != _UNMATCHED]


def _absent_modules(results: Results) -> None:
    """OpenTofu follows references through module instances that do not exist, and so lists more."""
    theirs, ours = results.tofu.get("plan", {}), results.trueup.get("plan", {})
    changes = [it for it in theirs.get("resource_changes", []) if "module_address" in it]
    is_destroy = "-destroy" in results.step.arguments
    kept = (it for it in changes if is_destroy or it["change"]["actions"] != ["delete"])
    present = {it["module_address"] for it in kept}
    unkeyed = {re.sub(r"\[.*?\]", "", it) for it in present}
    calls = _calls(theirs.get("configuration", {}).get("root_module", {}))
    if unkeyed.issuperset(calls) and present.issuperset(it["module_address"] for it in changes):
        return
    listed = ours.get("relevant_attributes", [])
    theirs["relevant_attributes"] = [
        it for it in theirs.get("relevant_attributes", []) if it in listed
    ]
    ours["relevant_attributes"] = listed


def _calls(module: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, call in module.get("module_calls", {}).items():
        yield f"{prefix}module.{name}"
        yield from _calls(call["module"], f"{prefix}module.{name}.")


def _data_read_before_destroy(results: Results) -> None:
    """Before a destroy, OpenTofu drops a data source if a normal plan would defer its read."""
    theirs, ours = results.tofu.get("plan"), results.trueup.get("plan")
    if "-destroy" not in results.step.arguments or not theirs or not ours:
        return
    # Generated names are unique in the whole configuration.
    declared = (it for it in objects(theirs["configuration"]) if it.get("mode") == "data")
    dependent = {
        block["name"]
        for block in declared
        if any("references" in it or "depends_on" in it for it in objects(block))
    }
    calls = (it for it in objects(theirs["configuration"]) if "source" in it and "depends_on" in it)
    dependent |= {it["name"] for call in calls for it in objects(call) if it.get("mode") == "data"}
    kept = {it.get("address") for it in objects(theirs.get("prior_state", {}))}
    dropped = {
        it["name"]
        for it in objects(ours.get("prior_state", {}))
        if it.get("mode") == "data" and it["name"] in dependent and it["address"] not in kept
    }
    if not dropped:
        return
    for seen in (results.tofu, results.trueup):
        # Whatever reads those data sources differs too, and so does what they make relevant.
        for part in ("prior_state", "output_changes", "relevant_attributes"):
            seen["plan"].pop(part, None)
        for state in seen["states"].values():
            state["resources"] = [it for it in state["resources"] if it["name"] not in dropped]


def _outputs_before_destroy(results: Results) -> None:
    """Before a destroy, OpenTofu keeps an output's old value if a normal plan would not know it."""
    theirs, ours = results.tofu.get("plan"), results.trueup.get("plan")
    if "-destroy" not in results.step.arguments or not theirs or not ours:
        return
    refreshed = theirs.get("prior_state", {}).get("values", {}).get("outputs", {})
    kept = [
        name
        for name, output in results.outputs_before.items()
        if refreshed.get(name, {}).get("value") == output["value"]
    ]
    for plan, states in ((theirs, results.tofu["states"]), (ours, results.trueup["states"])):
        for name in kept:
            plan.get("output_changes", {}).get(name, {}).pop("before", None)
            for holder in (plan.get("prior_state", {}).get("values", {}), *states.values()):
                holder.get("outputs", {}).get(name, {}).pop("value", None)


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


def _failure_in_sibling_module(results: Results) -> None:
    """A failure in one instance of a module does not hold back the others in trueup."""
    theirs, ours = results.tofu.get("order"), results.trueup.get("order")
    if not theirs or not ours:
        return
    failed, in_tofu, in_trueup = theirs["failed"], order.started(theirs), order.started(ours)
    freed = order.downstream(theirs["waits"], failed)
    freed -= order.downstream(order.required_waits(theirs), failed)
    if in_tofu < in_trueup and in_trueup - in_tofu <= freed:
        results.drop_apply()


ALLOWANCES: dict[str, Callable[[Results], None]] = {
    "a failed plan reports more problems": _more_problems,
    "-replace matches nothing": _unmatched_replace,
    "relevant_attributes leaves out modules without instances": _absent_modules,
    "a destroy reads a data source whose dependencies have changes": _data_read_before_destroy,
    "a destroy evaluates an output whose inputs have changes": _outputs_before_destroy,
    "the conditions of an unused module output are stored": _unused_module_outputs,
    "an output only becomes sensitive": _newly_sensitive_output,
    "a failure holds back only its own instance of a module": _failure_in_sibling_module,
}
