"""Remove what differs between two runs of OpenTofu itself, and nothing else."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

# UUIDs, the ids of null_resource, bcrypt hashes, and the keys of deposed objects in text.
_RANDOM = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b\d{15,19}\b|\$2a\$\d\d\$[./\w]{53}"
    r"|(?<=deposed object )[0-9a-f]{8}"
)
# Cases write their own times in the last century.
_NOW = re.compile(r"2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")
_DEPOSED = ("deposed", "deposed_key")
# OpenTofu writes these lists in the order of a hash table.
_UNORDERED = (
    *("check_results", "objects", "relevant_attributes", "replace_paths", "sensitive_attributes"),
    *("child_modules", "depends_on", "diagnostics", "failure_messages", "problems"),
)


def without_racing_lines(progress: list[str]) -> list[str]:
    """When two objects of one address are destroyed at once, OpenTofu may report only one end."""
    deposed = {line.split(" (deposed object ")[0] for line in progress if "(deposed " in line}
    racing = {f"{address}: Destruction complete" for address in deposed}
    return [line for line in progress if line not in racing] + sorted(racing.intersection(progress))


def _instance_key(instance: Any) -> tuple[int, Any]:
    key = instance.get("index_key") if isinstance(instance, dict) else None
    return (0, 0) if key is None else (1 + isinstance(key, str), key)


@dataclass
class Names:
    """Numbers random values as they first appear, so a kept id differs from a new one."""

    seen: dict[str, str] = field(default_factory=dict)

    def normalise(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self.normalise(value[name], name) for name in sorted(value)}
        if isinstance(value, list):
            if key == "instances":  # OpenTofu mixes numbers and names as keys in no fixed order
                value = sorted(value, key=_instance_key)
            items = (
                sorted(value, key=self._rank) if key in _UNORDERED else self._sort_deposed(value)
            )
            return [self.normalise(item) for item in items]
        if not isinstance(value, str):
            return value
        if key in _DEPOSED:
            return self._name(value)
        text = _PORT.sub("<port>", _NOW.sub("<now>", value))
        return _RANDOM.sub(lambda found: self._name(found[0]), text)

    def in_order(self, lines: list[str]) -> list[str]:
        return sorted(lines, key=self._rank)

    def _name(self, random: str) -> str:
        return self.seen.setdefault(random, f"<random {len(self.seen) + 1}>")

    def _rank(self, value: Any) -> str:
        if isinstance(value, dict):
            value = {name: item for name, item in value.items() if name not in _DEPOSED}
        text = json.dumps(value, sort_keys=True)
        return _RANDOM.sub(lambda found: self.seen.get(found[0], ""), text)

    def _sort_deposed(self, items: list[Any]) -> list[Any]:
        """Deposed objects are listed by their random keys: sort them in the places they take."""

        def is_deposed(item: Any) -> bool:
            return isinstance(item, dict) and any(name in item for name in _DEPOSED)

        deposed = iter(sorted(filter(is_deposed, items), key=self._rank))
        return [next(deposed) if is_deposed(item) else item for item in items]
