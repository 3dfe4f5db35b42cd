"""Filters and tests with regular expressions, each within a time limit."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ..data import gathered, integer, joined, text
from ..errors import EvaluationError
from ..scope import Scope
from .registers import FILTERS, TESTS
from .texts import read

if TYPE_CHECKING:
    from regex import Match, Pattern

TIME_LIMIT_SECONDS = 2.0
_QUICK_SECONDS = 0.002
_FUEL_PER_SECOND = 2_000_000
_PATTERN_LIMIT_CHARACTERS = 2_000
_REPEAT_LIMIT = 20_000
_COUNTED_REPEAT = re.compile(r"([\w\].]?)\{\s*(\d+)")
_GROUP_REFERENCE = re.compile(r"\\(?:(\d\d?)|g<(\w+)>|(\\))")


@lru_cache(maxsize=256)
def _compiled(pattern: str, ignore_case: bool) -> "Pattern[str]":
    import regex  # slow to import, and few workflows need it

    # Compiling unrolls counted repeats and has no timeout. Only counts that follow a group can multiply.
    counts = [(bool(single), max(int(count[:9]), 1)) for single, count in _COUNTED_REPEAT.findall(pattern)]
    nested = math.prod(count for single, count in counts if not single)
    unrolled = nested * max(sum(count for single, count in counts if single), 1)
    if len(pattern) > _PATTERN_LIMIT_CHARACTERS or unrolled > _REPEAT_LIMIT:
        raise EvaluationError(
            f"a pattern is limited to {_PATTERN_LIMIT_CHARACTERS:,} characters and {_REPEAT_LIMIT:,} repeats",
            "EXPRESSION_LIMIT",
        )
    try:
        return regex.compile(_as_meant(pattern), regex.IGNORECASE if ignore_case else 0, cache_pattern=False)
    except regex.error as error:
        raise EvaluationError(f"the pattern {pattern!r} is not valid: {error}") from None


def _as_meant(source: str) -> str:
    r"""A string literal makes control characters of `\1` and `\b`, where a pattern's author means neither."""
    return source.translate({8: r"\b"} | {group: f"\\{group}" for group in range(1, 8)})


@contextmanager
def _matching(scope: Scope, pattern: Any, ignore_case: Any) -> Iterator[tuple["Pattern[str]", float]]:
    started = time.thread_time()
    seconds = _QUICK_SECONDS if scope.quick else TIME_LIMIT_SECONDS
    try:
        yield _compiled(text(pattern), bool(ignore_case)), seconds
    except (TimeoutError, MemoryError):
        scope.expect_long_work()
        raise EvaluationError(
            f"the pattern took longer than the limit of {TIME_LIMIT_SECONDS:g} s", "EXPRESSION_LIMIT"
        ) from None
    scope.spend(int((time.thread_time() - started) * _FUEL_PER_SECOND))


def _found(match: "Match[str]") -> Any:
    """The whole match, its one group, or the list of its groups."""
    groups = match.groups()
    return list(groups) if len(groups) > 1 else groups[0] if groups else match[0]


@TESTS.add("match")
def matches(scope: Scope, value: Any, pattern: Any, ignore_case: Any = False) -> bool:
    with _matching(scope, pattern, ignore_case) as (compiled, seconds):
        return compiled.match(read(scope, value), timeout=seconds) is not None


@TESTS.add("search")
def holds(scope: Scope, value: Any, pattern: Any, ignore_case: Any = False) -> bool:
    with _matching(scope, pattern, ignore_case) as (compiled, seconds):
        return compiled.search(read(scope, value), timeout=seconds) is not None


@FILTERS.add("regex_search")
def search(scope: Scope, value: Any, pattern: Any, ignore_case: Any = False) -> Any:
    with _matching(scope, pattern, ignore_case) as (compiled, seconds):
        match = compiled.search(read(scope, value), timeout=seconds)
        return _found(match) if match else None


def _each(
    scope: Scope, compiled: "Pattern[str]", whole: str, seconds: float, count: Any = 0
) -> Iterator["Match[str]"]:
    for done, match in enumerate(compiled.finditer(whole, timeout=seconds), 1):
        scope.spend(4)
        yield match
        if done == integer(count):
            break


def _pieces(whole: str, matches: Iterable[Any], in_place: Callable[[Any], Iterable[str]]) -> Iterator[str]:
    """Piece by piece, so that a replacement that repeats a large group meets the size limit in time."""
    end = 0
    for match in matches:
        yield whole[end : match.start()]
        yield from in_place(match)
        end = match.end()
    yield whole[end:]


@FILTERS.add("regex_findall")
def find_all(scope: Scope, value: Any, pattern: Any, ignore_case: Any = False) -> list[Any]:
    with _matching(scope, pattern, ignore_case) as (compiled, seconds):
        return gathered(scope, map(_found, _each(scope, compiled, read(scope, value), seconds)))


@FILTERS.add("regex_split")
def split(scope: Scope, value: Any, pattern: Any, ignore_case: Any = False) -> list[str]:
    whole = read(scope, value)
    with _matching(scope, pattern, ignore_case) as (compiled, seconds):
        return gathered(scope, _pieces(whole, _each(scope, compiled, whole, seconds), lambda _: ()))


@FILTERS.add("regex_replace")
def replace(
    scope: Scope, value: Any, pattern: Any, replacement: Any, count: Any = 0, ignore_case: Any = False
) -> str:
    whole, template = read(scope, value), _as_meant(read(scope, replacement))
    references = list(_GROUP_REFERENCE.finditer(template))

    def expanded(match: "Match[str]") -> Iterator[str]:
        scope.spend(len(references))
        return _pieces(template, references, lambda reference: [_referred_to(reference, match)])

    with _matching(scope, pattern, ignore_case) as (compiled, seconds):
        return joined(scope, _pieces(whole, _each(scope, compiled, whole, seconds, count), expanded))


def _referred_to(reference: re.Match[str], match: "Match[str]") -> str:
    group = reference[1] or reference[2]
    try:
        return reference[3] or match[int(group) if group.isdecimal() else group] or ""
    except IndexError:
        raise EvaluationError(f"the pattern has no group {group}") from None
