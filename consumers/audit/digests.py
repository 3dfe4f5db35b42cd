"""A digest of the whole log, to keep where those who can write to the log cannot.

Its text is `mulligan1:OFFSET.HASH:…:CHECK`. For each partition in turn, HASH is the SHA-256 over the
SHA-256 of every event before OFFSET, or is left out if there is none. CHECK tells a typo from tampering.
"""

import asyncio
import re
from base64 import urlsafe_b64encode
from collections.abc import Callable, Sequence
from contextlib import aclosing
from hashlib import sha256
from typing import NamedTuple
from zlib import crc32

from ...core.errors import RefusedError
from ...log.interface import Log
from ...log.reading import EVENTS_PER_TURN, decode_at
from ...schemas.codec import digest
from .findings import Finding

_PREFIX = "mulligan1"
_CANDIDATE = re.compile(rf"{_PREFIX}:[\w.:-]*\w")
_WHOLE = re.compile(rf"({_PREFIX}(?::0|:[0-9]{{1,19}}\.[\w-]{{43}})+):([0-9a-f]{{8}})")


class Mark(NamedTuple):
    """Of one partition: the offset after its last event, and the running hash up to there."""

    offset: int
    hash: str


Digest = tuple[Mark, ...]


def digest_text(marks: Digest) -> str:
    text = ":".join([_PREFIX, *(f"{offset}.{hashed}" if offset else "0" for offset, hashed in marks)])
    return f"{text}:{crc32(text.encode()):08x}"


def digests_in(text: str) -> list[Digest]:
    """Every digest in a text, which may hold anything else besides."""
    found = []
    for candidate in _CANDIDATE.findall(text):
        whole = _WHOLE.fullmatch(candidate)
        if whole is None or f"{crc32(whole[1].encode()):08x}" != whole[2]:
            raise RefusedError(
                f"The checkpoint {candidate[:40]}… is cut short or mistyped.", "bad-checkpoint"
            )
        parts = (part.partition(".") for part in whole[1].split(":")[1:])
        found.append(tuple(Mark(int(offset), hashed) for offset, _, hashed in parts))
    if not found:
        raise RefusedError(
            f"There is no checkpoint in {text[:60]!r}. `mulligan audit checkpoint` prints one, "
            f"which begins with {_PREFIX}:",
            "bad-checkpoint",
        )
    return found


class RunningHash:
    """Follows one partition, and notes the first of the `expected` marks that it fails to pass through."""

    def __init__(self, partition: int, expected: Sequence[Mark] = ()) -> None:
        self._partition = partition
        self._expected = sorted({mark for mark in expected if mark.offset}, reverse=True)
        self._hash = sha256()
        self._offset = self._sound_until = 0
        self._finding: Finding | None = None

    @property
    def mark(self) -> Mark:
        hashed = urlsafe_b64encode(self._hash.digest()).decode().rstrip("=")
        return Mark(self._offset, hashed if self._offset else "")

    def add(self, offset: int, data: bytes) -> None:
        while self._expected and self._expected[-1].offset <= offset:
            self._check(self._expected.pop(), ended=False)
        self._hash.update(digest(data))
        self._offset = offset + 1

    def finish(self) -> Finding | None:
        while self._expected:
            self._check(self._expected.pop(), ended=True)
        return self._finding

    def _check(self, mark: Mark, ended: bool) -> None:
        if self._finding is not None:
            return
        if mark == self.mark:
            self._sound_until = mark.offset
        elif ended and self._offset < mark.offset:
            message = (
                f"Partition {self._partition} had an event at offset {mark.offset - 1} when the checkpoint "
                f"was taken, and now has none from offset {self._offset} on: events have been removed."
            )
            self._finding = Finding("checkpoint", message, None, None, self._partition, self._offset)
        else:
            message = (
                f"Offsets {self._sound_until} to {mark.offset - 1} of partition {self._partition} are not "
                "what they were when the checkpoint was taken: events have been rewritten, removed or added."
            )
            self._finding = Finding("checkpoint", message, None, None, self._partition, self._sound_until)


async def take_digest(log: Log, progress: Callable[[int, int], None] | None = None) -> tuple[Digest, int]:
    """The digest of all that has been committed, and the number of events."""
    ends = await log.ends()
    hashes = [RunningHash(partition) for partition in range(log.partitions)]
    positions, events = dict.fromkeys(ends, 0), 0
    async with aclosing(log.read(dict(positions), ends)) as batches:
        async for batch in batches:
            for offset, record in zip(batch.offsets, batch.records, strict=True):
                decode_at(batch.partition, offset, record.data)
                hashes[batch.partition].add(offset, record.data)
                if not (events := events + 1) % EVENTS_PER_TURN:
                    await asyncio.sleep(0)
            positions[batch.partition] = batch.next_offset
            if progress:
                progress(sum(positions.values()), sum(ends.values()))
    return tuple(each.mark for each in hashes), events
