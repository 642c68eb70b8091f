"""Servers on loopback that keep state for the backend tests."""

from .azurite import Azurite
from .certificates import Authority
from .gcs import GcsEmulator
from .postgres import Postgres
from .relay import Relay, Tunnel
from .state_server import StateServer

__all__ = ["Authority", "Azurite", "GcsEmulator", "Postgres", "Relay", "StateServer", "Tunnel"]
