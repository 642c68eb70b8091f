"""Proxies that record the requests to another server, or answer in its place."""

import http.client
import select
import socket
import socketserver
import threading
from typing import Any
from urllib.parse import urlsplit

from werkzeug import Request, Response

from .recording import RecordingServer

_PER_CONNECTION = ("Host", "Expect", "Transfer-Encoding")


class Relay(RecordingServer):
    """Passes requests on to `target`. `tls` holds the paths of a certificate and its key."""

    def __init__(self, target: str, tls: tuple[str, str] | None = None) -> None:
        super().__init__(tls)
        self._target = urlsplit(target).netloc

    def serve(self, request: Request) -> Response:
        headers = {k: v for k, v in request.headers if k not in _PER_CONNECTION}
        connection = http.client.HTTPConnection(self._target)
        connection.request(request.method, request.environ["RAW_URI"], request.get_data(), headers)
        with connection.getresponse() as answer:
            kept = [it for it in answer.getheaders() if it[0] not in _PER_CONNECTION]
            response = Response(answer.read(), answer.status, kept)
        connection.close()
        return response


class Tunnel(socketserver.ThreadingTCPServer):
    """A proxy that joins every CONNECT to one port on loopback, whichever host it names."""

    daemon_threads = True
    request_queue_size = 128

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
        """Ignore errors, since a client that distrusts the certificate closes the connection."""

    def greet(self, client: Any) -> None:
        self.heads.append(client.recv(65536).decode())
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")

    def finish_request(self, client: Any, _: object) -> None:
        self.greet(client)
        with socket.create_connection(("127.0.0.1", self._port)) as server:
            peers = {client: server, server: client}
            for peer in peers:
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (ready := select.select(list(peers), [], [])[0][0]).recv(65536):
                peers[ready].sendall(data)
