"""The commands that lint the page of `show -html` and test it in a browser."""

import os
import shutil
import subprocess
from pathlib import Path

from . import REPOSITORY, pins
from .commands import Command, ScriptError, note, run
from .packages import install_node_modules
from .tools import Tools

_SCRIPTS = "crates/app/report/src/html"
_TESTS = "tests/acceptance/page"
_BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def eslint(tools: Tools) -> Command:
    settings = ("--config", f"{_TESTS}/eslint.config.cjs", "--max-warnings=0")
    return _node(tools, _modules(tools) / ".bin/eslint", *settings, _SCRIPTS, _TESTS)


def tsc(tools: Tools) -> Command:
    settings = ("--allowJs", "--checkJs", "--strict", "--noEmit", "--target", "es2023")
    files = sorted((REPOSITORY / _SCRIPTS).glob("*.js"))
    return _node(tools, _modules(tools) / ".bin/tsc", *settings, *files)


def tests(tools: Tools, engine: Path) -> Command:
    settings = [f"TRUEUP_ENGINE={engine}", f"CHROMIUM={_browser()}"]
    if folder := os.environ.get("TRUEUP_SCREENSHOTS"):
        settings.append(f"TRUEUP_SCREENSHOTS={Path(folder).resolve()}")
    arguments = ("--test", "--test-reporter=spec", f"{_TESTS}/review.test.cjs")
    return ["env", *settings, *_node(tools, *arguments)]


def _node(tools: Tools, *arguments: str | Path) -> Command:
    return ["env", f"NODE_PATH={_modules(tools)}", tools.programs / "node", *arguments]


def _modules(tools: Tools) -> Path:
    install_node_modules(tools, tools.root / "page", pins.PAGE_NODE)
    return tools.root / "page/node_modules"


def _browser() -> str:
    if not _find_browser() and shutil.which("apt-get") and (as_root := _as_root()) is not None:
        note("Installing Chromium with apt-get.")
        apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run([*apt, "update"])
        run([*apt, "install", "-y", "--no-install-recommends", "chromium", "fonts-dejavu-core"])
    if found := _find_browser():
        return found
    raise ScriptError(
        "the page's tests need Chromium on PATH. On Debian, run `sudo apt-get install chromium`"
    )


def _find_browser() -> str | None:
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


def _as_root() -> list[str] | None:
    """The prefix that runs a command as root, or None if that would need a password."""
    if os.geteuid() == 0:
        return []
    sudo = ["sudo", "-n"]
    if (
        shutil.which("sudo")
        and subprocess.run([*sudo, "true"], capture_output=True).returncode == 0
    ):
        return sudo
    return None
