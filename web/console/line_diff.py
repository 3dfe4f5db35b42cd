"""Two texts line by line. The work and the result are bounded, whatever the texts are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import compress, count, islice
from operator import ne
from typing import Literal, NamedTuple

from .formats import clipped

MOST_LINES = 1000
_CONTEXT_LINES = 3
_WINDOW_LINES = 1000
"""difflib takes quadratic time, so it sees this much of each text at once."""
_AROUND_CHARACTERS = 200
_MARKED_CHARACTERS = 1000


class Line(NamedTuple):
    """Its numbers in both texts, and its text: `marked` is the part that differs from its counterpart."""

    kind: Literal["same", "removed", "added"]
    old: int | None
    new: int | None
    head: str
    marked: str = ""
    tail: str = ""


@dataclass(frozen=True, slots=True)
class LineDiff:
    """Unless it is `whole`, the texts also differ after the last hunk."""

    hunks: list[list[Line]]
    whole: bool


def lines_of(text: str) -> list[str]:
    """As an editor numbers them, so a form feed or U+2028 ends none."""
    lines = re.split(r"\r\n|\n|\r", text.removeprefix("\ufeff"))
    return lines if lines[-1] else lines[:-1]


def line_diff(old: str, new: str) -> LineDiff:
    found = list(islice(_shown(lines_of(old), lines_of(new)), MOST_LINES + 1))
    hunks: list[list[Line]] = [[]]
    for line in found[:MOST_LINES]:
        hunks.append([]) if line is None else hunks[-1].append(line)
    return LineDiff(list(filter(None, hunks)), len(found) <= MOST_LINES)


def _shown(old: list[str], new: list[str]) -> Iterator[Line | None]:
    """None stands for lines that are left out."""

    def same(places: range, shift: int) -> Iterator[Line]:
        return (Line("same", at + 1, at + shift + 1, _whole(old[at])) for at in places)

    end, shift, context = 0, 0, 0
    for removed, added in _changes(old, new):
        between = range(end, removed.start)
        yield from same(between[:context], shift)
        if between[context:-_CONTEXT_LINES]:
            yield None
        yield from same(between[context:][-_CONTEXT_LINES:], shift)
        paired = len(removed) == len(added)
        for at, other in zip(removed, added if paired else removed, strict=True):
            yield Line("removed", at + 1, None, *_parts(old[at], new[other] if paired else None))
        for at, other in zip(added, removed if paired else added, strict=True):
            yield Line("added", None, at + 1, *_parts(new[at], old[other] if paired else None))
        end, shift, context = removed.stop, added.stop - removed.stop, _CONTEXT_LINES
    yield from same(range(end, len(old))[:context], shift)


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[range, range]]:
    """The places of each stretch of removed lines, and of those that are added instead."""
    ending = _shared(old[::-1], new[::-1])
    beginning = _shared(old, new)
    ending = min(ending, len(old) - beginning, len(new) - beginning)
    old, new = old[: len(old) - ending], new[: len(new) - ending]
    left = right = beginning
    while left < len(old) or right < len(new):
        before, after = old[left : left + _WINDOW_LINES], new[right : right + _WINDOW_LINES]
        steps = SequenceMatcher(None, before, after).get_opcodes()
        is_last = left + len(before) == len(old) and right + len(after) == len(new)
        if steps[1:] and steps[-1][0] != "equal" and not is_last:
            steps.pop()  # these lines may have their like in the next window
        for kind, old_start, old_stop, new_start, new_stop in steps:
            if kind != "equal":
                yield range(left + old_start, left + old_stop), range(right + new_start, right + new_stop)
        left, right = left + steps[-1][2], right + steps[-1][4]


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """How many items both begin with."""
    unequal = compress(count(), map(ne, one, other))
    return next(unequal, min(len(one), len(other)))


def _whole(line: str) -> str:
    return clipped(line, _MARKED_CHARACTERS)


def _parts(line: str, counterpart: str | None) -> tuple[str, str, str]:
    """A long line is cut around its change, which so stays in sight."""
    if counterpart is None:
        return _whole(line), "", ""
    start = _shared(line, counterpart)
    stop = len(line) - _shared(line[start:][::-1], counterpart[start:][::-1])
    head = clipped(line[:start][::-1], _AROUND_CHARACTERS)[::-1]
    return head, _whole(line[start:stop]), clipped(line[stop:], _AROUND_CHARACTERS)
