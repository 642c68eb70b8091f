"""OpenSSH's real server and agent on loopback, with keys that are made for each test.

The server's only account exists in a file of its own, which nss_wrapper puts in place of the
machine's. So no test reads or changes a real account, home folder, key or agent.
"""

import os
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from devtools.commands import ScriptError
from devtools.tools import Tools
from harness.lab import eventually

USER, PASSWORD = "deploy", "ssh-planted-secret"
_NOBODY = 65534
_PREFIX = Tools.locate().root / "sshd"
_PROGRAMS = _PREFIX / "bin"


@dataclass(frozen=True)
class Key:
    path: Path

    @classmethod
    def generate(cls, path: Path, *options: str) -> Self:
        """`options` are those of ssh-keygen. The comment is the file's name."""
        defaults = ("-q", "-t", "ed25519", "-N", "", "-C", path.name, "-f", path)
        _output(_PROGRAMS / "ssh-keygen", *defaults, *options)
        return cls(path)

    @property
    def private(self) -> str:
        return self.path.read_text()

    @property
    def public(self) -> str:
        return Path(f"{self.path}.pub").read_text()

    def certify(self, key: "Key", *options: str) -> Path:
        """Sign another key with this one, and return the path of its certificate."""
        signing = ("-q", "-s", str(self.path), "-I", "test")
        _output(_PROGRAMS / "ssh-keygen", *signing, *options, f"{key.path}.pub")
        return Path(f"{key.path}-cert.pub")


class Sshd:
    """Runs for the length of a `with` block. `settings` are the first lines of sshd_config."""

    def __init__(self, *settings: str, port: int | None = None) -> None:
        self._settings = settings
        self.port = port or free_port()

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory()
        folder = Path(self._scratch.name)
        self.home, self._log = folder / "home", folder / "log"
        self.home.mkdir()
        self._authorized = folder / "authorized_keys"
        self.key, self.host_key = Key.generate(folder / "user"), Key.generate(folder / "host")
        self.authorize(self.key)
        (folder / "config").write_text("\n".join([*self._settings, *self._defaults(), ""]))
        with self._log.open("w") as log:
            self._server = subprocess.Popen(
                [*_with_own_account(folder), _PROGRAMS / "sshd", "-De", "-f", folder / "config"],
                env={"PATH": os.environ["PATH"]},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: "listening on" in self.log or self._server.poll() is not None, 60)
        if "listening on" not in (logged := self.log):
            self.__exit__()
            raise ScriptError(f"sshd did not start: {logged}")
        return self

    def __exit__(self, *_: object) -> None:
        self._server.terminate()
        self._server.wait()
        self._scratch.cleanup()

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def authorize(self, *keys: Key) -> None:
        """Let in these keys, and no others."""
        self._authorized.write_text("".join(key.public for key in keys))

    def _defaults(self) -> list[str]:
        return [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.host_key.path}",
            f"AuthorizedKeysFile {self._authorized}",
            f"SetEnv PATH={_PROGRAMS}:/usr/bin:/bin",
            "PermitOpen 127.0.0.1:* localhost:*",
            "LogLevel VERBOSE",
            "MaxStartups 100",
            "PerSourcePenalties no",
            "PermitUserRC no",
            "PidFile none",
            "StrictModes no",
        ]


class Agent:
    """An ssh-agent that holds these keys, for the length of a `with` block."""

    def __init__(self, *keys: Key) -> None:
        self._keys = keys

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory()
        self.socket = Path(self._scratch.name, "agent")
        command: list[str | Path] = [_PROGRAMS / "ssh-agent", "-D", "-a", self.socket]
        self._agent = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self._agent.stdout
        self._agent.stdout.readline()  # it prints the socket's path once it listens
        paths = [key.path for key in self._keys]
        _output("env", f"SSH_AUTH_SOCK={self.socket}", _PROGRAMS / "ssh-add", *paths)
        return self

    def __exit__(self, *_: object) -> None:
        self._agent.terminate()
        self._agent.communicate()
        self._scratch.cleanup()


def free_port() -> int:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port: int = free.getsockname()[1]
    return port


def _with_own_account(folder: Path) -> list[str]:
    """The start of a command line under which the only account is USER, with its home in `folder`.

    As root, sshd would need a system account and folder, so root gives it a user namespace.
    """
    is_root = os.geteuid() == 0
    user, group = (_NOBODY, _NOBODY) if is_root else (os.geteuid(), os.getegid())
    hashed = _output("openssl", "passwd", "-6", PASSWORD).strip()
    (folder / "passwd").write_text(f"{USER}:{hashed}:{user}:{group}::{folder}/home:/bin/sh\n")
    (folder / "group").write_text(f"{USER}:x:{group}:\n")
    return [
        *(["unshare", f"--map-user={user}", f"--map-group={group}"] if is_root else []),
        "env",
        f"LD_PRELOAD={_PREFIX}/lib/libnss_wrapper.so",
        f"NSS_WRAPPER_PASSWD={folder}/passwd",
        f"NSS_WRAPPER_GROUP={folder}/group",
    ]


def _output(*command: str | Path) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise ScriptError(f"{command[0]} failed: {done.stderr}")
    return done.stdout
