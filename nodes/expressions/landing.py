"""Keeps a value text where it lands: in a URL or in a file path.

A value that begins the string is the author's base URL or folder, and is taken as it is.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from .errors import EvaluationError

_OPEN_AUTHORITY = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^/]*")
_DOTS_IN_URL = re.compile(r"(?<![^/])\.\.?(?![^/])")
_DOTS_IN_PATH = re.compile(r"(?<![^/\\])\.\.(?![^/\\])")


class Part(NamedTuple):
    """A piece of a string: what the author wrote, or the text of a value."""

    text: str
    is_value: bool


def url(parts: Sequence[Part]) -> str:
    result, spans = "", []
    for position, (text, is_value) in enumerate(parts):
        if is_value and position:
            text = quote(text, safe="")
            spans.append((len(result), len(result) + len(text)))
        result += text
    # No encoding helps here: servers take %2E%2E for `..` too.
    if _touches(_DOTS_IN_URL, result.partition("?")[0].partition("#")[0], spans):
        raise EvaluationError("a value of '.' or '..' would change the path of the URL", "UNSAFE_VALUE")
    return result


def path(parts: Sequence[Part]) -> str:
    result, spans = "", []
    for position, (text, is_value) in enumerate(parts):
        if is_value and position:
            if _OPEN_AUTHORITY.fullmatch(result):
                # A user, password, host or bucket. Only a host may bring its port along.
                before_host = "@" in "".join(p.text for p in parts[position:] if not p.is_value).split("/")[0]
                text = quote(text, safe="" if before_host else ":")
            spans.append((len(result), len(result) + len(text)))
        result += text
    if "\0" in result:
        raise EvaluationError("a file path cannot hold a NUL character", "UNSAFE_VALUE")
    if _touches(_DOTS_IN_PATH, result, spans):
        raise EvaluationError(
            "a value with '..' would climb out of the folder written before it", "UNSAFE_VALUE"
        )
    return result


def _touches(dots: re.Pattern[str], whole: str, spans: list[tuple[int, int]]) -> bool:
    """Whether a value made, or helped to make, a segment of dots."""
    return any(
        start <= match.end() and match.start() <= end
        for match in dots.finditer(whole)
        for start, end in spans
    )
