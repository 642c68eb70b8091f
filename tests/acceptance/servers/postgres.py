"""A real Postgres on a free loopback port, with its data in a scratch folder."""

import itertools
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from devtools.commands import ScriptError
from harness.lab import eventually

USER, PASSWORD = "team", "pg-planted-secret"
_NOBODY = 65534


class Postgres:
    """Runs for the length of a `with` block. `settings` are the server's, such as `ssl="on"`."""

    def __init__(self, **settings: str) -> None:
        self._settings = {"fsync": "off", "unix_socket_directories": "", **settings}
        self._numbers = itertools.count()
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port: int = free.getsockname()[1]

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory()
        folder = Path(self._scratch.name)
        data, password, log = folder / "data", folder / "password", folder / "log"
        password.write_text(PASSWORD)
        access = (f"--username={USER}", f"--pwfile={password}", "--auth=scram-sha-256")
        _output(*_unprivileged(), "initdb", "--no-sync", "--no-locale", "-EUTF8", *access, data)
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, **self._settings}
        options = [f"--{name}={value}" for name, value in settings.items()]
        with log.open("w") as output:
            command: list[str | Path] = [*_unprivileged(), "postgres", "-D", data, *options]
            self._server = subprocess.Popen(command, stdout=output, stderr=output)
        if not eventually(lambda: "ready to accept" in log.read_text(), 60):
            logged = log.read_text()
            self.__exit__()
            raise ScriptError(f"Postgres did not start: {logged}")
        return self

    def __exit__(self, *_: object) -> None:
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()
        self._scratch.cleanup()

    def url(self, database: str = "postgres") -> str:
        return f"postgres://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}?sslmode=disable"

    def new_database(self) -> str:
        name = f"states_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def sql(self, statement: str, database: str = "postgres") -> str:
        """Run a statement, and return its rows with one on each line."""
        return _output("psql", "-XAt", "-c", statement, self.url(database)).removesuffix("\n")


def _unprivileged() -> list[str]:
    """Postgres refuses to run as root, so root starts it in a user namespace with another id."""
    mapped = ["unshare", f"--map-user={_NOBODY}", f"--map-group={_NOBODY}"]
    return mapped if os.geteuid() == 0 else []


def _output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise ScriptError(f"{command[0]} failed: {done.stderr}")
    return done.stdout
