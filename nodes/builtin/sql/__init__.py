"""The `sql` node, on Postgres."""

from .query import sql

__all__ = ["sql"]
