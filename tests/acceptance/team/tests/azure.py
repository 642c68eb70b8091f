"""The base of the tests that reach Azurite through the mock of Azure's other services."""

import os
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from werkzeug import Request, Response

from servers.azure_cloud import AzureCloud

from .backends import Azure, azurite
from .support import SIMPLE, TRUEUP, Checkout, Team


def refusal(status: int, code: str) -> Response:
    """An error in the form that Blob Storage uses."""
    return Response(status=status, headers={"x-ms-error-code": code})


class OnAzure(Team):
    def setUp(self) -> None:
        self.shared = Azure(self)
        self.container = self.shared.container
        self.files = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.cloud = self.enterContext(AzureCloud(azurite(), self.files))
        # A real Azure CLI on the machine must never be run.
        variables = self.cloud.environment | {"ARM_USE_CLI": "false"}
        self.enterContext(mock.patch.dict(os.environ, variables))

    def folder(self, engine: str = TRUEUP, **settings: Any) -> Checkout:
        """A checkout that has not been initialised."""
        return self.checkout(engine, self.shared.block(**settings), SIMPLE, init=False)

    def joins(self, engine: str = TRUEUP, **settings: Any) -> Checkout:
        return self.checkout(engine, self.shared.block(**settings), SIMPLE)

    def blob_requests(self) -> list[Request]:
        return [it for it in self.cloud.requests if ".blob." in it.host]
