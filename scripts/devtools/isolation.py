"""The one environment in which tests, the demo and benchmarks run.

It is built from a list of what may pass, so no credential, profile, proxy or engine setting of
the user's gets in. This guards against accidents; it is no sandbox for hostile code.
"""

import os
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from .tools import Tools

_INHERITED = (
    *("LANG", "LC_*", "TZ", "TERM", "NO_COLOR", "USER", "LOGNAME", "LD_LIBRARY_PATH"),
    # Without these, cargo would build again what it has just built outside.
    *("CARGO_BUILD_*", "CARGO_ENCODED_*", "CARGO_INCREMENTAL", "CARGO_PROFILE_*"),
    *("CARGO_TARGET_*", "CARGO_TERM_*", "RUST_*", "RUSTC*", "RUSTDOC*", "RUSTFLAGS"),
    *("RUSTUP_TOOLCHAIN", "AR", "CC", "CFLAGS", "CXX", "CXXFLAGS", "SDKROOT"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_LOOPBACK = "127.0.0.1,localhost"


@contextmanager
def isolated(tools: Tools) -> Iterator[Path]:
    """Replace this process's environment for a while. Yields a scratch folder, removed after."""
    outside, outside_temp = dict(os.environ), tempfile.gettempdir()
    with tempfile.TemporaryDirectory(prefix="trueup-") as name, socket.socket() as dead_end:
        # Bound but never listening: the port stays ours, and refuses every connection.
        dead_end.bind(("127.0.0.1", 0))
        scratch = Path(name).resolve()
        (scratch / "home").mkdir()
        nowhere = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        _become(_environment(outside, tools, scratch, nowhere), str(scratch))
        try:
            yield scratch
        finally:
            _become(outside, outside_temp)


def _become(environment: Mapping[str, str], temp: str) -> None:
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = temp


def _environment(
    outside: Mapping[str, str], tools: Tools, scratch: Path, nowhere: str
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
        # Whoever starts an emulator overrides the endpoint. Any other request meets the proxy.
        "AWS_ENDPOINT_URL": nowhere,
        **{spelling: nowhere for name in _PROXIES for spelling in (name, name.lower())},
        "NO_PROXY": _LOOPBACK,
        "no_proxy": _LOOPBACK,
    }
