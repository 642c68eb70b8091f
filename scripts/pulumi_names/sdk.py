"""The resources and functions of a Pulumi SDK for Node.js, read from its declaration files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_COMMENT = re.compile(r"/\*\*.*?\*/", re.DOTALL)
_MAP = re.compile(r"\{\s*\[key: string\]: ([^{}]*);\s*\}")
_MEMBER = re.compile(r'^\s*(?:readonly )?"?(\w+)"?\??: (.*);$', re.MULTILINE)
_BODY = re.compile(
    r"^( *)(?:export )?(?:declare )?(interface|class) (\w+)[^\n]*\{$(.*?)^\1\}", re.M | re.S
)
_NAMESPACE = re.compile(r"^export declare namespace (\w+) \{$(.*?)^\}", re.M | re.S)
_RESOURCE = re.compile(r"__pulumiType = '([^']+)'")
_FUNCTION = re.compile(r'runtime\.invoke\("([^"]+)"')
_WRAPPER = re.compile(r"pulumi\.(?:In|Out)put<|Map<|>|\| undefined")


@dataclass(frozen=True)
class Property:
    is_array: bool
    interface: str | None  # the type of its objects, such as "outputs.s3.BucketWebsite"


Properties = dict[str, Property]


@dataclass(frozen=True)
class Token:
    text: str  # such as aws:s3/bucket:Bucket
    is_function: bool
    properties: Properties

    @property
    def module(self) -> str:
        return self.text.split(":")[1].split("/")[0]

    @property
    def name(self) -> str:
        name = self.text.split(":")[2]
        return name.removeprefix("get") if self.is_function else name


class Sdk:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.interfaces: dict[str, Properties] = {}
        for side in ("input", "output"):
            if (file := folder / f"types/{side}.d.ts").exists():
                text = _declarations(file)
                scopes = [(f"{side}s.{name}", body) for name, body in _NAMESPACE.findall(text)]
                for scope, body in [*scopes, (f"{side}s", _NAMESPACE.sub("", text))]:
                    self.interfaces |= {f"{scope}.{k}": v for k, v in _bodies(body).items()}

    def settings(self) -> Properties:
        return _bodies(_declarations(self.folder / "provider.d.ts"))["ProviderArgs"]

    def tokens(self, pattern: str) -> Iterator[Token]:
        for script in sorted(self.folder.glob(pattern)):
            if "node_modules" in script.relative_to(self.folder).parts:
                continue
            text = script.read_text(encoding="utf-8")
            found = _RESOURCE.search(text) or _FUNCTION.search(text)
            if not found or found[1].count(":") != 2:
                continue
            name = found[1].split(":")[2]
            bodies = _bodies(_declarations(script.with_suffix(".d.ts")))
            is_function = found.re is _FUNCTION
            title = name[0].upper() + name[1:]
            results = bodies.get(f"{title}Result" if is_function else title, {})
            yield Token(found[1], is_function, bodies.get(f"{title}Args", {}) | results)


def _declarations(file: Path) -> str:
    text = _COMMENT.sub("", file.read_text(encoding="utf-8"))
    while (flatter := _MAP.sub(r"Map<\1>", text)) != text:
        text = flatter
    return text


def _bodies(text: str) -> dict[str, Properties]:
    return {
        name: {key: _property(kind) for key, kind in _MEMBER.findall(body)}
        for _, _, name, body in _BODY.findall(text)
    }


def _property(kind: str) -> Property:
    interface = re.search(r"\b(?:in|out)puts\.[\w.]+", kind)
    is_array = _WRAPPER.sub("", kind).strip().endswith("[]")
    return Property(is_array, interface[0] if interface else None)
