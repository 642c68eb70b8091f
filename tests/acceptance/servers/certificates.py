"""A certificate authority for servers on loopback and their clients."""

import subprocess
from collections.abc import Sequence
from pathlib import Path


class Authority:
    """Makes `ca`, `server`, `client` and `stranger`, each a `.crt` and a `.key` in the folder."""

    def __init__(self, folder: Path, client: str = "client", hosts: Sequence[str] = ()) -> None:
        """The server's certificate is for 127.0.0.1, and for the `hosts`."""
        self._folder = folder
        for name in ("ca", "stranger"):
            self._make(name, name)
        leaf = ("-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
        names = "IP:127.0.0.1" + "".join(f",DNS:{host}" for host in hosts)
        self._make("server", "server", *leaf, "-addext", f"subjectAltName={names}")
        self._make("client", client, *leaf)

    def path(self, name: str) -> str:
        return str(self._folder / name)

    def text(self, name: str) -> str:
        return (self._folder / name).read_text()

    def bare_key(self, name: str) -> str:
        """A private key in the form of SEC 1, which starts with BEGIN EC PRIVATE KEY."""
        command = ["openssl", "ec", "-in", self.path(f"{name}.key")]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def _make(self, name: str, subject: str, *more: str) -> None:
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        files = ("-out", f"{name}.crt", "-keyout", f"{name}.key")
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={subject}", *files, *more]
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True)
