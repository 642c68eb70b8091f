"""Install the pinned tools into one folder of the user's cache.

Each set of packages, such as `py` or `env`, has a subfolder and a receipt. The receipt is removed
before the subfolder changes and is written afterwards, so a set without a receipt is unfinished
and is installed again.
"""

import fcntl
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import REPOSITORY, pins
from .commands import ScriptError, note, run

_FORMAT = 1
_MARKER = "trueup-tools.lock"  # the lock file, which also shows that these scripts made the folder
_PACKAGED_HOST, _TOFU_HOST = "registry.terraform.io", "registry.opentofu.org"
_PROGRAM_OF = {"nodejs": "node", "opentofu": "tofu", "postgresql": "postgres"}
# Resolved early: sys.executable may be a link inside a folder that is about to be made again.
_BASE_PYTHON = Path(sys.executable).resolve()

Versions = Mapping[str, str]


@dataclass(frozen=True)
class Tools:
    root: Path

    @classmethod
    def locate(cls, environment: Mapping[str, str] = os.environ) -> "Tools":
        if chosen := environment.get("TRUEUP_TOOLS"):
            return cls(Path(chosen).resolve())
        cache = Path(environment.get("XDG_CACHE_HOME", ""))
        # The XDG specification has a relative path ignored.
        cache = cache if cache.is_absolute() else Path.home() / ".cache"
        return cls((cache / "trueup-tools").resolve())

    @property
    def python(self) -> Path:
        return self.root / "py/bin/python"

    @property
    def programs(self) -> Path:
        return self.root / "env/bin"

    @property
    def plugins(self) -> Path:
        return self.root / "env/plugins"

    @property
    def cli_config(self) -> Path:
        return self.root / "mirror.tfrc"

    def provider(self, name: str, host: str = _PACKAGED_HOST) -> Path | None:
        """The binary of a pinned provider, such as "aws", if it is installed."""
        package = pins.PROVIDER_PREFIX + name
        folder = self.plugins / host / "hashicorp" / name / pins.CONDA[package]
        return next(folder.glob(f"*/{package}*"), None)

    def find_engine(self, name: str) -> Path:
        """Find a program by its path, or by its name among the tools or on PATH."""
        found = shutil.which(name, path=os.pathsep.join([str(self.programs), *os.get_exec_path()]))
        if not found:
            raise ScriptError(f"the engine {name} was not found, or is not executable")
        return Path(found).absolute()


def enter(needs: pins.Needs) -> Tools:
    """Install what is missing, then start this script again in the tools' Python."""
    tools = install(Tools.locate(), needs)
    if Path(sys.prefix).resolve() != (tools.root / "py").resolve():
        os.execv(tools.python, [str(tools.python), "-E", "-s", *sys.argv])
    sys.path.append(str(REPOSITORY / "tests/acceptance"))
    return tools


def install(tools: Tools, needs: pins.Needs) -> Tools:
    with lock_folder(tools.root) as lock:
        python = PackageSet(
            tools.root / "py",
            pins.PYTHON,
            recipe=hashlib.sha256(pins.CONSTRAINTS.read_bytes()).hexdigest(),
            present=lambda _: tools.python.exists(),
            add=lambda versions: _add_python(tools, versions, lock),
        )
        python.ensure(needs.python)
        conda = PackageSet(
            tools.root / "env",
            pins.CONDA,
            recipe=pins.CHANNEL,
            present=lambda package: _has_conda(tools, package),
            add=lambda versions: _add_conda(tools, tools.python, versions, lock),
        )
        conda.ensure(needs.conda)
    return tools


def install_aws_5(tools: Tools) -> Path:
    """Install the old AWS provider in a mirror of its own, and return the CLI config for that."""
    old = Tools(tools.root / "aws-5")
    with lock_folder(tools.root) as lock:
        PackageSet(
            old.root / "env",
            pins.AWS_5,
            recipe=pins.CHANNEL,
            present=lambda name: old.cli_config.exists() and any(old.plugins.rglob(f"{name}*")),
            add=lambda versions: _add_conda(old, tools.python, versions, lock),
        ).ensure(tuple(pins.AWS_5))
    return old.cli_config


def install_program(tools: Tools, name: str, packages: dict[str, str]) -> Path:
    """Install conda packages in a folder of their own, and return their program `name`."""
    folder = tools.root / name
    program = folder / "bin" / name
    with lock_folder(tools.root) as lock:
        PackageSet(
            folder,
            packages,
            recipe=pins.CHANNEL,
            present=lambda _: program.exists(),
            add=lambda versions: _run_conda(tools.python, folder, versions, lock),
        ).ensure(tuple(packages))
    return program


@contextmanager
def lock_folder(root: Path) -> Iterator[int]:
    """Lock the folder, which must be new, empty or made by these scripts.

    Installers inherit the lock, so an installer that outlives this script still keeps others out.
    """
    hint = "Set TRUEUP_TOOLS to a new folder, or unset it for the default"
    root.mkdir(parents=True, exist_ok=True)
    if root.stat().st_uid != os.geteuid():
        raise ScriptError(f"{root} belongs to another user. {hint}.")
    if any(root.iterdir()) and not (root / _MARKER).is_file():
        raise ScriptError(f"{root} was not made by these scripts, so it is left alone. {hint}.")
    with (root / _MARKER).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"Waiting for another installation in {root}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock.fileno()


@dataclass(frozen=True)
class PackageSet:
    """A folder of packages. Scripts add what they need, and an outdated folder is emptied first."""

    folder: Path
    pinned: Versions
    recipe: str  # anything besides the versions that decides the contents
    present: Callable[[str], bool]
    add: Callable[[Versions], None]  # receives the packages already installed as well as new ones

    def ensure(self, names: Sequence[str]) -> None:
        installed = self._installed()
        if not (missing := [name for name in names if name not in installed]):
            return
        listed = ", ".join(name.removeprefix("terraform-") for name in missing)
        note(f"Installing into {self.folder}: {listed}")
        self._receipt.unlink(missing_ok=True)
        if not installed:
            _remove(self.folder)
        versions = {name: self.pinned[name] for name in (*installed, *missing)}
        self.add(versions)
        if absent := [name for name in versions if not self.present(name)]:
            raise ScriptError(f"the installation in {self.folder} lacks {', '.join(absent)}")
        self._receipt.write_text(json.dumps({"basis": self._settings, "packages": versions}))

    @property
    def _receipt(self) -> Path:
        return self.folder.with_suffix(".json")

    @property
    def _settings(self) -> dict[str, object]:
        # Installed files hold absolute paths, so a folder that was moved must be installed again.
        return {"version": _FORMAT, "folder": str(self.folder), "recipe": self.recipe}

    def _installed(self) -> Versions:
        """The packages on the receipt, or none if any of them is outdated or missing."""
        try:
            receipt = json.loads(self._receipt.read_text())
            settings, versions = receipt["basis"], dict(receipt["packages"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {}
        current = settings == self._settings and all(
            self.pinned.get(name) == version and self.present(name)
            for name, version in versions.items()
        )
        return versions if current else {}


def _specs(versions: Versions) -> list[str]:
    return [f"{name}=={version}" for name, version in versions.items()]


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def _add_python(tools: Tools, versions: Versions, lock: int) -> None:
    if not tools.python.exists():
        run([_BASE_PYTHON, "-I", "-m", "venv", tools.root / "py"], inherit=[lock])
    pip = ["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-user"]
    run([tools.python, *pip, "--constraint", pins.CONSTRAINTS, *_specs(versions)], inherit=[lock])


def _has_conda(tools: Tools, package: str) -> bool:
    if not package.startswith(pins.PROVIDER_PREFIX):
        return (tools.programs / _PROGRAM_OF.get(package, package)).exists()
    name = package.removeprefix(pins.PROVIDER_PREFIX)
    hosts = (_PACKAGED_HOST, _TOFU_HOST)
    return tools.cli_config.exists() and all(tools.provider(name, host) for host in hosts)


def _run_conda(python: Path, prefix: Path, versions: Versions, lock: int) -> None:
    downloads = prefix.with_name("downloads")
    _remove(downloads)  # an interrupted run may have left half a package
    installer = (python, "-I", Path(__file__).with_name("conda.py"), pins.CHANNEL)
    run([*installer, prefix, downloads, *_specs(versions)], inherit=[lock])
    _remove(downloads)


def _add_conda(tools: Tools, python: Path, versions: Versions, lock: int) -> None:
    from_conda, providers = dict(versions), {}
    if pins.IS_MACOS:
        # conda-forge does not build every provider for Apple's processors.
        names = [name for name in versions if name.startswith(pins.PROVIDER_PREFIX)]
        providers = {name: from_conda.pop(name) for name in names}
        from_conda["opentofu"] = pins.CONDA["opentofu"]
    _run_conda(python, tools.root / "env", from_conda, lock)
    if providers:
        download_providers(tools.programs / "tofu", providers, tools.plugins / _PACKAGED_HOST)
    # OpenTofu looks under its own host name, and does not follow a symbolic link there.
    packaged, for_tofu = tools.plugins / _PACKAGED_HOST, tools.plugins / _TOFU_HOST
    shutil.copytree(packaged, for_tofu, copy_function=_link, dirs_exist_ok=True)
    # With a mirror and no `direct` block, an engine never asks a registry.
    path = json.dumps(str(tools.plugins), ensure_ascii=False)
    config = f"provider_installation {{\n  filesystem_mirror {{\n    path = {path}\n  }}\n}}\n"
    tools.cli_config.write_text(config, encoding="utf-8")


def download_providers(tofu: Path, versions: Versions, mirror: Path) -> None:
    """Have OpenTofu download and verify providers, and lay them out as conda-forge's are."""
    names = {package.removeprefix(pins.PROVIDER_PREFIX): package for package in versions}
    required = {name: {"version": versions[package]} for name, package in names.items()}
    with tempfile.TemporaryDirectory() as folder:
        configuration = {"terraform": {"required_providers": required}}
        Path(folder, "main.tf.json").write_text(json.dumps(configuration))
        run([tofu, f"-chdir={folder}", "init", "-input=false"], capture=True)
        installed = Path(folder, ".terraform/providers", _TOFU_HOST)
        for name, package in names.items():
            (platform,) = filter(Path.is_dir, installed.glob(f"hashicorp/{name}/*/*"))
            target = mirror / platform.relative_to(installed) / f"{package}_v{versions[package]}"
            target.parent.mkdir(parents=True, exist_ok=True)
            _link(str(next(platform.glob(f"{package}*"))), str(target))


def _link(source: str, target: str) -> None:
    if os.path.exists(target):
        return
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copy2(source, target)
