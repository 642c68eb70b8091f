"""A generated history: successive configurations, and the command that runs on each.

Blocks refer to each other by number and not by address, and a link that leads nowhere is not
written out. So any block, trait or link can be changed or dropped, and the result still loads.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

ROOT = 0

Key = int | str


class Kind(StrEnum):
    RESOURCE = "terraform_data"
    CONFIG_MAP = "kubernetes_config_map_v1"
    REMOTE_STATE = "data.terraform_remote_state"
    EXTERNAL = "data.external"
    MODULE = "module"
    LOCAL = "local"
    VARIABLE = "var"
    OUTPUT = "output"
    CHECK = "check"
    PROVIDER = "provider"
    MOVED = "moved"
    REMOVED = "removed"


MANAGED = (Kind.RESOURCE, Kind.CONFIG_MAP)
DATA = (Kind.REMOTE_STATE, Kind.EXTERNAL)
REPEATABLE = (*MANAGED, *DATA, Kind.MODULE)


@dataclass(frozen=True, order=True)
class Link:
    """A reference from one of a block's arguments to another block."""

    argument: str
    target: int
    attribute: str  # "id", "input" or "output", which each kind of block maps to one of its own
    form: str  # "all", "first", "last", "same" or "length": how it reads a repeated block


@dataclass(frozen=True)
class Block:
    number: int
    kind: Kind
    name: str
    parent: int  # the number of the module call that holds it, or ROOT
    rank: float  # a block refers only to blocks of a lower rank, so there are no cycles
    traits: Mapping[str, str] = field(default_factory=dict)
    links: tuple[Link, ...] = ()

    @property
    def address(self) -> str:
        return f"{self.kind}.{self.name}"

    def with_trait(self, name: str, value: str | None) -> "Block":
        others = {key: it for key, it in self.traits.items() if key != name}
        return replace(self, traits=others if value is None else others | {name: value})


@dataclass(frozen=True)
class Config:
    blocks: Mapping[int, Block] = field(default_factory=dict)

    def with_block(self, block: Block) -> "Config":
        return Config({**self.blocks, block.number: block})

    def without(self, *numbers: int) -> "Config":
        return Config({at: it for at, it in self.blocks.items() if at not in numbers})

    def children(self, parent: int, *kinds: Kind) -> list[Block]:
        found = (it for it in self.blocks.values() if it.parent == parent)
        return sorted((it for it in found if not kinds or it.kind in kinds), key=lambda it: it.rank)

    def walk(self, *kinds: Kind, parent: int = ROOT) -> Iterator[Block]:
        """The blocks under `parent`. Those of a module that is no longer called are left out."""
        for block in self.children(parent):
            if not kinds or block.kind in kinds:
                yield block
            if block.kind == Kind.MODULE:
                yield from self.walk(*kinds, parent=block.number)

    def calls_around(self, block: Block) -> list[Block]:
        """The module calls that hold a block, outermost first."""
        if block.parent == ROOT:
            return []
        call = self.blocks[block.parent]
        return [*self.calls_around(call), call]

    def reader(self, block: Block) -> Block:
        """The block whose scope holds this block's links: for a module's variable, the call."""
        is_argument = block.kind == Kind.VARIABLE and block.parent != ROOT
        return self.blocks[block.parent] if is_argument else block

    def holder(self, target: Block) -> Block:
        """The block that a reference to `target` names: for a module's output, the call."""
        return self.blocks.get(target.parent, target) if target.kind == Kind.OUTPUT else target

    def can_link(self, block: Block, argument: str, target: Block) -> bool:
        reader, holder = self.reader(block), self.holder(target)
        if holder.parent != reader.parent or holder.rank >= reader.rank:
            return False
        if block.kind == Kind.PROVIDER:
            users = self.children(ROOT, Kind.CONFIG_MAP, Kind.MODULE)
            return target.kind == Kind.RESOURCE and all(target.rank < it.rank for it in users)
        if argument == "replace_triggered_by":
            return target.kind in MANAGED
        if target.kind == Kind.MODULE and argument != "depends_on":
            # In a plan, OpenTofu sees no instances of a module that has no outputs.
            return bool(self.children(target.number, Kind.OUTPUT))
        return holder.kind in (*REPEATABLE, Kind.LOCAL, Kind.VARIABLE)

    def linked(self, block: Block, argument: str | None = None) -> list[tuple[Link, Block]]:
        """The links of one argument or of all, with their targets, unless they lead nowhere."""
        links = (it for it in block.links if argument in (None, it.argument))
        found = ((it, self.blocks[it.target]) for it in links if it.target in self.blocks)
        return [(it, target) for it, target in found if self.can_link(block, it.argument, target)]

    def followed(self, block: Block) -> Block | None:
        """The resource from which a block takes its `count` or `for_each`."""
        targets = (it for link, it in self.linked(block, "instances") if link.form == "same")
        alike = (it for it in targets if it.kind in MANAGED and repetition(it) == repetition(block))
        return next(alike, None) if repetition(block) in ("count", "for_each") else None

    def keys(self, block: Block) -> list[Key]:
        """The instance keys of a block that has `count` or `for_each`."""
        if followed := self.followed(block):
            return self.keys(followed)
        argument, _, value = block.traits.get("instances", "").partition("=")
        if argument == "count":
            return [*range(int(value))]
        return [*value] if argument == "for_each" else []


@dataclass(frozen=True)
class Revision:
    config: Config
    flags: tuple[str, ...] = ()
    shell: tuple[str, ...] = ()


History = tuple[Revision, ...]


def repetition(block: Block) -> str:
    """The argument that repeats a block: "count", "for_each", "enabled", or "" for none."""
    return block.traits.get("instances", "").partition("=")[0]


def index(key: Key) -> str:
    return f"[{key}]" if isinstance(key, int) else f'["{key}"]'
