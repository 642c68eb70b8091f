"""Write a block's links as expressions. Every value is a string, so any link fits any argument."""

from .model import DATA, MANAGED, REPEATABLE, Block, Config, Kind, Link, index, repetition

_ITERATORS = {"count": "count.index", "for_each": "each.key"}


def iterator(block: Block) -> str | None:
    return _ITERATORS.get(repetition(block))


def text(config: Config, block: Block, argument: str) -> str:
    """A template of the argument's own version and of what it links to."""
    parts = references(config, block, argument)
    if argument == block.traits.get("secret"):
        parts.append('sensitive("s")')
    return '"' + block.traits.get(argument, "0") + "".join(f"-${{{it}}}" for it in parts) + '"'


def known(config: Config, block: Block, argument: str, value: str) -> str:
    """An expression that depends on the argument's links, and yet is known in every plan."""
    others = references(config, block, argument)
    return f"[{', '.join([value, *others])}][0]" if others else value


def references(config: Config, block: Block, argument: str) -> list[str]:
    return [_value(config, block, *it) for it in config.linked(block, argument)]


def dependencies(config: Config, block: Block) -> list[str]:
    """The elements of `depends_on`."""
    found = []
    for link, target in config.linked(block, "depends_on"):
        holder = config.holder(target)
        key = _key(config, block, link, holder) if link.form != "same" else None
        found.append(holder.address + (key or ""))
    return found


def triggers(config: Config, block: Block) -> list[str]:
    """The elements of `replace_triggered_by`."""
    found = []
    for link, target in config.linked(block, "replace_triggered_by"):
        is_empty = target.traits.get("instances") == "enabled=false" or (
            iterator(target) and not config.keys(target)
        )
        if is_empty and link.form != "length":
            continue  # a trigger without instances fails the plan, so most are left out
        key = _key(config, block, link, target)
        has_attribute = link.attribute != "input" and (key or not repetition(target))
        attribute = _attribute(link, target) if has_attribute else ""
        found.append(target.address + (key or "") + attribute)
    return found


def may_be_secret(config: Config, block: Block) -> bool:
    sources = [target for _, target in config.linked(block)]
    if block.kind == Kind.MODULE:
        sources += config.children(block.number, Kind.OUTPUT)
    return "secret" in block.traits or any(may_be_secret(config, it) for it in sources)


def _value(config: Config, block: Block, link: Link, target: Block) -> str:
    holder, attribute = config.holder(target), _attribute(link, target)
    if holder.kind not in REPEATABLE:
        return holder.address
    if not repetition(holder):
        whole = target.kind == Kind.MODULE
        return f"jsonencode({holder.address})" if whole else holder.address + attribute
    if repetition(holder) == "enabled":
        return f"jsonencode({holder.address}[*]{attribute})"
    if link.form == "length" or target.kind == Kind.MODULE:
        return f"length({holder.address})"
    if key := _key(config, block, link, holder):
        return holder.address + key + attribute
    if repetition(holder) == "count":
        return f'join("+", {holder.address}[*]{attribute})'
    return f'join("+", [for it in {holder.address} : it{attribute}])'


def _key(config: Config, block: Block, link: Link, holder: Block) -> str | None:
    """The index that picks one instance of `holder`, if the link asks for one that exists."""
    keys, reader = config.keys(holder), config.reader(block)
    if keys and link.form in ("first", "last"):
        return index(keys[0] if link.form == "first" else keys[-1])
    is_alike = repetition(reader) == repetition(holder) and set(config.keys(reader)) <= set(keys)
    if link.form == "same" and link.argument != "instances" and is_alike and iterator(reader):
        return f"[{iterator(reader)}]"
    return None


def _attribute(link: Link, target: Block) -> str:
    if target.kind == Kind.OUTPUT:
        return f".{target.name}"
    if target.kind in DATA:
        return ".result.v" if target.kind == Kind.EXTERNAL else ".outputs.v"
    if target.kind == Kind.CONFIG_MAP and link.attribute != "id":
        return ".data.v"
    return f".{link.attribute}" if target.kind in MANAGED else ""
