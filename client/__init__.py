"""Mulligan for Python programs: beside its stores, through a server's API, and in tests."""

from ..projections.paging import every
from ..service.settings import Settings
from .client import Client

__all__ = ["Client", "Settings", "every"]
