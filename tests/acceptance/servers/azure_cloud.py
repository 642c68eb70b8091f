"""A mock of the services through which a client logs in to Azure, in front of Azurite.

It serves Microsoft Entra ID, the Resource Manager, a custom cloud's metadata, the OIDC tokens of
GitHub and Azure DevOps, and managed identities. Requests for blobs go on to Azurite.
"""

import base64
import json
import time
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from werkzeug import Request, Response

from .azurite import ACCESS_KEY, ACCOUNT, Azurite, bearer_token, environment_for
from .certificates import Authority
from .recording import RecordingServer
from .relay import Tunnel

TENANT, CLIENT, SUBSCRIPTION = (f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "123")
GROUP = "acme (states)"
CLIENT_SECRET, ID_TOKEN = "planted secret+&", "planted-id-token"
RUNNER_TOKEN, HOST_SECRET = "planted-runner-token", "planted-host-secret"
ZONE_HOST = f"{ACCOUNT}.z7.blob.storage.azure.net"
# For each cloud: the hosts of Entra ID and the Resource Manager, the audience that the Resource
# Manager accepts, and the suffix of storage accounts.
CLOUDS = {
    "public": (
        *("login.microsoftonline.com", "management.azure.com"),
        *("https://management.core.windows.net/", "core.windows.net"),
    ),
    "usgovernment": (
        *("login.microsoftonline.us", "management.usgovcloudapi.net"),
        *("https://management.core.usgovcloudapi.net", "core.usgovcloudapi.net"),
    ),
    "china": (
        *("login.chinacloudapi.cn", "management.chinacloudapi.cn"),
        *("https://management.core.chinacloudapi.cn", "core.chinacloudapi.cn"),
    ),
    "custom": ("login.cloud.test", "manage.cloud.test", "https://audience.test/", "cloud.test"),
}
_ACCOUNT_PATH = (
    f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}"
    f"/providers/Microsoft.Storage/storageAccounts/{ACCOUNT}"
)


class AzureCloud(RecordingServer):
    """With `environment`, an engine reaches this server in place of every host of every cloud."""

    def __init__(self, storage: Azurite, folder: Path) -> None:
        hosts = [it for cloud in CLOUDS.values() for it in (*cloud[:2], f"*.blob.{cloud[3]}")]
        authority = Authority(folder, hosts=[*hosts, ZONE_HOST])
        super().__init__((authority.path("server.crt"), authority.path("server.key")))
        self._storage, self._proxy = storage, Tunnel(self.port)
        self.environment = environment_for(self._proxy, authority)
        self.certificate: x509.Certificate | None = None  # the one that the client has registered
        self.id_tokens = {ID_TOKEN}  # the OIDC tokens that are valid
        self.lifetime = 3600
        # For each token that was presented, how its holder logged in.
        self.callers: list[str] = []

    def __exit__(self, *_: object) -> None:
        self._proxy.__exit__()
        super().__exit__()

    def serve(self, request: Request) -> Response:
        if ".blob." in request.host:
            return self._blobs(request)
        match request.method, request.path.split("/")[1:]:
            case "POST", [tenant, "oauth2", "v2.0", "token"] if tenant == TENANT:
                return self._token(request)
            case "GET", [_, "v2.0", ".well-known", "openid-configuration"]:
                base = f"https://{request.host}/{TENANT}"
                names = {"authorization": "authorize", "token": "token"}
                links = {
                    f"{name}_endpoint": f"{base}/oauth2/v2.0/{it}" for name, it in names.items()
                }
                return _json(links | {"issuer": f"{base}/v2.0"})
            case "GET", ["metadata", "endpoints"]:
                login, manager, audience, suffix = CLOUDS["custom"]
                access = {"loginEndpoint": f"https://{login}", "audiences": [audience]}
                links = {"resourceManager": f"https://{manager}/"}
                return _json({**links, "authentication": access, "suffixes": {"storage": suffix}})
            case _, ["subscriptions", *_]:
                return self._manage(request)
            case _, ["oidc"]:
                return self._id_token(request)
            case _, ["identity"]:
                return self._identity(request)
        return Response(status=404)

    def _blobs(self, request: Request) -> Response:
        self._claims(request)
        if request.method == "PUT" and "Content-Length" not in request.headers:
            return Response(status=411)
        target, sent = request.environ["RAW_URI"], {k.lower(): v for k, v in request.headers}
        status, headers, body = self._storage.send(request.method, target, request.data, sent)
        kept = [it for it in headers.items() if it[0].lower() != "transfer-encoding"]
        return Response([body], status, kept)

    def _claims(self, request: Request) -> dict[str, Any]:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        claims = dict(json.loads(_decoded(token.split(".")[1]))) if scheme == "Bearer" else {}
        self.callers += [claims["who"]] if claims else []
        return claims

    def _token(self, request: Request) -> Response:
        form, who = request.form, None
        assertion = form.get("client_assertion", "")
        if form.get("client_secret") == CLIENT_SECRET:
            who = "secret"
        elif assertion in self.id_tokens:
            who = "oidc"
        elif self._is_signed(assertion, request.base_url):
            who = "certificate"
        if not who or (form["client_id"], form["grant_type"]) != (CLIENT, "client_credentials"):
            given = form.get("client_secret", assertion)
            description = f"AADSTS7000215: {given} is not valid.\r\nTrace ID: 1"
            return _json({"error": "invalid_client", "error_description": description}, 401)
        token = bearer_token(form["scope"].split()[0].removesuffix("/.default"), who=who)
        return _json({"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime})

    def _is_signed(self, assertion: str, audience: str) -> bool:
        if not self.certificate or assertion.count(".") != 2:
            return False
        signed, _, signature = assertion.rpartition(".")
        header, claims = (json.loads(_decoded(it)) for it in signed.split("."))
        key, sha256 = self.certificate.public_key(), hashes.SHA256()
        assert isinstance(key, rsa.RSAPublicKey)
        try:
            scheme = padding.PSS(padding.MGF1(sha256), padding.PSS.AUTO)
            key.verify(_decoded(signature), signed.encode(), scheme, sha256)
        except InvalidSignature:
            return False
        return (
            header["alg"] == "PS256"
            and _decoded(header["x5t#S256"]) == self.certificate.fingerprint(sha256)
            and (claims["aud"], claims["iss"], claims["sub"]) == (audience, CLIENT, CLIENT)
            and claims["nbf"] <= time.time() < claims["exp"]
        )

    def _manage(self, request: Request) -> Response:
        audiences = {manager: audience for _, manager, audience, _ in CLOUDS.values()}
        if self._claims(request).get("aud") != audiences[request.host]:
            return _json({"error": {"message": "The token's audience is wrong."}}, 401)
        if (request.method, request.path) == ("POST", f"{_ACCOUNT_PATH}/listKeys"):
            has_length = "Content-Length" in request.headers
            return _json({"keys": [{"value": ACCESS_KEY}]}, 200 if has_length else 411)
        if (request.method, request.path) == ("GET", _ACCOUNT_PATH):
            return _json({"properties": {"primaryEndpoints": {"blob": f"https://{ZONE_HOST}/"}}})
        return _json({"error": {"message": "The resource group could not be found."}}, 404)

    def _id_token(self, request: Request) -> Response:
        if request.headers.get("Authorization") != f"Bearer {RUNNER_TOKEN}":
            return _json({"message": "Bad credentials"}, 401)
        match request.method, request.args.to_dict():
            case "GET", {"audience": "api://AzureADTokenExchange", "job": "7"}:
                return _json({"value": ID_TOKEN})
            case "POST", {"api-version": "7.1", "serviceConnectionId": "connection"}:
                return _json({"oidcToken": ID_TOKEN})
        return Response(status=400)

    def _identity(self, request: Request) -> Response:
        """Each kind of host has its own version of the API, and its own header."""
        host, header, value = {
            ("GET", "2018-02-01"): ("machine", "Metadata", "true"),
            ("GET", "2019-08-01"): ("app", "X-Identity-Header", HOST_SECRET),
            ("GET", "2017-09-01"): ("ml", "Secret", HOST_SECRET),
            ("GET", "2019-07-01-preview"): ("fabric", "Secret", HOST_SECRET),
            ("GET", "2020-06-01"): ("arc", "Authorization", f"Basic {HOST_SECRET}"),
            ("POST", ""): ("shell", "Metadata", "true"),
        }[request.method, request.args.get("api-version", "")]
        if request.headers.get(header) != value:
            return Response(status=401, headers={"WWW-Authenticate": "Basic realm=/none/a.key"})
        client = request.args.get("clientid" if host == "ml" else "client_id", "")
        token = bearer_token(request.values["resource"], who=f"{host} {client}".strip())
        return _json({"access_token": token, "expires_on": str(int(time.time()) + self.lifetime)})


def _json(body: object, status: int = 200) -> Response:
    return Response(json.dumps(body), status, mimetype="application/json")


def _decoded(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
