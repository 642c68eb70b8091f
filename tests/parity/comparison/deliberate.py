"""Where trueup differs from OpenTofu on purpose. See docs/reference/compatibility.md."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from .workspace import Observation

_BUILT_IN = "terraform.io/builtin/terraform"
_LOST_SETTINGS = "Empty provider block takes over objects"
# OpenTofu's summaries that hold details or its own name. trueup gives details below a summary.
_REWORDED = {
    r"Cycle: .*": "Cycle",
    r'"\w+" attribute is read-only': "Value for unconfigurable attribute",
    r'Invalid target ".*"': "Invalid address",
    r"no change found for .*": "Invalid replace_triggered_by expression",
    r"Provider .* doesn't support provider_meta": "Unsupported provider_meta block",
    r".*: Unable to read remote state": "Unable to find remote state",
    r"resource address .* does not exist .*": "Configuration for import target does not exist",
    r"missing provider .*": "Provider configuration not present",
    r"Resource already managed by OpenTofu": "Resource already managed",
    r"Unsupported OpenTofu Core version": "Unsupported language version",
}


def without_deliberate_differences(seen: Observation) -> Observation:
    seen = copy.deepcopy(seen)
    plan, printed = seen.get("plan", {}), seen.get("json", {})
    for document in (plan, plan.get("prior_state", {}), printed, *seen["states"].values()):
        if "terraform_version" in document:
            document["terraform_version"] = document["terraform_version"].rpartition(".")[0]
    for state in seen["states"].values():
        _normalise_state(state)
    _drop_empty_modules(plan.get("prior_state", {}).get("values", {}).get("root_module", {}))
    for part in objects(printed.get("provider_schemas", {}).get(_BUILT_IN, {})):
        for wording in ("description", "summary", "provider"):
            part.pop(wording, None)
    _normalise_sensitivity(plan)
    _normalise_unread_data(seen)
    _normalise_tests(seen)
    seen["warnings"] = [it for it in seen["warnings"] if it != _LOST_SETTINGS]
    seen["errors"] = sorted(set(map(reworded, seen["errors"])))
    changes = plan.get("resource_changes", [])
    deleted = [it["address"] for it in changes if "delete" in it["change"]["actions"]]
    if len(set(deleted)) < len(deleted):
        # OpenTofu's last line may count two objects of one instance as one.
        seen["totals"] = [line for line in seen["totals"] if line.startswith("Plan:")]
    if seen["exit codes"].get("plan") == 1:
        del seen["totals"]  # the totals depend on how far planning got before it failed
    return seen


def reworded(summary: str) -> str:
    """trueup's summary for one of OpenTofu's."""
    return next((ours for it, ours in _REWORDED.items() if re.fullmatch(it, summary)), summary)


def objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every object in a document, outermost first."""
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value:
        if isinstance(part, dict | list):
            yield from objects(part)


def _normalise_state(state: dict[str, Any]) -> None:
    # After a failure OpenTofu leaves entries for resources that have no object.
    state["resources"] = [resource for resource in state["resources"] if resource["instances"]]
    # trueup keeps identities, as Terraform does. OpenTofu 1.11 drops them.
    for resource in state["resources"]:
        for instance in resource["instances"]:
            instance.pop("identity", None)
            instance.pop("identity_schema_version", None)


def _drop_empty_modules(module: dict[str, Any]) -> None:
    """OpenTofu lists a module for the sake of an entry that has no object."""
    children = module.pop("child_modules", [])
    for child in children:
        _drop_empty_modules(child)
    if kept := [child for child in children if list(child) != ["address"]]:
        module["child_modules"] = kept


def _normalise_sensitivity(plan: dict[str, Any]) -> None:
    """OpenTofu's planned_values lack the schema's marks for a replacement or a deferred read."""
    for resource in objects(plan.get("planned_values", {})):
        for change in plan.get("resource_changes", []):
            actions = change["change"]["actions"]
            is_affected = actions == ["read"] or len(actions) == 2
            if is_affected and change["address"] == resource.get("address"):
                for name, mark in change["change"]["after_sensitive"].items():
                    resource["sensitive_values"].setdefault(name, mark)


def _normalise_tests(seen: Observation) -> None:
    """Drop OpenTofu's errors that follow from another, and trueup's warning about a test file."""
    seen["warnings"] = [it for it in seen["warnings"] if it != "Test file left out"]
    if "results" not in (printed := seen.get("json", {})):
        return
    errors = printed["diagnostics"]
    for consequence in ("No value for required variable", "Unknown variable"):
        caused = {(it["file"], it["run"]) for it in errors if it["summary"] != consequence}
        errors = [
            e for e in errors if e["summary"] != consequence or (e["file"], e["run"]) not in caused
        ]
    printed["diagnostics"] = errors


def _normalise_unread_data(seen: Observation) -> None:
    """If a check's data cannot be read, OpenTofu stores nulls and repeats the provider's words."""
    if not (prefixes := [f"{it}: " for it in seen["warnings"] if it.endswith("data source error")]):
        return
    for state in seen["states"].values():
        state["resources"] = [it for it in state["resources"] if it["mode"] != "data"]

    plan = seen.get("plan", {})
    root = plan.get("prior_state", {}).get("values", {}).get("root_module", {})
    root["resources"] = [it for it in root.get("resources", []) if it["mode"] != "data"]
    if not root["resources"]:
        plan.pop("prior_state", None)

    def normalise(text: str) -> str:
        return "unread" if text.startswith((*prefixes, "data.")) else text

    for it in objects(seen):
        if "message" in it:
            it["message"] = normalise(it["message"])
        if "failure_messages" in it:
            it["failure_messages"] = list(map(normalise, it["failure_messages"]))
