"""Check that an apply keeps the order of OpenTofu's apply graph.

An operation is named `write ADDRESS` if it creates, updates or reads an object, and `destroy
ADDRESS` if it deletes one. Everything else in an engine's graph only passes order along.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Edge = tuple[str, str]  # the second waits for the first
Order = dict[str, list[Any]]

_TRACED_GRAPH = re.compile(r"with new graph:\n(.*?)^ *------", re.DOTALL | re.MULTILINE)
_TRACED_FAILURE = re.compile(r'\[ERROR\] +vertex (".*?") error: ')
_VERTEX = re.compile(r"(\S+)(?: \((destroy)(?: deposed (\w+))?\))?")
_DRAWN_NODE = re.compile(r'^ *(n\d+) \[label = (".*")\]$', re.MULTILINE)
_DRAWN_ARROW = re.compile(r'^ *(n\d+) -> (n\d+)\b(?! \[label = "(?:cut|dropped))', re.MULTILINE)
_LABEL = re.compile(r"(create|update|read|destroy) (\S+)(?: \(deposed object (\w+)\))?")
_PROGRESS = re.compile(
    r"^(\S+)(?: \(deposed object (\w+)\))?: (Creating|Modifying|Reading|Destroying"
    r"|(?:Creation|Modifications|Read|Destruction) complete)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Operations:
    """The operations of one plan."""

    names: frozenset[str]

    @classmethod
    def of_plan(cls, plan: dict[str, Any]) -> "Operations":
        names = set()
        for change in plan.get("resource_changes", []):
            actions, address = set(change["change"]["actions"]), change["address"]
            if actions & {"create", "update", "read"}:
                names.add(f"write {address}")
            if "delete" in actions and change["mode"] == "managed":
                key = change.get("deposed")
                names.add(f"destroy {address}" + (f" (deposed object {key})" if key else ""))
        return cls(frozenset(names))

    def in_trace(self, trace: str, output: str) -> Order:
        """Read OpenTofu's order from the trace log of its apply."""
        edges, waiter = [], ""
        graphs = _TRACED_GRAPH.findall(trace.partition("Starting graph walk")[0])
        for line in graphs[-1].splitlines() if graphs else []:
            vertex = self._of_vertex(line.strip().rpartition(" - ")[0])
            if line.startswith("    "):
                edges.append((vertex, waiter))
            else:
                waiter = vertex
        failed = {self._of_vertex(json.loads(it)) for it in _TRACED_FAILURE.findall(trace)}
        return self._order(edges, output) | {"failed": sorted(failed & self.names)}

    def in_drawing(self, dot: str, output: str) -> Order:
        """Read trueup's order from the output of `trueup graph`."""
        named = {}
        for node, label in _DRAWN_NODE.findall(dot):
            if found := _LABEL.fullmatch(json.loads(label)):
                named[node] = self._name(found[1] == "destroy", found[2], found[3])
        arrows = _DRAWN_ARROW.findall(dot)
        return self._order([(named.get(a, a), named.get(b, b)) for a, b in arrows], output)

    def _of_vertex(self, vertex: str) -> str:
        found = _VERTEX.fullmatch(vertex)
        return self._name(bool(found[2]), found[1], found[3]) if found else vertex

    def _name(self, destroys: bool, address: str, key: str | None) -> str:
        if not destroys:
            return f"write {address}"
        # An object that this apply deposes has a key that the plan does not know.
        deposed = f"destroy {address} (deposed object {key})"
        return deposed if deposed in self.names else f"destroy {address}"

    def _order(self, edges: list[Edge], output: str) -> Order:
        following = _following(edges)
        waits = [
            [first, then]
            for first in sorted(self.names)
            for then in sorted(_reached(following, [first], self.names) & self.names)
        ]
        events = []
        for address, key, verb in _PROGRESS.findall(output):
            name = self._name(verb.startswith("Destr"), address, key)
            events.append(["end" if verb.endswith("complete") else "start", name])
        return {"operations": sorted(self.names), "waits": waits, "events": events}


def violations(wanted: Order, seen: Order) -> Iterator[str]:
    """The waits of OpenTofu's that are missing from the other engine's graph or from its run."""
    planned, following = set(seen["operations"]), _following(seen["waits"])
    for first, then in wanted["waits"]:
        if not planned.issuperset((first, then)):
            continue  # the comparison of the plans reports this
        if then not in _reached(following, [first]):
            yield f"order: in the graph, `{then}` does not wait for `{first}`"
        elif _starts_early(seen["events"], first, then):
            yield f"order: in the run, `{then}` started before `{first}` had ended"


def downstream(waits: Iterable[Edge], operations: Iterable[str]) -> set[str]:
    """The operations that wait for any of these, directly or not."""
    return _reached(_following(waits), operations)


def started(order: Order) -> set[str]:
    return {name for event, name in order["events"] if event == "start"}


def _starts_early(events: list[list[str]], first: str, then: str) -> bool:
    # An update is not reported if it turns out to change nothing.
    if ["start", first] not in events or ["start", then] not in events:
        return False
    # The line that ends a delete does not say which of the address's objects it was.
    ends = (["end", first], ["end", first.partition(" (deposed ")[0]])
    before = events[: events.index(["start", then])]
    return ["start", first] not in before or not any(end in before for end in ends)


def _following(edges: Iterable[Edge]) -> dict[str, list[str]]:
    following = defaultdict(list)
    for first, then in edges:
        following[first].append(then)
    return following


def _reached(
    following: dict[str, list[str]], start: Iterable[str], ends: frozenset[str] = frozenset()
) -> set[str]:
    """The nodes at the end of a path from `start` that does not pass through one of `ends`."""
    reached, pending = set(), list(start)
    while pending:
        for node in following.get(pending.pop(), []):
            if node not in reached:
                reached.add(node)
                pending += [] if node in ends else [node]
    return reached
