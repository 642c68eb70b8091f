"""Write a history as the text of a parity case."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence

from . import expressions
from .model import ROOT, Block, Config, History, Kind, repetition

_EMPTY_STATE = '{"version": 4, "terraform_version": "1.6.0", "serial": 1, "lineage": "remote"}\n'

Lines = Iterator[str]


def case_text(name: str, history: History, errors: Sequence[str] = ()) -> str:
    """`errors` has, for each step, a summary with which OpenTofu fails, or "" if it succeeds."""
    lines, written = [f"=== {name}\n"], dict[str, str]()
    for at, revision in enumerate(history):
        for path, text in files(revision.config).items():
            if written.get(path) != text:
                lines.append(text if path == "main.tf" and text else f"--- {path}\n{text}")
                written[path] = text
        lines += (f"% {line}\n" for line in revision.shell)
        error = f" ! {errors[at]}" if at < len(errors) and errors[at] else ""
        lines.append(f"$ graphed {shlex.join(['apply', *revision.flags])}{error}\n")
    return "".join(lines)


def files(config: Config) -> dict[str, str]:
    found = {"main.tf": _Writer(config).module(ROOT)}
    for call in config.walk(Kind.MODULE):
        folders = [it.name for it in (*config.calls_around(call), call)]
        found["/".join([*folders, "main.tf"])] = _Writer(config).module(call.number)
    if any(config.walk(Kind.REMOTE_STATE)):
        found["remote.json"] = _EMPTY_STATE
    return found


def _nested(header: str, body: Iterable[str]) -> Lines:
    lines = list(body)
    if len(lines) > 1 or any(" = " not in line.partition("{")[0] for line in lines):
        yield from (f"{header} {{", *(f"  {line}" for line in lines), "}")
    else:
        yield f"{header} {{ {lines[0]} }}" if lines else f"{header} {{}}"


def _list(name: str, elements: list[str]) -> Lines:
    if elements:
        yield f"{name} = [{', '.join(elements)}]"


class _Writer:
    def __init__(self, config: Config) -> None:
        self.config = config

    def module(self, number: int) -> str:
        lines = []
        if number == ROOT and self.config.children(ROOT, Kind.PROVIDER):
            lines.append('variable "host" { default = "" }')
        if number != ROOT and self._has_config_maps(number):
            lines.append('variable "prefix" {}')
            if "empty_provider" in self.config.blocks[number].traits:
                lines.append('provider "kubernetes" {}')
        for block in self.config.children(number):
            lines += self._block(block)
        return "".join(f"{line}\n" for line in lines)

    def _block(self, block: Block) -> Lines:
        name, value = block.name, expressions.text(self.config, block, "input")
        match block.kind:
            case Kind.RESOURCE | Kind.CONFIG_MAP:
                yield from _nested(f'resource "{block.kind}" "{name}"', self._resource(block))
                if "import" in block.traits and block.parent == ROOT and not repetition(block):
                    yield from _nested("import", [f"to = {block.address}", f'id = "{name}"'])
            case Kind.REMOTE_STATE | Kind.EXTERNAL:
                header = f'data "{block.kind.removeprefix("data.")}" "{name}"'
                yield from _nested(header, self._data(block, value))
            case Kind.MODULE:
                yield from _nested(f'module "{name}"', self._call(block))
            case Kind.LOCAL:
                yield from _nested("locals", [f"{name} = {value}"])
            case Kind.VARIABLE:
                yield from _nested(f'variable "{name}"', self._variable(block))
            case Kind.OUTPUT:
                yield from _nested(f'output "{name}"', self._output(block, value))
            case Kind.CHECK:
                yield from _nested(f'check "{name}"', self._condition(block, "assert"))
            case Kind.PROVIDER:
                yield from _nested('provider "kubernetes"', self._provider(block))
            case Kind.MOVED:
                yield from _nested("moved", [f"from = {name}", f"to = {block.traits['to']}"])
            case Kind.REMOVED:
                yield from _nested("removed", self._removed(block))

    def _resource(self, block: Block) -> Lines:
        yield from self._meta_arguments(block)
        if block.kind == Kind.CONFIG_MAP:
            yield from self._config_map(block)
        else:
            for name in ("input", "triggers_replace"):
                if name == "input" or self._is_set(block, name):
                    yield f"{name} = {expressions.text(self.config, block, name)}"
        yield from self._lifecycle(block)
        if self._is_set(block, "on_create"):
            read = expressions.references(self.config, block, "on_create")
            yield from self._provisioner(block, "on_create", ["self.id", *read])
        if "on_destroy" in block.traits:
            yield from self._provisioner(block, "on_destroy", ["self.id"])

    def _config_map(self, block: Block) -> Lines:
        if self._uses_alias(block):
            yield "provider = kubernetes.west"
        name = f"{self._prefix(block)}-{block.traits.get('triggers_replace', '0')}"
        yield from _nested("metadata", [f'name = "{name}"'])
        yield f"data = {{ v = {expressions.text(self.config, block, 'input')} }}"

    def _data(self, block: Block, value: str) -> Lines:
        yield from self._meta_arguments(block)
        fails = block.traits.get("fails") == "read"
        if block.kind == Kind.EXTERNAL:
            yield f'program = ["{"false" if fails else "cat"}"]'
            yield f"query = {{ v = {value} }}"
        else:
            yield 'backend = "local"'
            yield f'config = {{ path = "{"missing" if fails else "remote"}.json" }}'
            yield f"defaults = {{ v = {value} }}"
        yield from self._lifecycle(block)

    def _call(self, block: Block) -> Lines:
        yield f'source = "./{block.name}"'
        yield from self._meta_arguments(block)
        if self._has_config_maps(block.number):
            yield f'prefix = "{self._prefix(block)}"'
            if self._uses_alias(block):
                yield "providers = { kubernetes = kubernetes.west }"
        for variable in self.config.children(block.number, Kind.VARIABLE):
            yield f"{variable.name} = {expressions.text(self.config, variable, 'input')}"
        yield from self._lifecycle(block)

    def _variable(self, block: Block) -> Lines:
        if block.parent == ROOT:
            yield f'default = "{block.traits.get("input", "0")}"'
        if "secret" in block.traits:
            yield "sensitive = true"

    def _output(self, block: Block, value: str) -> Lines:
        yield f"value = {value}"
        must_hide = block.parent == ROOT and expressions.may_be_secret(self.config, block)
        if must_hide or "secret" in block.traits:
            yield "sensitive = true"
        yield from _list("depends_on", expressions.dependencies(self.config, block))
        yield from self._condition(block, "precondition")

    def _provider(self, block: Block) -> Lines:
        if block.name == "west":
            yield 'alias = "west"'
        host = f'"${{var.host}}/{block.name}"'
        yield f"host = {expressions.known(self.config, block, 'input', host)}"

    def _removed(self, block: Block) -> Lines:
        yield f"from = {block.name}"
        yield from _nested("lifecycle", [f"destroy = {block.traits.get('destroy', 'false')}"])
        if "on_destroy" in block.traits:
            yield from self._provisioner(block, "on_destroy", ["self.id"])

    def _meta_arguments(self, block: Block) -> Lines:
        if (argument := repetition(block)) in ("count", "for_each"):
            keys = self.config.keys(block)
            value = str(len(keys)) if argument == "count" else f"toset({json.dumps(keys)})"
            value = expressions.known(self.config, block, "instances", value)
            if followed := self.config.followed(block):
                value = f"length({followed.address})" if argument == "count" else followed.address
            yield f"{argument} = {value}"
        yield from _list("depends_on", expressions.dependencies(self.config, block))

    def _lifecycle(self, block: Block) -> Lines:
        lines = []
        if repetition(block) == "enabled":
            value = block.traits["instances"].partition("=")[2]
            lines.append(f"enabled = {expressions.known(self.config, block, 'instances', value)}")
        for name in ("create_before_destroy", "prevent_destroy", "ignore_changes"):
            lines += [f"{name} = {block.traits[name]}"] if name in block.traits else []
        lines += _list("replace_triggered_by", expressions.triggers(self.config, block))
        lines += self._condition(block, "precondition")
        lines += self._condition(block, "postcondition")
        if lines:
            yield from _nested("lifecycle", lines)

    def _condition(self, block: Block, name: str) -> Lines:
        fails = block.traits.get("fails") == name
        if fails or name == "assert" or self._is_set(block, name):
            read = expressions.references(self.config, block, name)
            read += ["self"] if name == "postcondition" else []
            # The text is unknown until all of its parts are known, and is never empty.
            text = f"sha1(jsonencode([{', '.join(read)}]))" if read else "path.module"
            test = f'condition = {text} {"==" if fails else "!="} ""'
            yield from _nested(name, [test, f'error_message = "Of {block.name}."'])

    def _provisioner(self, block: Block, name: str, read: list[str]) -> Lines:
        words = " ".join(f"'${{{it}}}'" for it in read)
        command = "false" if block.traits.get(name) == "fail" else f"echo {name} {words} >> log"
        when = ["when = destroy"] if name == "on_destroy" else []
        yield from _nested('provisioner "local-exec"', [*when, f'command = "{command}"'])

    def _is_set(self, block: Block, argument: str) -> bool:
        return argument in block.traits or bool(self.config.linked(block, argument))

    def _has_config_maps(self, module: int) -> bool:
        return any(self.config.walk(Kind.CONFIG_MAP, parent=module))

    def _uses_alias(self, block: Block) -> bool:
        providers = self.config.children(block.parent, Kind.PROVIDER)
        return "west" in block.traits and any(it.name == "west" for it in providers)

    def _prefix(self, block: Block) -> str:
        """The start of a name in the cluster that no other instance has."""
        outer = "" if block.parent == ROOT else "${var.prefix}-"
        iterator = expressions.iterator(block)
        return outer + block.name + (f"-${{{iterator}}}" if iterator else "")
