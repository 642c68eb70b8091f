"""The server of the `http` backend: one state and one lock for each path."""

import base64
import hashlib
import json
import logging
import ssl
import threading
from collections.abc import Callable, Iterable
from typing import Any, Self

from werkzeug import Request, Response
from werkzeug.serving import make_server


class StateServer:
    """Runs for the length of a `with` block."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.states: dict[str, bytes] = {}
        self.locks: dict[str, bytes] = {}  # the holder's own description
        self.requests: list[Request] = []
        # Sees each request first. A response takes the place of the server's.
        self.intercept: Callable[[Request], Response | None] = lambda _: None
        self._turn = threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._app, threaded=True, ssl_context=tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.port}"

    def __enter__(self) -> Self:
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()

    def _app(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request = Request(environ)
        request.get_data()
        self.requests.append(request)
        return (self.intercept(request) or self.serve(request))(environ, start_response)

    def serve(self, request: Request) -> Response:
        path, body = request.path, request.get_data()
        digest = base64.b64encode(hashlib.md5(body).digest()).decode()
        if request.headers.get("Content-MD5", digest) != digest:
            return Response("wrong Content-MD5", 400)
        with self._turn:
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
    """Empty for a forced unlock that names no lock."""
    return str((json.loads(description or "null") or {}).get("ID", ""))
