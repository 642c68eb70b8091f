"""Servers that stand in front of another, to watch its requests or to answer for it."""

import http.client
import logging
import select
import socket
import socketserver
import threading
from collections.abc import Callable, Iterable
from typing import Any, Self
from urllib.parse import urlsplit

from werkzeug import Request, Response
from werkzeug.serving import make_server


class Relay:
    """Passes requests on to `target`. `tls` is a certificate's file and its key's."""

    def __init__(self, target: str, tls: tuple[str, str] | None = None) -> None:
        self.requests: list[Request] = []
        # Sees each request first. A response takes the place of the target's.
        self.intercept: Callable[[Request], Response | None] = lambda _: None
        self._target = urlsplit(target).netloc
        self._server = make_server("127.0.0.1", 0, self._app, threaded=True, ssl_context=tls)
        self.port = self._server.port
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()

    def _app(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request = Request(environ)
        request.get_data()
        self.requests.append(request)
        return (self.intercept(request) or self.forward(request))(environ, start_response)

    def forward(self, request: Request) -> Response:
        headers = {k: v for k, v in request.headers if k not in ("Host", "Expect")}
        connection = http.client.HTTPConnection(self._target)
        connection.request(request.method, request.environ["RAW_URI"], request.get_data(), headers)
        with connection.getresponse() as answer:
            response = Response(answer.read(), answer.status, answer.getheaders())
        connection.close()
        return response


class Tunnel(socketserver.ThreadingTCPServer):
    """A proxy that joins every CONNECT to one port on loopback, whichever host it names."""

    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.heads: list[str] = []
        self._port = port
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A client that distrusts the certificate hangs up."""

    def finish_request(self, client: Any, _: object) -> None:
        self.heads.append(client.recv(65536).decode())
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(("127.0.0.1", self._port)) as server:
            peers = {client: server, server: client}
            while data := (ready := select.select(list(peers), [], [])[0][0]).recv(65536):
                peers[ready].sendall(data)
