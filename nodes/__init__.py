"""The node interface, the built-in nodes, and the catalog of those that are installed."""

from .interface import INPUT, Config, Context, FilePath, NodeError, OnPort, Url, node

__all__ = ["INPUT", "Config", "Context", "FilePath", "NodeError", "OnPort", "Url", "node"]
