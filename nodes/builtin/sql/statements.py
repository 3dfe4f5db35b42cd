"""What a statement may do, as far as its text tells. Where the text is unclear, it may do anything."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from ...interface import RawConfig
from .functions import HARMLESS, PHRASES, SYNTAX, TRANSACTIONAL

_TOKEN = re.compile(
    r"""(?P<skip> \s+ | --[^\n\r]* ) | (?P<comment> /\* )
    | [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "(?:[^"]|"")*" | (?P<tag> \$(?:[^\W\d]\w*)?\$ ).*?(?P=tag)
    | (?P<word> [A-Za-z_\x80-\U0010ffff][\w$\x80-\U0010ffff]* ) | :: | .""",
    re.DOTALL | re.VERBOSE,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_NAME = re.compile(r'(?!e\')["a-z_\x80-\U0010ffff]', re.IGNORECASE)
_QUERIES = {"select", "with", "values", "table"}
_READS = _QUERIES | {"show", "explain"}
_CHANGES = {"insert", "update", "delete", "merge"}
_WRITES = _CHANGES | {"into", "create", "execute"}
_DEFINITIONS = {"create", "alter", "drop", "grant", "revoke", "comment", "vacuum", "analyze", "reindex"}
_BEFORE_NO_CALL = {"as", "::", "into", "ordinality", "table", "references", "exists"}
_KNOWN = HARMLESS | TRANSACTIONAL


@dataclass(frozen=True, slots=True)
class Reach:
    reads_only: bool
    escapes_rollback: bool  # it runs code that may act outside its transaction
    is_procedure: bool  # it may commit by itself


@lru_cache(maxsize=1024)
def reach_of(query: str) -> Reach:
    tokens = list(_tokens(query))
    first = next((token for token in tokens if token != "("), "")
    calls = set(_calls(tokens))
    if first == "do":
        escapes = _block_escapes(tokens)
    elif first in _DEFINITIONS and (_QUERIES - {"table", "with"}).isdisjoint(tokens):
        escapes = False
    else:
        escapes = first in ("call", "copy") or not calls <= _KNOWN
    locks = bool({("for", "share"), ("key", "share")} & set(pairwise(tokens)))
    reads_only = first in _READS and _WRITES.isdisjoint(tokens) and not locks and calls <= HARMLESS
    return Reach(reads_only, escapes, first in ("call", "do"))


def repeats_safely(config: RawConfig) -> bool:
    stated = config.get("readOnly")
    return reach_of(str(config.get("query", ""))).reads_only if stated is None else stated is True


def _block_escapes(tokens: list[str]) -> bool:
    """A `DO` block can be read only if it is PL/pgSQL between dollar quotes, and makes up no statements."""
    bodies = [token for token in tokens[1:] if token not in ("language", "plpgsql", ";")]
    if len(bodies) != 1 or not bodies[0].startswith("$"):
        return True
    tag = bodies[0].find("$", 1) + 1
    body = list(_tokens(bodies[0][tag:-tag]))
    return not {"execute", "call", "copy", "do"}.isdisjoint(body) or not set(_calls(body)) <= _KNOWN


def _tokens(text: str) -> Iterator[str]:
    """Words in lower case, quoted names and texts with their quotes, and signs. No comments."""
    position = 0
    while match := _TOKEN.match(text, position):
        position = match.end()
        if match["comment"]:
            depth = 1  # comments nest
            while depth and (edge := _COMMENT_EDGE.search(text, position)):
                depth, position = depth + (1 if edge[0] == "/*" else -1), edge.end()
        elif not match["skip"]:
            yield match[0].lower() if match["word"] else match[0]


def _calls(tokens: list[str]) -> Iterator[str]:
    """The names of the functions that are called, with their schema unless that is `pg_catalog`."""
    tokens = ["", "", *tokens, "", "", ""]
    partners = _partners(tokens)
    for opening, token in enumerate(tokens):
        if token != "(" or not _NAME.match(tokens[opening - 1]):
            continue
        start = opening - 1
        while tokens[start - 1] == ".":
            start -= 2
        before, name = tokens[start - 1], "".join(tokens[start:opening])
        if name in SYNTAX or before in _BEFORE_NO_CALL or f"{before}:{name}" in PHRASES:
            continue
        if not _names_columns(tokens, partners, start, opening):
            yield name.replace('"', "").removeprefix("pg_catalog.")


def _partners(tokens: list[str]) -> dict[int, int]:
    """For each bracket, the position of the other of its pair."""
    partners, opened = {}, []
    for position, token in enumerate(tokens):
        if token == "(":
            opened.append(position)
        elif token == ")" and opened:
            partners[position] = opened.pop()
            partners[partners[position]] = position
    return partners


def _names_columns(tokens: list[str], partners: dict[int, int], start: int, opening: int) -> bool:
    """As in `WITH t (a, b) AS (SELECT …)`, and in `FROM unnest($1) t (a)`."""
    closing = partners.get(opening, opening)
    inside = tokens[opening + 1 : closing]
    if not inside or not all(token == "," or _NAME.match(token) for token in inside):
        return False
    if (before := partners.get(start - 1)) is not None and before < start:
        return tokens[before - 1] not in ("on", "operator")
    word, bracket, body = tokens[closing + 1 : closing + 4]
    # `FROM f(a) AS (b int)` looks much the same.
    is_query = bracket == "(" and body in _QUERIES | _CHANGES | {"("}
    return word == "as" and (is_query or (bracket, body) in (("materialized", "("), ("not", "materialized")))
