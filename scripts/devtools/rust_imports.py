"""Find Rust source files that import each other in a circle.

A module and its own children may use each other. Otherwise imports go one way: among the children
of one module, each taken together with its descendants, there is no circle. A name counts as an
import of the file that defines it, even when it is reached through a `use` in another file.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from devtools.rust_source import product_code, product_files

# The segments after `crate`, such as ("planning", "rounds").
ItemPath = tuple[str, ...]

_USE = re.compile(r"\buse\s+([^;]+);")
_QUALIFIED = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
_DEFINITION = re.compile(r"\b(?:struct|enum|trait|type|fn|const|static)\s+(\w+)")


@dataclass
class _Module:
    file: Path
    defined: set[str]
    # What each name of a `use` stands for, as written.
    imported: dict[str, ItemPath] = field(default_factory=dict)
    globs: list[ItemPath] = field(default_factory=list)
    mentioned: list[ItemPath] = field(default_factory=list)


def circles(source: Path) -> list[list[str]]:
    """The circles in the crate whose `src` folder is given, each as the imports that form it."""
    modules = {
        _module_path(file.relative_to(source)): _read(file) for file in product_files(source)
    }
    siblings: dict[ItemPath, dict[ItemPath, str]] = defaultdict(dict)
    for importer, module in modules.items():
        for path in module.mentioned:
            owner = _owner(modules, importer, path, ())
            if owner is not None and (pair := _sibling_ancestors(importer, owner)):
                files = [it.file.relative_to(source) for it in (module, modules[owner])]
                reason = f"{files[0]} imports {path[-1]} from {files[1]}"
                siblings[pair[0]].setdefault(pair[1], reason)
    return list(_circles_in(siblings))


def _circles_in(graph: dict[ItemPath, dict[ItemPath, str]]) -> Iterator[list[str]]:
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            edges = list(pairwise(reversed(error.args[1])))
        yield [graph[importer][owner] for importer, owner in edges]
        # Dropping one import brings the next circle to light.
        del graph[edges[-1][0]][edges[-1][1]]


def _sibling_ancestors(a: ItemPath, b: ItemPath) -> tuple[ItemPath, ItemPath] | None:
    """Where the two paths part, or None if one module contains the other."""
    for depth, (left, right) in enumerate(zip(a, b, strict=False), start=1):
        if left != right:
            return a[:depth], b[:depth]
    return None


def _owner(
    modules: dict[ItemPath, _Module], at: ItemPath, path: ItemPath, seen: tuple[object, ...]
) -> ItemPath | None:
    """The module that defines `path`, as written in module `at`. None is another crate."""
    if not path:
        return at
    name, rest, module = path[0], path[1:], modules[at]
    inner = {"crate": (), "super": at[:-1], "self": at}.get(name, (*at, name))
    if inner in modules:
        return _owner(modules, inner, rest, seen)
    if (at, name) in seen:
        return None
    seen = (*seen, (at, name))
    if name in module.imported:
        return _owner(modules, at, module.imported[name] + rest, seen)
    if name in module.defined:
        return at
    found = (_owner(modules, at, glob + path, seen) for glob in module.globs if glob[0] != name)
    return next((owner for owner in found if owner is not None), None)


def _module_path(file: Path) -> ItemPath:
    parts = file.with_suffix("").parts
    return parts[:-1] if parts[-1] == "mod" or parts in [("lib",), ("main",)] else parts


def _read(file: Path) -> _Module:
    code = product_code(file.read_text())
    module = _Module(file, set(_DEFINITION.findall(code)))
    for tree in _USE.findall(code):
        for path, name in _expand(tree):
            module.mentioned.append(path)
            if name == "*":
                module.globs.append(path)
            else:
                module.imported[name] = path
    module.mentioned += [tuple(it.split("::")) for it in _QUALIFIED.findall(_USE.sub("", code))]
    return module


def _expand(tree: str) -> Iterator[tuple[ItemPath, str]]:
    """Each path of a `use` tree, with the name that it gets. A glob's name is `*`."""
    prefixes: list[list[str]] = [[]]
    words: list[str] = []
    for token in [*re.findall(r"\w+|[{},*]", tree), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + words)
        elif token not in ",}":
            words.append(token)
            continue
        elif words:
            path = prefixes[-1] + words
            named = path[: path.index("as")] if "as" in path else path
            target = named[:-1] if named[-1] in ("self", "*") else named
            yield tuple(target), target[-1] if path[-1] == "self" else path[-1]
        if token == "}":
            prefixes.pop()
        words = []
