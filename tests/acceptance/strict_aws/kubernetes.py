"""Just enough of the Kubernetes API to create, read, patch and delete ConfigMaps."""

import base64
import json
import re
from collections import defaultdict
from typing import Any

import jsonpatch
from werkzeug import Request, Response

_ROUTE = re.compile(r"/api/v1/namespaces/([^/]+)/configmaps(?:/([^/]+))?")
_PROTOBUF, _MAGIC = "application/vnd.kubernetes.protobuf", b"k8s\x00"

Document = dict[str, Any]


class ConfigMaps:
    """Stores any data unchecked: the real server does not check aws-auth either."""

    def __init__(self) -> None:
        self.stored: dict[tuple[str, str], Document] = {}  # by namespace and name

    def handle(self, request: Request) -> Response:
        if not (route := _ROUTE.fullmatch(request.path)):
            return _status(404, "NotFound")
        namespace, name = key = route[1], route[2]
        if name is None:
            posted = request.method == "POST"
            return self._create(namespace, request) if posted else _status(405, "MethodNotAllowed")
        if key not in self.stored:
            return _status(404, "NotFound")
        match request.method:
            case "GET":
                return _reply(self.stored[key])
            case "PATCH":
                return self._patch(key, request)
            case "DELETE":
                del self.stored[key]
                return _status(200, "")
        return _status(405, "MethodNotAllowed")

    def _create(self, namespace: str, request: Request) -> Response:
        body = request.get_data()
        try:
            document = _from_protobuf(body) if request.mimetype == _PROTOBUF else json.loads(body)
            key = namespace, document["metadata"]["name"]
        except (ValueError, LookupError):
            return _status(400, "BadRequest")
        if key in self.stored:
            return _status(409, "AlreadyExists")
        document["metadata"] |= {"namespace": namespace, "resourceVersion": "1"}
        self.stored[key] = {"apiVersion": "v1", "kind": "ConfigMap"} | document
        return _reply(self.stored[key], 201)

    def _patch(self, key: tuple[str, str], request: Request) -> Response:
        if request.mimetype != "application/json-patch+json":
            return _status(415, "UnsupportedMediaType")
        try:
            patched = jsonpatch.apply_patch(self.stored[key], json.loads(request.get_data()))
        except (ValueError, jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
            return _status(422, "Invalid")
        revision = int(self.stored[key]["metadata"]["resourceVersion"]) + 1
        patched["metadata"]["resourceVersion"] = str(revision)
        self.stored[key] = patched
        return _reply(patched)


def _reply(document: Document, code: int = 200) -> Response:
    """Always JSON, which clients accept even when they send protobuf."""
    return Response(json.dumps(document), code, mimetype="application/json")


def _status(code: int, reason: str) -> Response:
    outcome = {"status": "Success" if code < 400 else "Failure", "reason": reason, "code": code}
    return _reply({"apiVersion": "v1", "kind": "Status", "message": reason} | outcome, code)


def _from_protobuf(body: bytes) -> Document:
    """A ConfigMap in its JSON form. The field numbers are those of the core/v1 API."""
    config_map = _fields(_fields(body.removeprefix(_MAGIC))[2][0])
    metadata = _fields(config_map[1][0])
    binary = {key: base64.b64encode(value).decode() for key, value in _map(config_map[3]).items()}
    return _without_empty(
        metadata=_without_empty(
            name=metadata[1][0].decode(),
            labels=_text_map(metadata[11]),
            annotations=_text_map(metadata[12]),
        ),
        data=_text_map(config_map[2]),
        binaryData=binary,
        immutable=any(config_map[4]),
    )


def _without_empty(**fields: object) -> Document:
    return {name: value for name, value in fields.items() if value}


def _text_map(entries: list[bytes]) -> dict[str, str]:
    return {key: value.decode() for key, value in _map(entries).items()}


def _map(entries: list[bytes]) -> dict[str, bytes]:
    return {entry[1][0].decode(): b"".join(entry[2]) for entry in map(_fields, entries)}


def _fields(message: bytes) -> defaultdict[int, list[Any]]:
    """A protobuf message's values by field number: integers, or bytes for all that has a length."""
    fields: defaultdict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        value, at = _varint(message, at)
        if wire_type == 0:
            fields[number].append(value)
        elif wire_type == 2 and at + value <= len(message):
            fields[number].append(message[at : at + value])
            at += value
        else:
            raise ValueError(f"field {number} is cut short, or of a kind that ConfigMaps lack")
    return fields


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte, at = message[at], at + 1
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            return value, at
