"""Whether a query only reads, as far as its text tells."""

import re
from itertools import pairwise

from ...interface import RawConfig

_TOKENS = re.compile(
    r"""--[^\n]* | /\*.*?\*/ | [eE]'(?:[^'\\]|\\.)*' | '[^']*' | "[^"]*" | (\$[A-Za-z_]*\$).*?\1 | (\w+)""",
    re.DOTALL | re.VERBOSE,
)
_READS = {"select", "with", "values", "table", "show", "explain"}
_WRITES = {"insert", "update", "delete", "merge", "into", "create", "nextval", "setval", "pg_notify"}


def reads_only(query: str) -> bool:
    """A wrong yes does no harm, since Postgres then refuses the write."""
    words = [word.lower() for _, word in _TOKENS.findall(query) if word]
    locks = bool({("for", "share"), ("key", "share")} & set(pairwise(words)))
    return bool(words) and words[0] in _READS and _WRITES.isdisjoint(words) and not locks


def repeats_safely(config: RawConfig) -> bool:
    stated = config.get("readOnly")
    return reads_only(str(config.get("query", ""))) if stated is None else stated is True
