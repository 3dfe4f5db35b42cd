"""The client's operations through a server's HTTP API, for programs with no access to the stores."""

from .client import RemoteClient
from .wire import Text

__all__ = ["RemoteClient", "Text"]
