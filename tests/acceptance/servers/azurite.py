"""Azurite, Microsoft's emulator of Blob Storage, on a free loopback port with its blobs in memory.

`install_azurite` in scripts/devtools/packages.py installs it. The engines always ask for
https://ACCOUNT.blob.core.windows.net, so `environment` gives them a proxy on loopback that joins
every connection to Azurite, and the authority that signed Azurite's certificate.
"""

import base64
import hmac
import http.client
import itertools
import json
import os
import re
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from devtools.commands import ScriptError
from devtools.tools import Tools
from harness.lab import eventually

from .certificates import Authority
from .relay import Tunnel

ACCOUNT = "acmestates"
ACCESS_KEY = base64.b64encode(b"azure-planted-key").decode()
STORAGE_AUDIENCE = "https://storage.azure.com"
KEY = "team/app.tfstate"
_VERSION = "2020-02-10"
_HOST = f"{ACCOUNT}.blob.core.windows.net"


class Azurite:
    """Runs for the length of a `with` block. It checks keys, SAS tokens and a bearer's claims."""

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            authority = Authority(folder, hosts=[_HOST])
            self._tls = ssl.create_default_context(cafile=authority.path("ca.crt"))
            # The authority's certificate lacks an extension that Python 3.13 asks for by default.
            self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
            self._port = _start(stack, folder)
            proxy = stack.enter_context(Tunnel(self._port))
            self.environment = environment_for(proxy, authority)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def new_container(self) -> "AzureContainer":
        container = AzureContainer(self, f"states-{next(self._numbers)}")
        container.call("PUT", "", "restype=container")
        return container

    def block(self) -> str:
        """A `terraform` block whose backend is a new, empty container."""
        settings = self.new_container().settings.items()
        lines = "".join(f"    {name} = {json.dumps(value)}\n" for name, value in settings)
        return f'terraform {{\n  backend "azurerm" {{\n{lines}  }}\n}}\n'

    def send(
        self, method: str, target: str, body: bytes, headers: dict[str, str]
    ) -> tuple[int, Message, bytes]:
        """Send a request as it is, and return the status, the headers and the body."""
        connection = http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls)
        with closing(connection):
            connection.request(method, target, body, headers | {"host": _HOST})
            answer = connection.getresponse()
            return answer.status, answer.headers, answer.read()


@dataclass(frozen=True)
class AzureContainer:
    server: Azurite
    name: str

    @property
    def settings(self) -> dict[str, str]:
        """The backend's settings. They work only with the server's `environment`."""
        place = {"storage_account_name": ACCOUNT, "container_name": self.name, "key": KEY}
        return place | {"access_key": ACCESS_KEY}

    def call(
        self, method: str, blob: str, query: str = "", body: bytes = b"", **headers: str
    ) -> tuple[Message, bytes]:
        """Make a call that must succeed. A keyword such as `blob_type` is `x-ms-blob-type`."""
        sent = {f"x-ms-{name.replace('_', '-')}": it for name, it in headers.items()}
        sent |= {"x-ms-version": _VERSION, "Authorization": f"Bearer {bearer_token()}"}
        target = f"/{self.name}/{quote(blob)}".removesuffix("/") + (f"?{query}" if query else "")
        status, received, content = self.server.send(method, target, body, sent)
        if status >= 300:
            raise ScriptError(f"Azurite answered {method} {target} with {status}: {content!r}")
        return received, content

    def get(self, blob: str) -> bytes:
        return self.call("GET", blob)[1]

    def put(self, blob: str, content: bytes) -> None:
        self.call("PUT", blob, body=content, blob_type="BlockBlob")

    def names(self, *, snapshots: bool = False) -> list[str]:
        """With `snapshots`, a blob's name is repeated for each of its snapshots."""
        query = "restype=container&comp=list" + ("&include=snapshots" if snapshots else "")
        listing = ElementTree.fromstring(self.call("GET", "", query)[1])
        return [it.text or "" for it in listing.findall("Blobs/Blob/Name")]

    def sas(self, permissions: str = "rcwdl", blob: str | None = None) -> str:
        """A shared access signature for the container, or for one blob."""
        expiry, kind = "2099-01-01T00:00:00Z", "b" if blob else "c"
        resource = f"/blob/{ACCOUNT}/{self.name}" + (f"/{blob}" if blob else "")
        signed = [permissions, "", expiry, resource, "", "", "", _VERSION, kind, *[""] * 6]
        digest = hmac.digest(base64.b64decode(ACCESS_KEY), "\n".join(signed).encode(), "sha256")
        fields = {"sv": _VERSION, "sr": kind, "sp": permissions, "se": expiry}
        return urlencode(fields | {"sig": base64.b64encode(digest).decode()})


def environment_for(proxy: Tunnel, authority: Authority) -> dict[str, str]:
    """The variables that send all of an engine's HTTPS, except that to loopback, to the proxy."""
    routes = {"HTTPS_PROXY": proxy.url, "NO_PROXY": "127.0.0.1,localhost"}
    lower_case = {name.lower(): value for name, value in routes.items()}
    return routes | lower_case | {"SSL_CERT_FILE": authority.path("ca.crt")}


def bearer_token(audience: str = STORAGE_AUDIENCE, **claims: str) -> str:
    """An access token that Azurite accepts, since it does not check signatures."""
    now = int(time.time())
    times = {"iat": now - 60, "nbf": now - 60, "exp": now + 3600}
    payload = {"aud": audience, "iss": "https://sts.windows.net/t/", **times, **claims}
    texts = (json.dumps({"alg": "RS256"}), json.dumps(payload))
    encoded = (base64.urlsafe_b64encode(it.encode()).decode().rstrip("=") for it in texts)
    return ".".join([*encoded, "planted-signature"])


def _start(stack: ExitStack, folder: Path) -> int:
    """Start the server in the folder that has its certificate, and return its port."""
    tools, log = Tools.locate(), folder / "log"
    program = tools.root / "azurite/node_modules/.bin/azurite-blob"
    if not program.exists():
        raise ScriptError(f"{program} is missing. `scripts/test team` installs it.")
    address = ("--blobHost", "127.0.0.1", "--blobPort", "0")
    access = ("--cert", "server.crt", "--key", "server.key", "--oauth", "basic")
    manner = ("--disableTelemetry", "--inMemoryPersistence", "--silent")
    with log.open("w") as output:
        server = subprocess.Popen(
            [tools.programs / "node", program, *address, *access, *manner],
            cwd=folder,
            env={"PATH": os.defpath, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCESS_KEY}"},
            stdout=output,
            stderr=output,
        )
    stack.callback(server.wait)
    stack.callback(server.kill)

    def port() -> re.Match[str] | None:
        return re.search(r"listens on https://127\.0\.0\.1:(\d+)\n", log.read_text())

    eventually(lambda: bool(port()) or server.poll() is not None, 120)
    if not (found := port()):
        raise ScriptError(f"Azurite did not start: {log.read_text()}")
    return int(found[1])
