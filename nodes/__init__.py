"""The node interface, expressions, the catalog, and the compiler of workflow files."""

from .interface import INPUT, Config, Context, FilePath, NodeError, OnPort, Url, node

__all__ = ["INPUT", "Config", "Context", "FilePath", "NodeError", "OnPort", "Url", "node"]
