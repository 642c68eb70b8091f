"""The server of the `http` backend: one state and one lock for each path."""

import base64
import hashlib
import json
import ssl
import threading

from werkzeug import Request, Response

from .recording import RecordingServer


class StateServer(RecordingServer):
    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(tls)
        self.states: dict[str, bytes] = {}
        self.locks: dict[str, bytes] = {}  # the lock info that each holder sent
        self._mutex = threading.Lock()

    def serve(self, request: Request) -> Response:
        path, body = request.path, request.get_data()
        digest = base64.b64encode(hashlib.md5(body).digest()).decode()
        if request.headers.get("Content-MD5", digest) != digest:
            return Response("wrong Content-MD5", 400)
        with self._mutex:
            holder = self.locks.get(path)
            match request.method:
                case "GET" if path in self.states:
                    return Response(self.states[path], mimetype="application/json")
                case "GET":
                    return Response(status=404)
                case "LOCK" if holder:
                    return Response(holder, 423)
                case "LOCK":
                    self.locks[path] = body
                case "UNLOCK" if holder and _lock_id(body) not in ("", _lock_id(holder)):
                    return Response(holder, 409)
                case "UNLOCK":
                    self.locks.pop(path, None)
                case "POST" | "PUT" if holder and request.args.get("ID") != _lock_id(holder):
                    return Response(holder, 409)
                case "POST" | "PUT":
                    self.states[path] = body
                case "DELETE":
                    self.states.pop(path, None)
                case _:
                    return Response(status=405)
            return Response()


def _lock_id(description: bytes) -> str:
    """The id in a lock's JSON, which is empty for a forced unlock that names no lock."""
    return str((json.loads(description or "null") or {}).get("ID", ""))
