"""The base class of the tests' HTTP servers."""

import logging
import ssl
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Self

from werkzeug import Request, Response
from werkzeug.serving import make_server


class RecordingServer(ABC):
    """Runs on loopback for the length of a `with` block, and keeps each request."""

    def __init__(self, tls: ssl.SSLContext | tuple[str, str] | None) -> None:
        self.requests: list[Request] = []
        # Is called with each request first. If it returns a response, that one is sent instead.
        self.intercept: Callable[[Request], Response | None] = lambda _: None
        self._server = make_server("127.0.0.1", 0, self._app, threaded=True, ssl_context=tls)
        self.port = self._server.port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()

    @abstractmethod
    def serve(self, request: Request) -> Response: ...

    def _app(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request = Request(environ)
        request.get_data()
        self.requests.append(request)
        return (self.intercept(request) or self.serve(request))(environ, start_response)
