"""The events of a YAML text. For a text that is being typed, each entry of a list is parsed only once.

That takes the reading of 200 nodes from 0.4 s to 0.11 s.
"""

import re
from collections.abc import Callable, Iterator
from copy import copy
from functools import lru_cache
from itertools import islice
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import StreamMark

Parser = Callable[[str], Iterator[Any]]

_ENTRY = re.compile(r"^( *)- .*(?:\n(?:\1 .*| *\r?$| *#.*))*\n?", re.MULTILINE)
_UNUSUAL = re.compile(r"\r(?!\n)|[\x85\u2028\u2029\ufeff]|^ *\t|^%", re.MULTILINE)
_ENTRY_CHARACTERS = 2048
_ENTRY_EVENTS = 250  # each takes half a kilobyte of the cache
_BLANK = "~"


class NotInPartsError(Exception):
    """What looked like an entry was none, as within a text of several lines, or it is too much to keep."""


def parse(text: str) -> Iterator[Any]:
    events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
    return events


def parse_in_parts(text: str) -> Iterator[Any]:
    """The same events, if it gets to the end. After any error, only `parse` can tell what is wrong."""
    if _UNUSUAL.search(text):
        raise NotInPartsError
    entries: dict[tuple[int, int], str] = {}  # by the line and column of the blank that stands for each
    line = position = 0

    def blank(entry: re.Match[str]) -> str:
        nonlocal line, position
        if len(entry[0]) > _ENTRY_CHARACTERS:
            return entry[0]
        line, position = line + text.count("\n", position, entry.start()), entry.start()
        entries[line, len(entry[1]) + 2] = entry[0]
        return f"{entry[1]}- {_BLANK}" + "\n" * entry[0].count("\n")

    for event in parse(_ENTRY.sub(blank, text)):
        at = event.start_mark.line, event.start_mark.column
        if getattr(event, "value", None) == _BLANK and at in entries:
            yield from _moved(entries.pop(at), at[0])
        else:
            yield event
    if entries:
        raise NotInPartsError


@lru_cache(maxsize=2048)
def _events_of(entry: str) -> list[Any]:
    """Less those of the stream, the document and the list around it."""
    events = list(islice(parse(entry), _ENTRY_EVENTS))
    if len(events) == _ENTRY_EVENTS:
        raise NotInPartsError
    return events[3:-3]


def _moved(entry: str, lines: int) -> Iterator[Any]:
    for event in map(copy, _events_of(entry)):
        event.start_mark = StreamMark(None, 0, event.start_mark.line + lines, event.start_mark.column)
        yield event
