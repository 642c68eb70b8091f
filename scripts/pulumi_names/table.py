"""Write the table, in the format that the crate trueup-pulumi-mapping reads and describes."""

import hashlib
import re
from dataclasses import dataclass, field

from .matching import Types, camel, pair
from .schemas import Fields
from .sdk import Properties, Sdk, Token

FORMAT = 1


@dataclass
class Table:
    rows: dict[str, str] = field(default_factory=dict)
    shapes: dict[str, str] = field(default_factory=dict)
    # Uncertain or missing matches, which the generator prints for review.
    remarks: list[str] = field(default_factory=list)

    def add(self, sdk: Sdk, token: Token, types: Types, major: str = "") -> None:
        """Add a token. One from an older SDK (`major`) gets a row only if it differs."""
        known = self.rows.get(token.text)
        if not (found := (known.split()[0], True) if known else types.find(token)):
            self.remarks.append(f"no type: {token.text}")
            return
        name, is_sure = found
        if not is_sure:
            self.remarks.append(f"by its properties: {token.text} is {name}")
        self.add_row(sdk, token.text, name, types.fields[name], token.properties, major)

    def add_row(
        self, sdk: Sdk, token: str, name: str, fields: Fields, properties: Properties, major: str
    ) -> None:
        row = f"{name} {self._shape(sdk, name, fields, properties)}".strip()
        if token not in self.rows:
            self.rows[token] = row
        elif self._contradicts(row, self.rows[token]):
            self.rows[f"{token}@{major}"] = row

    def _contradicts(self, old: str, new: str) -> bool:
        return not set(re.split(r"[ ,]", old)) <= set(re.split(r"[ ,]", new))

    def _shape(self, sdk: Sdk, owner: str, fields: Fields, properties: Properties) -> str:
        pairs, parts = pair(owner, fields, properties), []
        for name in sorted(properties.keys() - pairs.values() - {"id"}):
            self.remarks.append(f"no attribute: {owner} {name}")
        for attribute, name in sorted(pairs.items()):
            theirs, ours = fields[attribute], properties[name]
            text = "" if name == camel(attribute) else f"={name}"
            text += "!" if theirs.is_list and not ours.is_array else ""
            inner = sdk.interfaces.get(ours.interface or "")
            if inner and theirs.fields:
                text += self._share(self._shape(sdk, f"{owner}.{attribute}", theirs.fields, inner))
            parts += [attribute + text] if text else []
        return ",".join(parts)

    def _share(self, shape: str) -> str:
        """Store a nested shape under a hash of its content, so that a new SDK changes few lines."""
        if not shape:
            return ""
        key = "#" + hashlib.sha256(shape.encode()).hexdigest()[:8]
        if self.shapes.setdefault(key, shape) != shape:
            raise ValueError(f"two shapes are both named {key}")
        return key

    def text(self, sources: str) -> str:
        used: set[str] = set()
        pending = list(self.rows.values())
        while pending:
            keys = set(re.findall(r"#\w+", pending.pop())) - used
            used |= keys
            pending += [self.shapes[key] for key in keys]
        lines = self.rows | {key: self.shapes[key] for key in used}
        header = f"format {FORMAT}, made by scripts/generate-pulumi-names from {sources}\n"
        return header + "".join(f"{key} {lines[key]}\n" for key in sorted(lines))
