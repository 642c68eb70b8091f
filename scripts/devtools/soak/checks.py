"""What must hold after a kill."""

import json
import random
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from ..commands import ScriptError, note
from .places import serving
from .stack import APPLY, Stack

Attributes = dict[str, dict[str, Any]]

# Each state starts empty, takes this many kills, and must then converge.
_KILLS_PER_STATE = 10
_DONE = re.compile(r"^(\S+): (Creation|Modifications|Destruction) complete(?:.*id=(.*)\])?", re.M)
_ORPHAN = re.compile(r'It may have left an orphan: .* filename = "(.*)"')


def soak(kind: str, kills: int, seed: int, engine: Path, tofu: Path, root: Path) -> Counter[str]:
    totals: Counter[str] = Counter()
    rng = random.Random(seed)
    with serving(kind) as new_place:
        while totals["kills"] < kills:
            stack = Stack(engine, root, new_place(), rng)
            stack.clone()
            state: Attributes = {}
            enough = min(kills, totals["kills"] + _KILLS_PER_STATE)
            while totals["kills"] < enough:
                state = _kill_once(stack, state, totals)
                if totals["applies that ended first"] > kills + 10:
                    raise ScriptError("the applies keep ending before they are killed")
            _check_convergence(stack, tofu)
            shutil.rmtree(root)
            note(f"{kind}: {totals['kills']} of {kills} kills")
    return totals


def _kill_once(stack: Stack, before: Attributes, totals: Counter[str]) -> Attributes:
    """Kill an apply, recover its results, and return the state."""
    output = stack.killed_apply()
    if output is None:
        totals["applies that ended first"] += 1
        return _attributes(stack.snapshot())
    totals["kills"] += 1
    if stack.place.read:
        stack.clone()
    elif _is_half_written(stack):
        totals["kills while the state file was rewritten"] += 1
    else:
        _check_reports(output, before, _attributes(stack.snapshot()), only_creates=True)
    plan = stack.plan_after_kill()
    after = _attributes(stack.snapshot())
    has_journal = stack.place.kind != "http"
    totals["results checked"] += _check_reports(output, before, after, only_creates=not has_journal)
    totals["calls in flight"] += plan.count("Interrupted change to")
    orphans = stack.objects() - _filenames(after)
    unnamed = orphans - set(_ORPHAN.findall(plan))
    if unnamed and has_journal:
        raise ScriptError(f"no plan named these orphans: {sorted(unnamed)}\n{output}{plan}")
    totals["orphans named"] += len(orphans - unnamed)
    totals["orphans not named"] += len(unnamed)
    for orphan in orphans:
        (stack.folder / orphan).unlink()
    return after


def _is_half_written(stack: Stack) -> bool:
    """A kill can tear the state file only while the copy that repairs it exists."""
    try:
        _attributes(stack.snapshot())
    except ValueError:
        return (stack.folder / "terraform.tfstate.copy").exists()
    return False


def _check_reports(output: str, before: Attributes, after: Attributes, only_creates: bool) -> int:
    """Check that the state holds the last result that was reported for each instance."""
    results = {address: (verb, shown) for address, verb, shown in _DONE.findall(output)}
    results = {at: it for at, it in results.items() if it[0] == "Creation" or not only_creates}
    for address, (verb, shown) in results.items():
        now = after.get(address)
        if verb == "Creation":
            is_kept = now is not None and now["id"] == shown
        else:
            is_kept = now != before[address] and (now is not None or verb == "Destruction")
        if not is_kept:
            raise ScriptError(f"the state lacks this result: {verb} of {address}\n{output}")
    return len(results)


def _check_convergence(stack: Stack, tofu: Path) -> None:
    listed = set(stack.run("state", "list", program=tofu).split())
    if differing := listed ^ _attributes(stack.snapshot()).keys():
        raise ScriptError(f"OpenTofu and the soak read the state differently: {sorted(differing)}")
    stack.run(*APPLY)
    if "Warning" in (plan := stack.run("plan", "-detailed-exitcode")):
        raise ScriptError(f"a plan still warns after a whole apply:\n{plan}")
    if mismatched := stack.objects() ^ _filenames(_attributes(stack.snapshot())):
        raise ScriptError(f"the state and the objects differ in {sorted(mismatched)}")


def _attributes(state: bytes) -> Attributes:
    resources = json.loads(state)["resources"] if state.strip() else []
    return {
        f"{resource['type']}.{resource['name']}[{it['index_key']}]": it["attributes"]
        for resource in resources
        for it in resource["instances"]
    }


def _filenames(state: Attributes) -> set[str]:
    return {it["filename"] for it in state.values() if "filename" in it}
