"""Servers on loopback that keep state for the backend tests."""

from .postgres import Postgres
from .state_server import StateServer

__all__ = ["Postgres", "StateServer"]
