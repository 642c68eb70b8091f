"""A base for tests in which the engines use Google's own host names, and reach only a mock."""

import json
import tempfile
from pathlib import Path
from typing import Any

from servers import Authority, Tunnel
from servers.google_cloud import GoogleCloud, Logins

from .backends import Gcs
from .support import Team


class OnGoogle(Team):
    def setUp(self) -> None:
        self.shared, self.logins = Gcs(self), Logins()
        self.files = Path(self.enterContext(tempfile.TemporaryDirectory()))
        authority = Authority(self.files, hosts=["*.googleapis.com"])
        tls = (authority.path("server.crt"), authority.path("server.key"))
        self.google = self.enterContext(GoogleCloud(self.logins, self.shared.emulator.url, tls))
        self.metadata = self.enterContext(GoogleCloud(self.logins, self.shared.emulator.url))
        proxy = self.enterContext(Tunnel(self.google.port)).url
        self.environment = {
            "HTTPS_PROXY": proxy,
            "https_proxy": proxy,
            "SSL_CERT_FILE": authority.path("ca.crt"),
            "HOME": str(self.files),
        }
        self.shared.settings = {"bucket": self.shared.bucket.name, "prefix": "app"}

    def file(self, name: str, content: Any) -> str:
        """Write text or JSON below the engines' home folder, and return the file's path."""
        path = self.files / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    def user(self, **more: str) -> dict[str, str]:
        """What `gcloud auth application-default login` stores."""
        client = {"client_id": "gcloud", "client_secret": "planted-client-secret"}
        token = {"refresh_token": self.logins.refresh_token}
        return {"type": "authorized_user", **client, **token, **more}
