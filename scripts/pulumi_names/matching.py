"""Match each Pulumi token with a Terraform type, and each property with an attribute."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher

from .exceptions import RENAMES, TYPES
from .schemas import Fields
from .sdk import Properties, Token

# The share of a token's properties and a type's attributes that must pair up.
_LEAST_FIT_BY_NAME, _LEAST_FIT_ALONE = 0.5, 0.8
_COMMON_ATTRIBUTES = ("id", "region", "timeout", "tagsall")


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


def _plain(name: str) -> str:
    return re.sub(r"[_-]", "", name).lower()


def _stem(name: str) -> str:
    return re.sub(r"(ies|es|s|e|y)+$", "", _plain(name))


def _stems(names: Mapping[str, object]) -> frozenset[str]:
    return frozenset(map(_stem, names)).difference(map(_stem, _COMMON_ATTRIBUTES))


class Types:
    """A provider's resource types, or its data sources."""

    def __init__(self, fields: Mapping[str, Fields]) -> None:
        self.fields = fields
        self._by_name = {_plain(name.split("_", 1)[1]): name for name in fields}
        self._stems = {name: _stems(it) for name, it in fields.items()}

    def find(self, token: Token) -> tuple[str, bool] | None:
        """Return the token's type, and whether it was found by name and not only by attributes."""
        if token.text in TYPES:
            return (TYPES[token.text], True) if TYPES[token.text] in self.fields else None
        package, ours = token.text.split(":")[0], _stems(token.properties)
        name = _plain(token.name).removeprefix("" if package == "aws" else package)
        module, bare = _plain(token.module), re.sub(r"v2$", "", name)
        for guess in (module + name, module + bare, name, bare):
            if (found := self._by_name.get(guess)) and self._fit(ours, found) >= _LEAST_FIT_BY_NAME:
                return found, True
        fitting = [it for it in self.fields if self._fit(ours, it) >= _LEAST_FIT_ALONE]
        alike = [it for it in fitting if _stem(it).endswith(_stem(bare))]

        def score(found: str) -> float:
            return (
                self._fit(ours, found) + SequenceMatcher(None, module + name, _plain(found)).ratio()
            )

        return (max(alike or fitting, key=score), False) if fitting else None

    def _fit(self, ours: frozenset[str], name: str) -> float:
        theirs = self._stems[name]
        return len(ours & theirs) / max(len(ours), len(theirs)) if ours or theirs else 1


def pair(owner: str, fields: Fields, properties: Properties) -> dict[str, str]:
    """The property of each attribute that has one. `owner` is a type, or a path inside one."""
    pairs = {k: v for k, v in RENAMES.get(owner, {}).items() if k in fields and v in properties}
    for agrees in (_is_same, _is_plural):
        free = [it for it in properties if it not in pairs.values()]
        for attribute in [it for it in fields if it not in pairs]:
            if found := next((it for it in free if agrees(attribute, it)), None):
                pairs[attribute] = found
                free.remove(found)
    return pairs


def _is_same(attribute: str, name: str) -> bool:
    return _plain(attribute) == _plain(name)


def _is_plural(attribute: str, name: str) -> bool:
    """English plurals are irregular, but change no more than the last few letters."""
    ours, theirs = _plain(attribute), _plain(name)
    stems = (ours[: len(ours) - cut] for cut in range(3))
    return any(len(it) >= 2 and theirs == it + end for it in stems for end in _ENDINGS)


_ENDINGS = ("", "s", "es", "ies", "ices", "ces", "a", "i", "ren", "ves")
