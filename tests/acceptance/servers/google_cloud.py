"""A mock of the services through which a client logs in to Google Cloud, in front of an emulator.

It serves OAuth's token endpoint, the Security Token Service, IAM's impersonation and the metadata
server. Any other request goes on to the emulator of Cloud Storage, if its token is valid.
"""

import base64
import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from werkzeug import Request, Response

from .relay import Relay

ACCOUNTS = "projects/-/serviceAccounts/"


@dataclass(frozen=True)
class Grant:
    """What a token stands for. `who` names each step of the login, as in "user > a@x"."""

    who: str
    expires: float


class Logins:
    """The tokens that have been issued. The metadata server and Google's hosts share them."""

    def __init__(self) -> None:
        self.grants: dict[str, Grant] = {}
        self.lifetime = 3600
        self.refresh_token = "planted-refresh-token"
        self.subject_token = "planted-subject-token"
        self._key = rsa.generate_private_key(65537, 2048)

    @property
    def private_key(self) -> str:
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
        return self._key.private_bytes(*form, serialization.NoEncryption()).decode()

    def issue(self, who: str) -> str:
        token = f"planted-token-{time.monotonic_ns()}"
        self.grants[token] = Grant(who, time.time() + self.lifetime)
        return token

    def holder(self, token: str) -> str | None:
        if grant := self.grants.get(token):
            return grant.who if time.time() < grant.expires else None
        return self.signer(token)

    def signer(self, token: str) -> str | None:
        """The service account that signed this JSON web token, if it is valid and has a scope."""
        try:
            header, claims, signature = token.split(".")
            signed = f"{header}.{claims}".encode()
            public = self._key.public_key()
            public.verify(_decoded(signature), signed, padding.PKCS1v15(), hashes.SHA256())
        except (ValueError, InvalidSignature):
            return None
        given = json.loads(_decoded(claims))
        return str(given["iss"]) if given["exp"] > time.time() and given["scope"] else None


class GoogleCloud(Relay):
    def __init__(self, logins: Logins, storage: str, tls: tuple[str, str] | None = None) -> None:
        super().__init__(storage, tls)
        self._logins = logins
        # The holder of the token and the quota project, for each request to Cloud Storage.
        self.callers: list[tuple[str, str | None]] = []

    def serve(self, request: Request) -> Response:
        logins, path = self._logins, request.path
        if path.startswith("/computeMetadata/"):
            return self._metadata(request)
        if path in ("/token", "/v1/token", "/v1/oauthtoken"):
            return self._exchange(request.json if request.is_json else request.form)
        if path == "/subject":
            is_allowed = request.headers.get("Authorization") == "Bearer planted-runner-token"
            return _json({"value": logins.subject_token}) if is_allowed else refusal(403, "No.")
        who = logins.holder(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if who is None:
            return refusal(401, "Invalid Credentials")
        if path.endswith(":generateAccessToken"):
            return self._impersonate(who, request)
        self.callers.append((who, request.headers.get("X-Goog-User-Project")))
        return super().serve(request)

    def _metadata(self, request: Request) -> Response:
        is_token = request.path == "/computeMetadata/v1/instance/service-accounts/default/token"
        is_allowed = is_token and request.headers.get("Metadata-Flavor") == "Google"
        response = self._token("machine") if is_allowed else Response(status=404)
        response.headers["Metadata-Flavor"] = "Google"
        return response

    def _exchange(self, given: Any) -> Response:
        logins, who = self._logins, None
        match given["grant_type"].rpartition(":")[2]:
            case "refresh_token" if given["refresh_token"] == logins.refresh_token:
                who = "user"
            case "jwt-bearer":
                who = logins.signer(given["assertion"])
            case "token-exchange" if given["subject_token"] == logins.subject_token:
                who = given["audience"].rpartition("/")[2]
            case "token-exchange" if "GetCallerIdentity" in given["subject_token"]:
                who = "aws"
        if who is None:
            return _json({"error": "invalid_grant", "error_description": "It has expired."}, 400)
        return self._token(who)

    def _impersonate(self, who: str, request: Request) -> Response:
        target = request.path.removeprefix("/v1/").removesuffix(":generateAccessToken")
        chain = [*(request.get_json().get("delegates") or []), target]
        if not all(it.startswith(ACCOUNTS) for it in chain) or not request.get_json()["scope"]:
            return refusal(400, "Request contains an invalid argument.")
        if "forbidden" in target:
            return refusal(403, "Permission 'iam.serviceAccounts.getAccessToken' denied.")
        token = self._logins.issue(" > ".join([who, *(it.removeprefix(ACCOUNTS) for it in chain)]))
        expires = datetime.fromtimestamp(self._logins.grants[token].expires, UTC)
        return _json({"accessToken": token, "expireTime": f"{expires:%Y-%m-%dT%H:%M:%SZ}"})

    def _token(self, who: str) -> Response:
        return _json(
            {
                "access_token": self._logins.issue(who),
                "expires_in": self._logins.lifetime,
                "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
                "token_type": "Bearer",
            }
        )


def refusal(status: int, message: str) -> Response:
    """An error in the form that Google's APIs use."""
    return _json({"error": {"code": status, "message": message}}, status)


def _json(body: object, status: int = 200) -> Response:
    return Response(json.dumps(body), status, mimetype="application/json")


def _decoded(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
