"""The http backend's settings, and servers that misbehave."""

import json
import ssl
import tempfile
from pathlib import Path
from typing import Any

from werkzeug import Request, Response

from servers import Authority, StateServer

from .backends import Http
from .support import APPLY, SIMPLE, TOFU, TRUEUP, Checkout, Team

SECRET = "http-planted-secret"


class HttpBackend(Team):
    def setUp(self) -> None:
        self.shared = Http(self)
        self.server = self.shared.server

    def joins(self, engine: str = TRUEUP, init: bool = True, **more: Any) -> Checkout:
        block = self.shared.block(retry_wait_max=0, **more)
        return self.checkout(engine, block, SIMPLE, init=init)

    def test_requests_are_those_of_opentofu(self) -> None:
        """GitLab's form: a lock at its own path, taken by POST and released by DELETE."""

        def like_gitlab(request: Request) -> Response | None:
            if request.path == "/lock":
                request.method = {"POST": "LOCK", "DELETE": "UNLOCK"}[request.method]
                request.path = Http.PATH
            return None

        def shape(request: Request) -> tuple[Any, ...]:
            headers = [
                request.headers.get(it) for it in ("Authorization", "X-Team", "Content-Type")
            ]
            fields = list(request.json) if "LOCK" in request.method else []
            has_digest = "Content-MD5" in request.headers
            return request.method, *sorted(request.args), *headers, has_digest, *fields

        self.server.intercept = like_gitlab
        variables = {
            "TF_HTTP_ADDRESS": f"{self.server.url}{Http.PATH}?env=prod",
            "TF_HTTP_LOCK_ADDRESS": f"{self.server.url}/lock",
            "TF_HTTP_UNLOCK_ADDRESS": f"{self.server.url}/lock",
            "TF_HTTP_UPDATE_METHOD": "PUT",
            "TF_HTTP_LOCK_METHOD": "POST",
            "TF_HTTP_UNLOCK_METHOD": "DELETE",
            "TF_HTTP_USERNAME": "üser",
            "TF_HTTP_PASSWORD": SECRET,
        }
        self.shared.settings = {"headers": {"X-Team": "blue"}}
        shapes = []
        for engine in (TOFU, TRUEUP):
            checkout = self.joins(engine, init=False).setting(**variables)
            checkout.ok("init")
            checkout.ok(*APPLY, f"-var=word={len(shapes)}")
            shapes.append({shape(it) for it in self.server.requests})
            self.server.requests.clear()
        self.assertEqual(shapes[0], shapes[1])
        self.assertEqual({it[0] for it in shapes[1]}, {"GET", "LOCK", "PUT", "UNLOCK"})
        self.assertEqual(self.server.locks, {})

    def test_a_login_in_the_address_is_sent_and_never_shown(self) -> None:
        address = self.shared.settings["address"].replace("//", f"//me:{SECRET}@")
        ours = self.joins(**dict.fromkeys(self.shared.settings, f"{address}?key={SECRET}"))
        said = ours.ok(*APPLY)
        self.assertEqual({it.authorization.password for it in self.server.requests}, {SECRET})
        self.server.locks[Http.PATH] = b'{"ID": "another"}'
        said += ours.fails("plan", saying=("another",))
        self.server.intercept = lambda request: Response(str(request.url), 403)
        said += ours.fails("plan", saying=("403", "TF_HTTP_PASSWORD"))
        self.assertNotIn(SECRET, said)

    def test_retry_max_counts_as_for_opentofu(self) -> None:
        ours = self.joins(retry_max=3)
        self.server.intercept = lambda _: Response(status=503)
        for checkout in (ours.by(TOFU), ours):
            for command in ("output", "plan"):
                self.server.requests.clear()
                checkout.fails(command)
                self.assertEqual(len(self.server.requests), 4, (checkout.engine, command))

    def test_nothing_is_written_after_the_lock_is_lost(self) -> None:
        """This server takes a write or an unlock from anyone, as many do."""

        def careless(request: Request) -> Response | None:
            if request.method == "POST":
                self.server.states[request.path] = request.get_data()
            elif request.method == "UNLOCK":
                self.server.locks.clear()
            else:
                return None
            return Response()

        self.server.intercept = careless
        for left in ({Http.PATH: b'{"ID": "another"}'}, {}):
            self.server.states.clear()
            ours = self.joins()
            with ours.held_at_gate(code=1) as running:
                self.server.locks = dict(left)
            self.assertRegex(running.output, "(?i)lock.* lost|lost.* lock")
            self.assertEqual(self.server.locks, left)
            stored = json.loads(self.server.states.get(Http.PATH, "{}"))
            # The gate may have been stored while its provisioner ran, but never as complete.
            gates = (it for it in stored.get("resources", []) if it["name"] == "gate")
            self.assertLessEqual({it["instances"][0].get("status") for it in gates}, {"tainted"})
            self.server.locks.clear()
            ours.expect_no_changes("-var=gate=true")

    def test_force_unlock_needs_the_holders_id(self) -> None:
        ours = self.joins()
        self.server.locks[Http.PATH] = b'{"ID": "another"}'
        ours.fails("force-unlock", "-force", "wrong", saying=("another",))
        self.assertIn(Http.PATH, self.server.locks)
        ours.ok("force-unlock", "-force", "another")
        ours.fails("force-unlock", "-force", "another", saying=("not locked",))
        self.assertEqual(self.server.locks, {})

    def test_without_a_lock_address_nothing_is_locked(self) -> None:
        ours = self.joins(lock_address=None, unlock_address=None)
        ours.ok(*APPLY)
        self.assertEqual({it.method for it in self.server.requests}, {"GET", "POST"})
        self.assertFalse(any(it.args for it in self.server.requests))
        for engine in (TOFU, TRUEUP):
            said = ours.by(engine).fails("workspace", "new", "other")
            self.assertIn("workspaces not supported", said.lower())

    def test_tls_settings_work_as_for_opentofu(self) -> None:
        made = Authority(Path(self.enterContext(tempfile.TemporaryDirectory())))
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=made.path("ca.crt"))
        tls.load_cert_chain(made.path("server.crt"), made.path("server.key"))
        tls.verify_mode = ssl.CERT_REQUIRED
        url = self.enterContext(StateServer(tls)).url + Http.PATH
        self.shared.settings = {"address": url, "retry_max": 0}
        trust = {"client_ca_certificate_pem": made.text("ca.crt")}
        identity = {
            "client_certificate_pem": made.text("client.crt"),
            "client_private_key_pem": made.text("client.key"),
        }
        for settings, code in [
            (trust | identity, 0),
            (identity | {"skip_cert_verification": True}, 0),
            (trust, 1),
            (identity, 1),
            (identity | {"client_ca_certificate_pem": made.text("stranger.crt")}, 1),
            (trust | identity | {"address": url.replace("127.0.0.1", "localhost")}, 1),
            (trust | identity | {"client_private_key_pem": made.text("server.key")}, 1),
        ]:
            for engine in (TOFU, TRUEUP):
                with self.subTest(engine=engine, settings=list(settings)):
                    said = self.joins(engine, init=False, **settings).start("init").wait(code)
                    self.assertFalse(engine == TRUEUP and "PRIVATE KEY" in said, said)
