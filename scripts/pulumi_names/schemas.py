"""Read the names and nesting of attributes from `tofu providers schema -json`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Field:
    is_list: bool
    fields: "Fields"  # the attributes of the nested objects, if it holds any


Fields = dict[str, Field]


def of_block(block: dict[str, Any]) -> Fields:
    fields = {name: _of_attribute(it) for name, it in block.get("attributes", {}).items()}
    for name, nested in block.get("block_types", {}).items():
        fields[name] = Field(nested["nesting_mode"] in ("list", "set"), of_block(nested["block"]))
    return fields


def _of_attribute(attribute: dict[str, Any]) -> Field:
    if nested := attribute.get("nested_type"):
        return Field(nested["nesting_mode"] in ("list", "set"), of_block(nested))
    return _of_type(attribute["type"])


def _of_type(kind: Any) -> Field:
    match kind:
        case ["object", attributes, *_]:
            return Field(False, {name: _of_type(it) for name, it in attributes.items()})
        case [collection, element]:
            return Field(collection != "map", _of_type(element).fields)
        case _:
            return Field(False, {})
