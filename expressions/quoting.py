"""Keeps a value text inside a URL or a file path.

A value that begins the string may be a base URL or a folder, so it is not encoded. No value may bring a `..`.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import quote

from .errors import EvaluationError

_OPEN_AUTHORITY = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^/]*")
_DOTS_IN_URL = re.compile(r"(?<![^/\\])\.\.?(?![^/\\])")  # many servers take a backslash for a slash
_DOTS_IN_PATH = re.compile(r"(?<![^/\\])\.\.(?![^/\\])")
_ONLY_THE_AUTHOR = "; only the workflow's own text and `vars` may hold one"


class Part(NamedTuple):
    """A piece of a string: what the author wrote, or a value's text. That is `foreign` if data had a say."""

    text: str
    is_value: bool
    foreign: bool = False


class Quoted(NamedTuple):
    """The string, and why it is unsafe unless its dots are the author's."""

    text: str
    danger: str | None


Quoting = Callable[[Sequence[Part]], Quoted]


def url(parts: Sequence[Part]) -> Quoted:
    texts = [
        quote(part.text, safe="") if part.is_value and at else part.text for at, part in enumerate(parts)
    ]
    result = "".join(texts)
    # Whoever reads the URL drops the blanks at its end.
    found = _DOTS_IN_URL.finditer(result.rstrip().partition("?")[0].partition("#")[0])
    if any(_is_foreign(dots, parts, texts) for dots in found):
        return Quoted(result, f"a value of '.' or '..' would change the path of the URL{_ONLY_THE_AUTHOR}")
    return Quoted(result, None)


def path(parts: Sequence[Part]) -> Quoted:
    result, texts = "", []
    for position, (text, is_value, _) in enumerate(parts):
        if is_value and _OPEN_AUTHORITY.fullmatch(result):
            # A user, password, host or bucket. Only a host may bring its port along.
            before_host = "@" in "".join(p.text for p in parts[position:] if not p.is_value).split("/")[0]
            text = quote(text, safe="" if before_host else ":")
        texts.append(text)
        result += text
    if "\0" in result:
        raise EvaluationError("a file path cannot hold a NUL character", "UNSAFE_VALUE")
    if any(_is_foreign(dots, parts, texts) for dots in _DOTS_IN_PATH.finditer(result)):
        return Quoted(result, f"a value with '..' would climb out of its folder{_ONLY_THE_AUTHOR}")
    return Quoted(result, None)


def _is_foreign(dots: re.Match[str], parts: Sequence[Part], texts: list[str]) -> bool:
    """Whether data made, or helped to make, a segment of dots."""
    if parts[0].foreign and dots[0] == ".." and dots.start() < len(texts[0]):
        return True
    start = len(texts[0])
    for part, text in zip(parts[1:], texts[1:], strict=True):
        if part.foreign and start <= dots.end() and dots.start() <= start + len(text):
            return True
        start += len(text)
    return False
