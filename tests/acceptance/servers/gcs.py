"""An emulator of Google Cloud Storage on a free loopback port, with its objects in memory.

`install_gcs_emulator` in scripts/devtools/gcs_emulator.py installs it. It checks generations and
the digests of uploads. It ignores credentials and encryption keys.
"""

import itertools
import json
import subprocess
import urllib.request
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from devtools.commands import ScriptError
from devtools.gcs_emulator import gcs_emulator
from devtools.tools import Tools

TOKEN = "gcs-planted-token"


class GcsEmulator:
    """Runs for the length of a `with` block."""

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def __enter__(self) -> Self:
        program = gcs_emulator(Tools.locate())
        if not program.exists():
            raise ScriptError(f"{program} is missing. `scripts/test team` installs it.")
        self._server = subprocess.Popen(
            [program, "-host=127.0.0.1", "-port=0", "-verbose=false"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        assert self._server.stdout
        _, listens, address = self._server.stdout.readline().partition(" running on ")
        if not listens:
            self.__exit__()
            raise ScriptError("the emulator of Google Cloud Storage did not start")
        self.url = f"http://{address.strip()}"
        # With this, every engine sends its requests for Cloud Storage here, and does not log in.
        self.environment = {"STORAGE_EMULATOR_HOST": self.url}
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        self._server.communicate()

    def new_bucket(self) -> "GcsBucket":
        name = f"states-{next(self._numbers)}"
        _request("POST", f"{self.url}/storage/v1/b", json.dumps({"name": name}).encode())
        return GcsBucket(self.url, name)

    def block(self) -> str:
        """A `terraform` block whose backend is a new, empty bucket."""
        settings = self.new_bucket().settings.items()
        lines = "".join(f"    {name} = {json.dumps(value)}\n" for name, value in settings)
        return f'terraform {{\n  backend "gcs" {{\n{lines}  }}\n}}\n'


@dataclass(frozen=True)
class GcsBucket:
    url: str
    name: str

    @property
    def settings(self) -> dict[str, str]:
        """The backend's settings, which need nothing from the environment."""
        return {
            "bucket": self.name,
            "prefix": "app",
            "access_token": TOKEN,
            "storage_custom_endpoint": f"{self.url}/storage/v1/",
        }

    def names(self) -> list[str]:
        listing = json.loads(_request("GET", f"{self._objects}?maxResults=1000000"))
        return [it["name"] for it in listing.get("items", [])]

    def get(self, name: str) -> bytes:
        return _request("GET", f"{self._objects}/{quote(name, safe='')}?alt=media")

    def put(self, name: str, content: bytes) -> str:
        """Store an object, and return its generation."""
        url = f"{self.url}/upload/storage/v1/b/{self.name}/o?uploadType=media&name={quote(name)}"
        return str(json.loads(_request("POST", url, content))["generation"])

    @property
    def _objects(self) -> str:
        return f"{self.url}/storage/v1/b/{self.name}/o"


def _request(method: str, url: str, body: bytes | None = None) -> bytes:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"}, method=method)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=60) as answer:
        return bytes(answer.read())
