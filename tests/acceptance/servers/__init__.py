"""Servers on loopback that keep state for the backend tests."""

from .certificates import Authority
from .gcs import GcsEmulator
from .postgres import Postgres
from .relay import Relay, Tunnel
from .state_server import StateServer

__all__ = ["Authority", "GcsEmulator", "Postgres", "Relay", "StateServer", "Tunnel"]
