"""All that a node needs of Mulligan. The built-ins have no other way to the engine."""

from .answers import INPUT, Bundles, Child, OnPort, Pause, Settle
from .config import Config, ConfigPath, FilePath, LiteralText, Mark, RawConfig, Url
from .context import Context, Resource, RowWriter, StoredRows
from .declaration import Companion, Finding, NodeType, Transaction, node
from .failures import GIVEN_UP_STATUSES, NodeError, is_refusal, too_large

__all__ = [
    "GIVEN_UP_STATUSES",
    "INPUT",
    "Bundles",
    "Child",
    "Companion",
    "Config",
    "ConfigPath",
    "Context",
    "FilePath",
    "Finding",
    "LiteralText",
    "Mark",
    "NodeError",
    "NodeType",
    "OnPort",
    "Pause",
    "RawConfig",
    "Resource",
    "RowWriter",
    "Settle",
    "StoredRows",
    "Transaction",
    "Url",
    "is_refusal",
    "node",
    "too_large",
]
