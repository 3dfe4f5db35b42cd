"""A place in the whole log as callers keep it: the next offset of each partition, joined by dots."""

import re
from collections.abc import Mapping

_POSITION = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})*")


def position_text(offsets: Mapping[int, int]) -> str:
    return ".".join(str(offsets[partition]) for partition in sorted(offsets))


def offsets_of(position: str, ends: Mapping[int, int]) -> dict[int, int] | None:
    """By partition. None if it is no place in a log that has these ends."""
    if not _POSITION.fullmatch(position):
        return None
    offsets = dict(enumerate(map(int, position.split("."))))
    if offsets.keys() != ends.keys() or any(offsets[partition] > end for partition, end in ends.items()):
        return None
    return offsets
