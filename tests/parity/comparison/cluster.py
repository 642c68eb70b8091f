"""Just enough of the Kubernetes API for config maps and secrets, kept as files.

No small provider has write-only attributes, identities, nested blocks that can be updated, or
calls that fail on demand. The Kubernetes provider has them all.
"""

import json
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from typing import Any

Document = dict[str, Any]


@contextmanager
def serve(folder: Path, port: int) -> Iterator[int]:
    """Serve the objects in `folder`/cluster, and yield the port: a free one if `port` is 0."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            code, document = _call(folder, self.command, self.path, _decode(sent))
            reply = json.dumps(document).encode()
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_PATCH = do_DELETE = answer

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _decode(body: bytes) -> Any:
    """Patches arrive as JSON. New objects arrive as protocol buffers, in an envelope."""
    if not body.startswith(b"k8s\0"):
        return json.loads(body or "{}")
    fields = list(_fields(dict(_fields(body[4:]))[2]))
    if not (metadata := dict(_fields(dict(fields).get(1, b"")))):
        return {}
    is_secret = b"Secret" in dict(_fields(body[4:]))[1]
    entries = (dict(_fields(entry)) for number, entry in fields if number == 2)
    data = {e[1].decode(): (b64encode(e[2]) if is_secret else e[2]).decode() for e in entries}
    document = {"metadata": {"name": metadata[1].decode(), "namespace": "default"}, "data": data}
    return document | ({"type": "Opaque"} if is_secret else {})


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The strings and nested messages, by field number. Numbers are skipped."""
    stream = BytesIO(message)

    def varint() -> int:
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + (varint() << 7)

    while stream.tell() < len(message):
        tag, size = varint(), varint()
        if tag & 7 == 2:
            yield tag >> 3, stream.read(size)


def _call(folder: Path, method: str, path: str, sent: Any) -> tuple[int, Document]:
    prefix, _, rest = path.partition("?")[0].partition("/api/v1/namespaces/default/")
    kind, _, name = rest.partition("/")
    name = name or sent.get("metadata", {}).get("name", "")
    # A path in the provider's `host` names another cluster.
    label = f"{prefix.strip('/')}.{name}".lstrip(".")
    file = folder / "cluster" / f"{label}.json"
    if method != "GET":
        with (folder / "log").open("a") as log:
            log.write(f"{method} {label}\n")
    if (folder / f"refuse-{method}-{label}").exists():
        return _status(403, "Forbidden")
    if file.exists() == (method == "POST"):
        return _status(409, "AlreadyExists") if file.exists() else _status(404, "NotFound")
    stored = sent if method == "POST" else json.loads(file.read_text())
    if method == "DELETE":
        file.unlink()
    elif method != "GET":
        _patch(stored, sent if method == "PATCH" else [])
        stored.update(apiVersion="v1", kind="Secret" if kind == "secrets" else "ConfigMap")
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(stored, sort_keys=True))
    return 200, stored


def _patch(stored: Document, operations: list[Document]) -> None:
    for operation in operations:
        *parents, last = operation["path"].strip("/").split("/")
        target = stored
        for parent in parents:
            target = target.setdefault(parent, {})
        if operation["op"] == "remove":
            target.pop(last, None)
        else:
            target[last] = operation["value"]


def _status(code: int, reason: str) -> tuple[int, Document]:
    details = {"status": "Failure", "reason": reason, "message": reason, "code": code}
    return code, {"kind": "Status", "apiVersion": "v1", **details}
