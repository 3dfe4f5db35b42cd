"""Filters and methods on text."""

import html
import re
from collections.abc import Callable
from typing import Any

from ..comparisons import equal
from ..data import integer, is_list, listed, text, written
from ..formats import brace_format, percent_format
from ..scope import ELEMENT_BYTES, Scope, check_size
from .registers import FILTERS, METHODS, Function

_WORD = re.compile(r"[^-\s({\[<]+")


def read(scope: Scope, value: Any) -> str:
    """Text that is about to be gone through once."""
    result = text(value)
    scope.allocate(len(result))
    return result


def _plain(change: Callable[[str], Any]) -> Function:
    def apply(scope: Scope, value: Any) -> Any:
        result = change(read(scope, value))
        if isinstance(result, str):
            check_size(len(result))
        return result

    return apply


def _stripping(strip: Callable[[str, str | None], str]) -> Function:
    def apply(scope: Scope, value: Any, chars: Any = None) -> str:
        return strip(read(scope, value), None if chars is None else "".join(set(read(scope, chars))))

    return apply


def _with_text(apply: Callable[[str, str], Any]) -> Function:
    return lambda scope, value, other: apply(read(scope, value), text(other))


def _at_an_end(matches: Callable[[str, tuple[str, ...]], bool]) -> Function:
    def apply(scope: Scope, value: Any, ends: Any) -> bool:
        choices = listed(scope, ends) if is_list(ends) else [ends]
        return matches(text(value), tuple(read(scope, choice) for choice in choices))

    return apply


def _splitting(split: Callable[[str, str | None, int], list[str]]) -> Function:
    def apply(scope: Scope, value: Any, sep: Any = None, maxsplit: Any = -1) -> list[str]:
        whole, separator = read(scope, value), None if sep is None else text(sep)
        most = whole.count(separator) if separator else len(whole) // 2
        scope.allocate((most if integer(maxsplit) < 0 else min(most, maxsplit)) * ELEMENT_BYTES)
        return split(whole, separator, maxsplit)

    return apply


def _padding(pad: Callable[[str, int, str], str]) -> Function:
    def apply(scope: Scope, value: Any, width: Any = 80, fillchar: Any = " ") -> str:
        scope.allocate(integer(width))
        return pad(read(scope, value), width, text(fillchar))

    return apply


for _register in (FILTERS, METHODS):
    _register.update(
        upper=_plain(str.upper),
        lower=_plain(str.lower),
        capitalize=_plain(str.capitalize),
        split=_splitting(str.split),
        center=_padding(str.center),
    )
FILTERS.update(
    string=written,
    trim=_stripping(str.strip),
    title=_plain(lambda whole: _WORD.sub(lambda word: word[0].capitalize(), whole)),
    wordcount=_plain(lambda whole: sum(1 for _ in re.finditer(r"\w+", whole))),
    escape=_plain(html.escape),
    e=_plain(html.escape),
)
METHODS.update(
    format=lambda scope, value, /, *values, **named: brace_format(scope, text(value), *values, **named),
    title=_plain(str.title),
    isdigit=_plain(str.isdigit),
    isalpha=_plain(str.isalpha),
    isalnum=_plain(str.isalnum),
    strip=_stripping(str.strip),
    lstrip=_stripping(str.lstrip),
    rstrip=_stripping(str.rstrip),
    rsplit=_splitting(str.rsplit),
    ljust=_padding(str.ljust),
    rjust=_padding(str.rjust),
    startswith=_at_an_end(str.startswith),
    endswith=_at_an_end(str.endswith),
    removeprefix=_with_text(str.removeprefix),
    removesuffix=_with_text(str.removesuffix),
    find=_with_text(str.find),
)


@METHODS.add("splitlines")
def split_lines(scope: Scope, value: Any) -> list[str]:
    whole = read(scope, value)
    scope.allocate(max(whole.count("\n"), whole.count("\r")) * ELEMENT_BYTES)
    return whole.splitlines()


@METHODS.add("zfill")
def zero_fill(scope: Scope, value: Any, width: Any) -> str:
    scope.allocate(integer(width))
    return read(scope, value).zfill(width)


@METHODS.add("count")
def occurrences(scope: Scope, value: Any, part: Any) -> int:
    if is_list(value):
        return sum(equal(scope, element, part) for element in listed(scope, value))
    return read(scope, value).count(text(part))


@FILTERS.add("replace")
@METHODS.add("replace")
def replace(scope: Scope, value: Any, old: Any, new: Any, count: Any = -1) -> str:
    whole, old, new = read(scope, value), text(old), text(new)
    found = whole.count(old) if integer(count) < 0 else min(whole.count(old), count)
    scope.allocate(len(whole) + found * (len(new) - len(old)))
    return whole.replace(old, new, count)


@FILTERS.add("format")
def format_text(scope: Scope, value: Any, /, *values: Any, **named: Any) -> str:
    return percent_format(scope, read(scope, value), named or list(values))


@FILTERS.add("truncate")
def truncate(
    scope: Scope, value: Any, length: Any = 255, killwords: Any = False, end: Any = "...", leeway: Any = 5
) -> str:
    whole = read(scope, value)
    if len(whole) <= integer(length) + integer(leeway):
        return whole
    kept = whole[: max(length - len(text(end)), 0)]
    return (kept if killwords else kept.rsplit(" ", 1)[0]) + text(end)


@FILTERS.add("indent")
def indent(scope: Scope, value: Any, width: Any = 4, first: Any = False, blank: Any = False) -> str:
    whole = read(scope, value)
    scope.allocate(whole.count("\n") * ELEMENT_BYTES)
    lines = whole.split("\n")
    scope.allocate(len(lines) * (len(width) if isinstance(width, str) else integer(width)))
    margin = width if isinstance(width, str) else " " * width
    rest = (margin + line if line not in ("", "\r") or blank else line for line in lines[1:])
    return "\n".join([margin + lines[0] if first else lines[0], *rest])
