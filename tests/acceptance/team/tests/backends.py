"""For each backend: an empty server, the settings that reach it, and a way to read its state."""

import atexit
import json
import os
import unittest
from functools import cache
from typing import Any
from unittest import mock

from servers import Azurite, GcsEmulator, Postgres, StateServer
from strict_aws import REGION, StrictAws


class Backend:
    kind: str
    settings: dict[str, Any]

    def block(self, **more: Any) -> str:
        lines = (f"    {name} = {json.dumps(it)}\n" for name, it in (self.settings | more).items())
        return f'terraform {{\n  backend "{self.kind}" {{\n{"".join(lines)}  }}\n}}\n'

    def stored(self) -> bytes:
        """The default workspace's state, read directly from the server."""
        raise NotImplementedError

    def state(self) -> Any:
        return json.loads(self.stored())


class S3(Backend):
    kind = "s3"
    BUCKET, KEY, TABLE = "team-states", "app/terraform.tfstate", "team-locks"

    def __init__(
        self, test: unittest.TestCase, lock_file: bool = True, table: bool = False
    ) -> None:
        self.aws = test.enterContext(StrictAws())
        self.s3, self.dynamodb = self.aws.client("s3"), self.aws.client("dynamodb")
        self.s3.create_bucket(Bucket=self.BUCKET)
        self.settings = {
            "bucket": self.BUCKET,
            "key": self.KEY,
            "region": REGION,
            "use_path_style": True,
            "use_lockfile": lock_file,
            "endpoints": dict.fromkeys(("s3", "dynamodb", "sts", "iam"), self.aws.url),
        }
        if table:
            self.settings["dynamodb_table"] = self.TABLE
            self.dynamodb.create_table(
                TableName=self.TABLE,
                KeySchema=[{"AttributeName": "LockID", "KeyType": "HASH"}],
                AttributeDefinitions=[{"AttributeName": "LockID", "AttributeType": "S"}],
                BillingMode="PAY_PER_REQUEST",
            )

    def stored(self) -> bytes:
        return self.s3.get_object(Bucket=self.BUCKET, Key=self.KEY)["Body"].read()


class Gcs(Backend):
    kind = "gcs"

    def __init__(self, test: unittest.TestCase) -> None:
        self.emulator = test.enterContext(GcsEmulator())
        self.bucket = self.emulator.new_bucket()
        self.settings = self.bucket.settings

    def stored(self) -> bytes:
        return self.bucket.get("app/default.tfstate")


@cache
def postgres() -> Postgres:
    """One server for all tests, since it is slow to start."""
    server = Postgres().__enter__()
    atexit.register(server.__exit__)
    return server


class Pg(Backend):
    kind = "pg"

    def __init__(self, _test: unittest.TestCase) -> None:
        self.database = postgres().new_database()
        self.settings = {"conn_str": postgres().url(self.database)}

    def sql(self, statement: str) -> str:
        return postgres().sql(statement, self.database)

    def stored(self) -> bytes:
        query = "SELECT data FROM terraform_remote_state.states WHERE name = 'default'"
        return self.sql(query).encode()


@cache
def azurite() -> Azurite:
    """One server for all tests, since it is slow to start."""
    server = Azurite().__enter__()
    atexit.register(server.__exit__)
    return server


class Azure(Backend):
    """Until the test ends, every engine's HTTPS to other hosts than loopback goes to Azurite."""

    kind = "azurerm"

    def __init__(self, test: unittest.TestCase) -> None:
        self.container = azurite().new_container()
        self.settings = self.container.settings
        test.enterContext(mock.patch.dict(os.environ, azurite().environment))

    def stored(self) -> bytes:
        return self.container.get(self.settings["key"])


class Http(Backend):
    kind = "http"
    PATH = "/app"

    def __init__(self, test: unittest.TestCase) -> None:
        self.server = test.enterContext(StateServer())
        names = ("address", "lock_address", "unlock_address")
        self.settings = dict.fromkeys(names, self.server.url + self.PATH)

    def stored(self) -> bytes:
        return self.server.states[self.PATH]
