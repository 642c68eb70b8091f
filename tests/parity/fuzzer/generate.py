"""Make a history from a seed: a configuration, a few rounds of edits, and a command for each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from random import Random
from typing import TypeVar

from .model import (
    DATA,
    MANAGED,
    REPEATABLE,
    ROOT,
    Block,
    Config,
    History,
    Kind,
    Link,
    Revision,
    index,
    repetition,
)

T = TypeVar("T")

_INSTANCES = (
    *("count=0", "count=1", "count=2", "count=2", "count=3"),
    *("for_each=", "for_each=a", "for_each=ab", "for_each=bc", "enabled=true", "enabled=false"),
)
# For each kind of block: a trait, the chance that a new block has it, and its values.
_Traits = dict[str, tuple[float, Sequence[str]]]
_OF_MANAGED: _Traits = {
    "instances": (0.4, _INSTANCES),
    "triggers_replace": (0.5, ["0"]),
    "create_before_destroy": (0.3, ["true", "true", "true", "false"]),
    "prevent_destroy": (0.02, ["true"]),
    "postcondition": (0.05, ["pass"]),
    "on_create": (0.1, ["log"]),
    "on_destroy": (0.1, ["log"]),
    "secret": (0.06, ["input", "input", "triggers_replace"]),
}
_OF_DATA: _Traits = {
    "instances": (0.25, _INSTANCES),
    "postcondition": (0.1, ["pass"]),
    "secret": (0.04, ["input"]),
}
_TRAITS: dict[Kind, _Traits] = {
    Kind.RESOURCE: _OF_MANAGED
    | {"ignore_changes": (0.1, ["[input]", "[triggers_replace]", "all"]), "import": (0.02, [""])},
    Kind.CONFIG_MAP: _OF_MANAGED
    | {"ignore_changes": (0.1, ["[data]", '[data["v"]]', "all"]), "west": (0.3, [""])},
    Kind.REMOTE_STATE: _OF_DATA,
    Kind.EXTERNAL: _OF_DATA,
    Kind.MODULE: {
        "instances": (0.4, _INSTANCES),
        "west": (0.3, [""]),
        "empty_provider": (0.15, [""]),
    },
    Kind.VARIABLE: {"secret": (0.1, [""])},
    Kind.OUTPUT: {"secret": (0.05, [""])},
}
# For each kind of block: an argument, and the chance of each further link from it.
_OF_READERS = {"input": 0.55, "depends_on": 0.2, "instances": 0.2, "precondition": 0.05}
_OF_WRITERS = _OF_READERS | {"replace_triggered_by": 0.12, "on_create": 0.05, "postcondition": 0.03}
_ARGUMENTS: dict[Kind, dict[str, float]] = {
    Kind.RESOURCE: _OF_WRITERS | {"triggers_replace": 0.3},
    Kind.CONFIG_MAP: _OF_WRITERS,
    Kind.REMOTE_STATE: _OF_READERS,
    Kind.EXTERNAL: _OF_READERS,
    Kind.MODULE: {"depends_on": 0.3, "instances": 0.2},
    Kind.LOCAL: {"input": 0.65},
    Kind.VARIABLE: {"input": 0.6},
    Kind.OUTPUT: {"input": 0.65, "depends_on": 0.1, "precondition": 0.05},
    Kind.CHECK: {"assert": 0.6},
    Kind.PROVIDER: {"input": 0.4},
}
# Variables come before everything else in their module, and these kinds after everything else.
_RANKS = {Kind.VARIABLE: -1, Kind.OUTPUT: 1, Kind.CHECK: 1, Kind.PROVIDER: 1}
_INITIALS = {Kind.RESOURCE: "r", Kind.REMOTE_STATE: "d", Kind.CHECK: "k"}


def generate(seed: int) -> History:
    return _Generator(seed).history()


class _Generator:
    def __init__(self, seed: int) -> None:
        self.random, self.numbers, self.config = Random(seed), count(ROOT + 1), Config()
        self.version = "0"
        self.shell: list[str] = []
        self.kinds = {Kind.RESOURCE: 11, Kind.REMOTE_STATE: 3, Kind.MODULE: 2, Kind.LOCAL: 1}
        self.kinds |= {Kind.OUTPUT: 2, Kind.VARIABLE: 1, Kind.CHECK: self.random.choice([0, 0, 1])}
        # A plugin costs several times as much as the rest of a seed, so most seeds have none.
        if seed % 10 == 5:
            self.kinds |= {Kind.EXTERNAL: 5, Kind.REMOTE_STATE: 0}
        if seed % 25 == 12:
            self.kinds |= {Kind.CONFIG_MAP: 7, Kind.RESOURCE: 6}

    def history(self) -> History:
        if Kind.CONFIG_MAP in self.kinds:
            for name in ("east", "west"):
                self._put(replace(self._new(Kind.PROVIDER, ROOT), name=name))
        for _ in range(self.random.randint(4, 11)):
            self._add(self._draw(self.kinds), self._module())
        for block in list(self.config.walk()):
            self._link_all(block)
        history = [
            Revision(self.config, self._selection(self.config) if self._chance(0.08) else ())
        ]
        for number in range(1, self.random.randint(3, 5)):
            before, self.version = self.config, str(number)
            self._clear_up()
            for _ in range(self.random.randint(1, 5)):
                self._draw(self._edits())()
            history.append(Revision(self.config, self._flags(before), tuple(self.shell)))
        return tuple(history)

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def _draw(self, weights: dict[T, int]) -> T:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def _some(self, *kinds: Kind) -> list[Block]:
        """One block of these kinds, or none if there is none."""
        found = list(self.config.walk(*kinds))
        return self.random.sample(found, min(1, len(found)))

    def _put(self, block: Block) -> Block:
        self.config = self.config.with_block(block)
        return block

    # Blocks and links.

    def _module(self) -> int:
        return self.random.choice(
            [ROOT, ROOT, *(it.number for it in self.config.walk(Kind.MODULE))]
        )

    def _new(self, kind: Kind, parent: int) -> Block:
        number, rank = next(self.numbers), self.random.random() + _RANKS.get(kind, 0)
        name = f"{_INITIALS.get(kind, kind.name[0].lower())}{number}"
        traits = {
            trait: self.random.choice(values)
            for trait, (chance, values) in _TRAITS.get(kind, {}).items()
            if self._chance(chance)
        }
        return Block(number, kind, name, parent, rank, traits)

    def _add(self, kind: Kind, parent: int) -> None:
        is_too_deep = parent != ROOT and self.config.blocks[parent].parent != ROOT
        kind = Kind.RESOURCE if kind == Kind.MODULE and is_too_deep else kind
        block = self._put(self._new(kind, parent))
        if kind == Kind.MODULE:
            inside = [self._draw(self.kinds), self._draw(self.kinds), Kind.VARIABLE, Kind.OUTPUT]
            for inner in [Kind.RESOURCE, *(it for it in inside if self._chance(0.7))]:
                self._add(inner, block.number)

    def _link_all(self, block: Block) -> None:
        for argument, chance in _ARGUMENTS.get(block.kind, {}).items():
            for _ in range(3):
                if not self._chance(chance):
                    break
                block = self._link(block, argument)

    def _link(self, block: Block, argument: str) -> Block:
        targets = [it for it in self.config.walk() if self.config.can_link(block, argument, it)]
        if not targets:
            return block
        attribute = self.random.choice(["id", "input", "output"])
        form = self.random.choice(["all", "all", "first", "last", "same", "same", "length"])
        link = Link(argument, self.random.choice(targets).number, attribute, form)
        return self._put(replace(block, links=(*block.links, link)))

    # Edits.

    def _edits(self) -> dict[Callable[[], None], int]:
        return {
            self._change_value: 10,
            self._force_replacement: 12,
            self._change_trait: 6,
            self._toggle_create_first: 4,
            self._change_instances: 8,
            self._add_block: 5,
            self._remove_block: 6,
            self._add_link: 5,
            self._remove_link: 4,
            self._reverse_links: 2,
            self._rename: 3,
            self._move_between_modules: 2,
            self._inject_failure: 6,
            self._disturb_cluster: 8 if Kind.CONFIG_MAP in self.kinds else 0,
        }

    def _clear_up(self) -> None:
        """Undo most of what would stop every later step, as a user would."""
        refused = any("refuse-" in line and line.startswith("for") for line in self.shell)
        self.shell = ["rm -f refuse-*"] if refused else []
        for block in list(self.config.walk()):
            if block.kind in (Kind.MOVED, Kind.REMOVED) and self._chance(0.6):
                self.config = self.config.without(block.number)
            elif self._chance(0.8):
                stops = ("fails", "prevent_destroy") if self.version != "1" else ("fails",)
                traits = {k: v for k, v in block.traits.items() if k not in stops and v != "fail"}
                self._put(replace(block, traits=traits))

    def _change_value(self) -> None:
        for block in self._some(*MANAGED, *DATA, Kind.LOCAL, Kind.VARIABLE, Kind.OUTPUT):
            self._put(block.with_trait("input", self.version))

    def _force_replacement(self) -> None:
        for block in self._some(*MANAGED):
            self._put(block.with_trait("triggers_replace", self.version))

    def _change_trait(self) -> None:
        for block in self._some(*_TRAITS):
            trait, (_, values) = self.random.choice(list(_TRAITS[block.kind].items()))
            value = None if trait in block.traits else self.random.choice(values)
            self._put(block.with_trait(trait, value))

    def _toggle_create_first(self) -> None:
        for block in self._some(*MANAGED):
            is_set = block.traits.get("create_before_destroy") == "true"
            self._put(block.with_trait("create_before_destroy", None if is_set else "true"))

    def _change_instances(self) -> None:
        for block in self._some(*REPEATABLE):
            alike = [it for it in _INSTANCES if it.startswith(repetition(block))]
            choices = alike if self._chance(0.6) else [*_INSTANCES, None, None, None]
            edited = block.with_trait("instances", self.random.choice(choices))
            old, new = self._instance(block), self._instance(self._put(edited))
            if repetition(block) != repetition(edited) and old != new and self._chance(0.4):
                self._moved(block.parent, old, new)

    def _add_block(self) -> None:
        known = set(self.config.blocks)
        self._add(self._draw(self.kinds), self._module())
        for block in [it for it in self.config.walk() if it.number not in known]:
            self._link_all(block)

    def _remove_block(self) -> None:
        for block in self._some(*REPEATABLE, Kind.OUTPUT, Kind.CHECK):
            self.config = self.config.without(block.number)
            if block.kind in (*MANAGED, Kind.MODULE) and self._chance(0.35):
                traits = {"destroy": "true"} if self._chance(0.4) else {}
                if traits and block.kind in MANAGED and self._chance(0.5):
                    traits["on_destroy"] = "log"
                removed = self._new(Kind.REMOVED, block.parent)
                self._put(replace(removed, name=block.address, traits=traits))

    def _add_link(self) -> None:
        for block in self._some(*_ARGUMENTS):
            self._link(block, self.random.choice(list(_ARGUMENTS[block.kind])))

    def _remove_link(self) -> None:
        if linked := [it for it in self.config.walk() if it.links]:
            block = self.random.choice(linked)
            dropped = self.random.choice(block.links)
            self._put(replace(block, links=tuple(it for it in block.links if it != dropped)))

    def _reverse_links(self) -> None:
        """Give a block another rank, so that it may depend on what has depended on it."""
        for block in self._some(*REPEATABLE):
            self._link_all(self._put(replace(block, rank=self.random.random())))

    def _rename(self) -> None:
        for block in self._some(*MANAGED, Kind.MODULE):
            renamed = self._put(replace(block, name=f"{block.name[0]}{next(self.numbers)}"))
            if self._chance(0.85):
                self._moved(block.parent, block.address, renamed.address)

    def _move_between_modules(self) -> None:
        for block in self._some(*MANAGED):
            calls = self.config.children(block.parent, Kind.MODULE)
            if calls and (block.parent == ROOT or self._chance(0.5)):
                call = self.random.choice(calls)
                self._put(replace(block, parent=call.number))
                self._moved(block.parent, block.address, f"{self._instance(call)}.{block.address}")
            elif block.parent != ROOT:
                call = self.config.blocks[block.parent]
                self._put(replace(block, parent=call.parent))
                self._moved(call.parent, f"{self._instance(call)}.{block.address}", block.address)

    def _moved(self, parent: int, old: str, new: str) -> None:
        self._put(replace(self._new(Kind.MOVED, parent), name=old, traits={"to": new}))

    def _inject_failure(self) -> None:
        for block in self._some(*MANAGED, *DATA, Kind.CHECK):
            if block.kind == Kind.CHECK:
                self._put(block.with_trait("fails", "assert"))
            elif block.kind in DATA:
                self._put(block.with_trait("fails", self._draw({"read": 3, "postcondition": 1})))
            else:
                ways = {("on_create", "fail"): 6, ("on_destroy", "fail"): 3}
                ways |= {("fails", "postcondition"): 2, ("fails", "precondition"): 1}
                block = block.with_trait(*self._draw(ways))
                self._put(block.with_trait("triggers_replace", self.version))

    def _disturb_cluster(self) -> None:
        for block in self._some(Kind.CONFIG_MAP):
            method = self.random.choice(["DELETE", "PATCH"])
            refuse = f'touch "refuse-{method}-$(basename "$f" .json)"'
            edit = """sed 's/"v": "/&drift/' "$f" > edited; mv edited "$f\""""
            action = self.random.choice([refuse, refuse, edit, 'rm "$f"'])
            loop = f'for f in cluster/*{block.name}-*; do test -e "$f" || continue; {action}; done'
            self.shell.append(loop)

    # Commands.

    def _flags(self, before: Config) -> tuple[str, ...]:
        modes = {(): 76, ("-destroy",): 10, ("-refresh-only",): 4, ("-refresh=false",): 5}
        flags: tuple[str, ...] = self._draw(modes)
        if self._chance(0.3):
            flags += self._selection(before)
        if self._chance(0.1) and not {"-destroy", "-refresh-only"}.intersection(flags):
            replaced = (self._address(self.config, it, 1) for it in self._some(*MANAGED))
            flags += tuple(f"-replace={it}" for it in replaced)
        return flags

    def _selection(self, before: Config) -> tuple[str, ...]:
        flag, chosen = self._draw({"-target": 3, "-exclude": 2}), []
        for _ in range(self.random.choice([1, 1, 2])):
            config = before if self._chance(0.25) else self.config
            if blocks := list(config.walk(*REPEATABLE)):
                chosen.append(f"{flag}={self._address(config, self.random.choice(blocks), 0.4)}")
        return tuple(chosen)

    def _address(self, config: Config, block: Block, chance_of_key: float) -> str:
        steps = []
        for step in (*config.calls_around(block), block):
            keys = config.keys(step)
            has_key = keys and self._chance(
                chance_of_key if step is block else 0.8 + chance_of_key / 5
            )
            steps.append(step.address + (index(self.random.choice(keys)) if has_key else ""))
        return ".".join(steps)

    def _instance(self, block: Block) -> str:
        """The address of one of a block's instances, within its module."""
        keys = self.config.keys(block)
        return block.address + (index(self.random.choice(keys)) if keys else "")
