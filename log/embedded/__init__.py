"""The log in a SQLite file, shared by the processes of one machine."""

from .lease import EmbeddedLease
from .log import EmbeddedLog

__all__ = ["EmbeddedLease", "EmbeddedLog"]
