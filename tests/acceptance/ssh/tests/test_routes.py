"""Reaching a host: retries, bastions and proxies."""

import base64
import socket
from typing import Any

from harness.lab import eventually
from servers.openssh import PASSWORD, Sshd, free_port
from servers.relay import Tunnel
from team.tests.support import APPLY, TRUEUP

from .support import BOTH, SshTest, connection, inline, resource

COMMAND = inline("true")


class SocksTunnel(Tunnel):
    """Speaks SOCKS 5 with a user name and a password, and records those and the request."""

    def greet(self, client: Any) -> None:
        for answer in (b"\x05\x02", b"\x01\x00", b"\x05\x00\x00\x01" + bytes(6)):
            self.heads.append(client.recv(1024).decode("latin-1"))
            client.sendall(answer)


class Retries(SshTest):
    def test_a_host_that_is_still_booting_is_tried_again_aloud(self) -> None:
        ready, port = self.server(), free_port()
        body = resource(connection(ready, port=port, timeout="2m"), inline("echo booted"))
        running = self.project(TRUEUP, body).start(*APPLY)
        self.assertTrue(eventually(lambda: "Connection refused" in running.output, 60))
        late = self.enterContext(Sshd(port=port))
        self.assertTrue(eventually(lambda: "authentication failed" in running.output, 60))
        late.authorize(ready.key)
        self.assertIn("booted", running.wait())

    def test_the_timeout_or_an_interrupt_ends_the_wait_for_a_silent_host(self) -> None:
        server, silent = self.server(), self.enterContext(socket.create_server(("127.0.0.1", 0)))
        silent.settimeout(60)
        port = silent.getsockname()[1]
        project = self.project(TRUEUP, resource(connection(server, port=port, timeout=9), COMMAND))
        running = project.start(*APPLY)
        self.enterContext(silent.accept()[0])
        running.interrupt()
        self.assertRegex(running.wait(1), "(?s)timeout is not a duration.*was interrupted")
        body = connection(server, port=port, timeout="200ms") + COMMAND
        self.expect_failures(TRUEUP, {"timeout - last error: the host does not answer": body})


class Bastions(SshTest):
    def test_a_bastion_has_its_own_credentials_or_the_targets(self) -> None:
        bastion, target = self.server("LogLevel DEBUG1"), self.server()
        bastion.authorize(bastion.key, target.key)
        via = {"bastion_host": "127.0.0.1", "bastion_port": bastion.port}
        for engine in BOTH:
            self.expect_logins(
                engine,
                connection(target, **via),
                connection(target, **via, bastion_private_key=bastion.key.private),
                connection(target, **via, private_key=None, password=PASSWORD),
            )
        self.assertEqual(bastion.log.count(f"target 127.0.0.1 port {target.port}"), 6)

    def test_each_server_is_checked_against_its_own_host_key(self) -> None:
        bastion, closed = self.server(), self.server("AllowTcpForwarding no")
        target = self.server()
        for server in (bastion, closed):
            server.authorize(target.key)
        via = {"bastion_host": "127.0.0.1", "bastion_port": bastion.port}
        keys = {"host_key": target.host_key.public, "bastion_host_key": bastion.host_key.public}
        self.expect_logins(TRUEUP, connection(target, **via, **keys))
        cases = {
            "at the bastion: host key mismatch": {"bastion_host_key": target.host_key.public},
            "last error: host key mismatch": keys | {"host_key": bastion.host_key.public},
            "at the bastion: SSH authentication failed": {"bastion_user": "stranger"},
            "the bastion cannot reach the host": {"port": free_port()},
            "the bastion refuses to forward": {"bastion_port": closed.port},
        }
        blocks = {k: connection(target, timeout="3s", **via | v) for k, v in cases.items()}
        self.expect_failures(TRUEUP, {words: it + COMMAND for words, it in blocks.items()})


class Proxies(SshTest):
    def test_http_and_socks_proxies_lead_to_the_host_or_the_bastion(self) -> None:
        server = self.server()
        for engine in BOTH:
            http = self.enterContext(Tunnel(server.port))
            socks = self.enterContext(SocksTunnel(server.port))
            login = {
                "proxy_host": "127.0.0.1",
                "proxy_user_name": "me",
                "proxy_user_password": "p:w",
            }
            over_http = login | {"proxy_port": http.server_address[1]}
            over_socks = login | {"proxy_port": socks.server_address[1], "proxy_scheme": "socks5"}
            self.expect_logins(
                engine,
                connection(server, **over_http),
                connection(server, **over_http, proxy_scheme="https", bastion_host="localhost"),
                connection(server, **over_socks, host="localhost"),
            )
            targets = sorted(head.split()[1] for head in http.heads)
            self.assertEqual(targets, [f"127.0.0.1:{server.port}", f"localhost:{server.port}"])
            encoded = base64.b64encode(b"me:p:w").decode()
            self.assertIn(f"Proxy-Authorization: Basic {encoded}\r\n", http.heads[0])
            self.assertEqual(socks.heads[1], "\x01\x02me\x03p:w")
            self.assertIn("localhost", socks.heads[2])

    def test_mistakes_in_the_route_are_named(self) -> None:
        server = self.server()
        proxy = {"proxy_host": "127.0.0.1", "proxy_port": free_port(), "timeout": "900ms"}
        cases = {
            "at the proxy: Connection refused": proxy,
            'proxy_scheme "ftp" is not valid': proxy | {"proxy_scheme": "ftp"},
            "the proxy has no port": proxy | {"proxy_port": None},
            "holds a space or a line break": proxy | {"host": "127.0.0.1\n"},
        }
        self.expect_failures(
            TRUEUP, {k: connection(server, **v) + COMMAND for k, v in cases.items()}
        )
