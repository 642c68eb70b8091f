"""The WSGI middleware in front of moto, served on a free loopback port."""

import io
import logging
import os
import threading
import time
from collections.abc import Iterable
from typing import Any, Self

import boto3
from botocore.config import Config
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Client, Request, Response
from werkzeug.exceptions import ClientDisconnected
from werkzeug.serving import WSGIRequestHandler, make_server

from .calls import OPERATOR_KEY, Call, decode
from .eks import Eks
from .faults import Fault, error_code, error_reply
from .fidelity import CODE_PATH, Fidelity, download_code
from .invocations import invoke
from .kubernetes import ConfigMaps
from .notifications import NOTIFICATION_ACTIONS, Notifications
from .rules import ACCOUNT, REGION, Rules

__all__ = ["ACCOUNT", "REGION", "StrictAws"]

# Only these services are served, and not the actions below, because moto would run code or
# deliver an event for them, and nothing may leave this process.
_SERVICES = (
    *("apigateway", "cloudfront", "cloudtrail", "dynamodb", "ec2", "ecs", "eks"),
    *("iam", "kms", "lambda", "logs", "s3", "secretsmanager", "sqs", "ssm", "sts"),
)
_DELIVERING = (
    *("Invoke", "TestInvoke", "SendMessage", "PutBucketNotification", "PutSubscriptionFilter"),
    "Rotate",
)
_SLOW_GRANTS = ("PutRolePolicy", "AttachRolePolicy", "CreatePolicyVersion")
_WRITE_LATENCY = 0.05  # unless configured; AWS never answers a write instantly


class _Handler(WSGIRequestHandler):
    """Sends headers and body together: a client that gets half a reply repeats the write."""

    wbufsize = -1

    def handle_expect_100(self) -> bool:
        proceed = super().handle_expect_100()
        self.wfile.flush()
        return proceed


class StrictAws:
    """An empty account for the length of a `with` block. One at a time: moto's state is global."""

    def __init__(self, propagation: float = 2.0) -> None:
        self.propagation = propagation  # seconds from a grant's reply to its taking effect
        self.latency = dict.fromkeys(_SLOW_GRANTS, 3.0)  # seconds before an action happens
        self.network_latency = 0.0  # seconds added to every call
        self.faults: dict[str, Fault] = {}
        self.trail: list[Call] = []  # the engine's calls, in order of arrival
        self.rules = Rules()
        self.config_maps = ConfigMaps()
        self.eks = Eks()
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._fidelity = Fidelity()
        self._notifications = Notifications()
        self._lock = threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._app, True, request_handler=_Handler)
        self.url = f"http://127.0.0.1:{self._server.port}"

    def __enter__(self) -> Self:
        os.environ["MOTO_IAM_LOAD_MANAGED_POLICIES"] = "true"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        Client(self._moto).post("/moto-api/reset")
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.clear_faults()
        self._server.shutdown()

    def clear_faults(self) -> None:
        while self.faults:
            self.faults.popitem()[1].release()

    def client(self, service: str) -> Any:
        """A boto3 client whose calls skip the trail, the latency and the faults."""
        session = boto3.Session(OPERATOR_KEY, "fake", region_name=REGION)
        return session.client(service, endpoint_url=self.url, config=Config(proxies={}))

    def _app(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request = Request(environ)
        try:
            body = request.get_data()
        except ClientDisconnected as gone:  # the engine died mid-request
            return gone(environ, start_response)
        call = decode(request)
        if not call.by_operator:
            self.trail.append(call)
        rewound = environ | {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        reply = self._fail_or_delay(call) or self._serve(call, request, rewound)
        call.end, call.error = time.monotonic(), error_code(reply)
        return reply(environ, start_response)

    def _fail_or_delay(self, call: Call) -> Response | None:
        if call.by_operator:
            return None
        if (fault := self.faults.get(call.action)) and fault.should_fail():
            return error_reply(call, fault.code, "injected fault")
        usual = _WRITE_LATENCY if call.is_write else 0
        time.sleep(self.network_latency + self.latency.get(call.action, usual))
        return None

    def _serve(self, call: Call, request: Request, environ: dict[str, Any]) -> Response:
        with self._lock:
            if call.service == "kubernetes":
                return self.config_maps.handle(request)
            if request.path.startswith(CODE_PATH):
                return download_code(request)
            if call.action.startswith(NOTIFICATION_ACTIONS):
                return self._notifications.handle(call.params["Bucket"], request)
            if (call.service, call.action) == ("lambda", "Invoke"):
                return invoke(call, self.rules)
            if call.service not in _SERVICES or call.action.startswith(_DELIVERING):
                return error_reply(call, "UnsupportedOperation", "not served by strict AWS")
            if access := self.eks.serve_access(call, request):
                return access
            if message := self.rules.refusal(call):
                return error_reply(call, "InvalidParameterValueException", message)
            unmet = self.rules.unmet() if call.is_write else set()
            reply = Response.from_app(self._moto, environ, buffered=True)
            if reply.status_code < 300:
                self._fidelity.correct(call, request, reply)
                self.eks.correct(call, request, reply)
                if call.is_write:
                    self.rules.observe(call, unmet, self.propagation)
            return reply
