"""The servers on which the soak keeps its states."""

import itertools
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from servers import Postgres, StateServer
from servers.azurite import KEY, Azurite
from servers.gcs import GcsEmulator
from strict_aws import REGION, StrictAws

# A write takes this long, so that kills land in the middle of some.
_S3_SECONDS = 0.005


@dataclass(frozen=True)
class Place:
    """Where one state is kept. It starts empty."""

    kind: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    # Reads the snapshot from the server, without any journal. It is None for a local state.
    read: Callable[[], bytes] | None = None
    environment: Mapping[str, str] = field(default_factory=dict)

    def block(self) -> str:
        lines = "".join(f"    {name} = {json.dumps(it)}\n" for name, it in self.settings.items())
        return f'terraform {{\n  backend "{self.kind}" {{\n{lines}  }}\n}}\n'


@contextmanager
def serving(kind: str) -> Iterator[Callable[[], Place]]:
    """Start the backend's server, and yield a function that makes a new place on it."""
    numbers = itertools.count()
    match kind:
        case "s3":
            with StrictAws() as aws:
                aws.latency = dict.fromkeys(("PutObject", "DeleteObject"), _S3_SECONDS)
                yield lambda: _bucket(aws, f"states-{next(numbers)}")
        case "gcs":
            with GcsEmulator() as gcs:
                yield lambda: _google_bucket(gcs)
        case "azurerm":
            with Azurite() as azurite:
                yield lambda: _container(azurite)
        case "pg":
            with Postgres() as postgres:
                yield lambda: _database(postgres)
        case "http":
            with StateServer() as server:
                yield lambda: _address(server, f"/{next(numbers)}")
        case _:
            yield lambda: Place("local")


def _bucket(aws: StrictAws, name: str) -> Place:
    aws.trail.clear()
    client = aws.client("s3")
    client.create_bucket(Bucket=name)

    def read() -> bytes:
        try:
            return bytes(client.get_object(Bucket=name, Key="app")["Body"].read())
        except client.exceptions.NoSuchKey:
            return b""

    switches = dict.fromkeys(
        ("use_path_style", "use_lockfile", "skip_credentials_validation"), True
    )
    endpoints = dict.fromkeys(("s3", "dynamodb", "sts", "iam"), aws.url)
    settings = {"bucket": name, "key": "app", "region": REGION, "endpoints": endpoints}
    return Place("s3", settings | switches, read)


def _google_bucket(gcs: GcsEmulator) -> Place:
    bucket = gcs.new_bucket()
    name = f"{bucket.settings['prefix']}/default.tfstate"
    return Place(
        "gcs",
        bucket.settings,
        lambda: bucket.get(name) if name in bucket.names() else b"",
        gcs.environment,
    )


def _container(azurite: Azurite) -> Place:
    container = azurite.new_container()
    return Place(
        "azurerm",
        container.settings,
        lambda: container.get(KEY) if KEY in container.names() else b"",
        azurite.environment,
    )


def _database(postgres: Postgres) -> Place:
    name, query = postgres.new_database(), "SELECT data FROM terraform_remote_state.states"
    return Place("pg", {"conn_str": postgres.url(name)}, lambda: postgres.sql(query, name).encode())


def _address(server: StateServer, path: str) -> Place:
    server.requests.clear()
    settings = dict.fromkeys(("address", "lock_address", "unlock_address"), server.url + path)
    return Place("http", settings, lambda: server.states.get(path, b""))
