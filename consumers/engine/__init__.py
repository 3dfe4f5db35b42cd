"""The engine: it decides, commits, and only then acts."""

from .supervisor import Engine

__all__ = ["Engine"]
