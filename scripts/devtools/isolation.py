"""The one environment in which tests, the demo and benchmarks run.

Only the listed variables are inherited, so none of the user's credentials, profiles, proxies or
engine settings gets in. This guards against accidents, and is not a sandbox for hostile code.
"""

import os
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from . import pins
from .tools import Tools

_INHERITED = (
    *("LANG", "LC_*", "TZ", "TERM", "NO_COLOR", "USER", "LOGNAME", "LD_LIBRARY_PATH"),
    # Without these, cargo would build again what it has just built outside.
    *("CARGO_BUILD_*", "CARGO_ENCODED_*", "CARGO_INCREMENTAL", "CARGO_PROFILE_*"),
    *("CARGO_TARGET_*", "CARGO_TERM_*", "RUST_*", "RUSTC*", "RUSTDOC*", "RUSTFLAGS"),
    *("RUSTUP_TOOLCHAIN", "AR", "CC", "CFLAGS", "CXX", "CXXFLAGS", "SDKROOT"),
    *("DEVELOPER_DIR", "MACOSX_DEPLOYMENT_TARGET"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_LOOPBACK = "127.0.0.1,localhost"


@contextmanager
def isolated(tools: Tools) -> Iterator[Path]:
    """Replace this process's environment during the block, and yield a temporary folder."""
    outside, outside_temp = dict(os.environ), tempfile.gettempdir()
    # macOS's own temporary folder is too long for the sockets of OpenTofu's providers.
    parent = "/tmp" if pins.IS_MACOS else None
    with (
        tempfile.TemporaryDirectory(prefix="trueup-", dir=parent) as name,
        socket.socket() as closed_port,
    ):
        # The socket is bound but never listens, so its port is reserved and refuses connections.
        closed_port.bind(("127.0.0.1", 0))
        scratch = Path(name).resolve()
        (scratch / "home").mkdir()
        closed_url = f"http://127.0.0.1:{closed_port.getsockname()[1]}"
        _set_environment(_environment(outside, tools, scratch, closed_url), str(scratch))
        try:
            yield scratch
        finally:
            _set_environment(outside, outside_temp)


def _set_environment(environment: Mapping[str, str], temp: str) -> None:
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = temp


def _environment(
    outside: Mapping[str, str], tools: Tools, scratch: Path, closed_url: str
) -> dict[str, str]:
    path = [str(tools.programs), str(tools.python.parent), *os.get_exec_path(outside)]
    return {
        **{k: v for k, v in outside.items() if any(fnmatchcase(k, p) for p in _INHERITED)},
        "PATH": os.pathsep.join(path),
        # An empty home hides ~/.aws, ~/.kube, ~/.terraformrc and their like.
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch),
        "CARGO_HOME": outside.get("CARGO_HOME", str(Path.home() / ".cargo")),
        "RUSTUP_HOME": outside.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "CARGO_NET_OFFLINE": "true",
        "TRUEUP_TOOLS": str(tools.root),
        "TRUEUP_CACHE_DIR": str(scratch / "cache"),
        "TF_CLI_CONFIG_FILE": str(tools.cli_config),
        "CHECKPOINT_DISABLE": "1",
        "AWS_ACCESS_KEY_ID": "fake",
        "AWS_SECRET_ACCESS_KEY": "fake",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        # A test that starts an emulator overrides the endpoint. Other requests fail at the proxy.
        "AWS_ENDPOINT_URL": closed_url,
        # Google's libraries reach their metadata server without a proxy.
        "GCE_METADATA_HOST": closed_url.removeprefix("http://"),
        **{spelling: closed_url for name in _PROXIES for spelling in (name, name.lower())},
        "NO_PROXY": _LOOPBACK,
        "no_proxy": _LOOPBACK,
    }
