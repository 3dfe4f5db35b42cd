"""On Kafka, the projections' table of events is the index by which an engine finds histories.

The table may be behind, or be dropped at any moment. So each answer is read together with the checkpoint,
and counts only if that checkpoint has passed every commit that the answer must know of.
"""

from collections import OrderedDict
from collections.abc import AsyncGenerator, Collection, Sequence

from ...core.errors import CorruptLogError
from ...log.interface import Batch, CommitUnknownError
from ...projections.checkpoints import read_checkpoints
from ...projections.database import Row
from ...projections.paging import PAGE_LIMIT
from ...projections.statements import statement
from ...projections.text import storable
from ...schemas.codec import digest, read_link
from ..projector.projector import Projector

_PENDING_STREAMS = 100_000
_SHORT_EVENTS = 100
_LOOKS_PER_CHECK = 10
_MAX_REFILLS = 5
"""The tables may be dropped again while they refill, so one empty answer does not prove a gap."""


class IndexedArchive:
    def __init__(self, projector: Projector, partition: int) -> None:
        self._projector = projector
        self._partition = partition
        # The streams with a commit past `_floor`, each with the offset after its last event, oldest first.
        self._pending: OrderedDict[str, int] = OrderedDict()
        self._floor = 0
        self._orphans_given = False
        self._end = 0  # of the events that this lease knows of
        self._passed_at: int | None = None
        self._looks = 0

    async def recover(self) -> int:
        self._floor = self._end = (await self._projector.log.ends())[self._partition]
        while True:
            await self._catch_up(self._floor)
            checkpoint = (await self._projector.checkpoints())[self._partition]
            if checkpoint.next_offset >= self._floor:
                return checkpoint.commands_position

    def committed(self, batch: Batch) -> None:
        self._end = batch.next_offset
        pending = self._pending
        ends = {record.stream: offset for record, offset in zip(batch.records, batch.offsets, strict=True)}
        for stream in sorted(ends, key=ends.__getitem__):
            pending[stream] = ends[stream] + 1
            pending.move_to_end(stream)
        self._trim(self._projector.positions.get(self._partition, 0))

    async def orphans(self) -> Sequence[str]:
        if not self._orphans_given:
            rows = await self._fetch_past(self._floor, "owing_streams", checkpoint_column=2)
            self._orphans_given = True
            return [stream for stream, _, _ in rows]
        self._looks += 1
        if not self._looks % _LOOKS_PER_CHECK:
            await self._check_for_other_writers()
        return ()

    async def _check_for_other_writers(self) -> None:
        """A stale engine can fence the rightful one, which would learn of that only from its next commit.

        A commit of our own may be projected before it returns, so the sign must be there twice.
        """
        last = (await read_checkpoints(self._projector.projections.database))[self._partition].last_offset
        passed_at = self._end if last is not None and last >= self._end else None
        if passed_at is not None and passed_at == self._passed_at:
            raise CommitUnknownError(f"Another engine has written to partition {self._partition}.")
        self._passed_at = passed_at

    async def adopt(self, stream: str) -> bool:
        """The lease covers the whole partition."""
        return True

    async def existing(self, streams: Collection[str]) -> set[str]:
        found = {stream for stream in streams if stream in self._pending}
        asked = {storable(stream): stream for stream in streams if stream not in found}
        rows = await self._fetch_past(self._floor, "existing_streams", streams=list(asked)) if asked else ()
        return found | {asked[stream] for stream, _ in rows}

    async def history(
        self, stream: str, since_last: str | None = None
    ) -> AsyncGenerator[Sequence[bytes], None]:
        needed = max(self._floor, self._pending.get(stream, 0))
        last, first = await self._extent(stream, since_last, needed)
        seq = first - 1
        previous = b"" if first == 1 else None
        refills = 0
        while seq < last:
            rows = await self._fetch(
                "stored_events", stream=stream, after=seq, through=last, limit=PAGE_LIMIT
            )
            if page := [data for _, data in rows]:
                previous = self._checked(stream, seq + 1, previous, page)
                seq, refills = seq + len(page), 0
                yield page
            elif refills == _MAX_REFILLS:
                raise self._broken(stream, seq + 1)
            else:
                refills += 1
                await self._catch_up(needed)

    async def short_histories(self, streams: Collection[str]) -> dict[str, Sequence[bytes]]:
        asked = {storable(stream): stream for stream in streams}
        needed = max([self._floor, *(self._pending.get(stream, 0) for stream in streams)])
        rows = await self._fetch_past(needed, "short_histories", streams=list(asked), most=_SHORT_EVENTS)
        histories: dict[str, list[bytes]] = {stream: [] for stream in streams}
        for stream, seq, data in rows:
            if seq > _SHORT_EVENTS:
                del histories[asked[stream]]
            else:
                histories[asked[stream]].append(data)
        for stream, history in histories.items():
            self._checked(stream, 1, b"", history)
        return dict(histories)

    async def _extent(self, stream: str, since_last: str | None, needed: int) -> tuple[int, int]:
        """The seq of the stream's last event, and of the first that is wanted."""
        while True:
            [(checkpoint, last, *first)] = await self._fetch("stream_extent", stream=stream, type=since_last)
            if self._reached(needed, checkpoint or 0):
                return last or 0, (first and first[0]) or 1
            await self._catch_up(needed)

    async def _fetch_past(
        self, needed: int, name: str, checkpoint_column: int = 1, **parameters: object
    ) -> list[Row]:
        """The rows, once the checkpoint has reached `needed`. That comes as a row with no stream."""
        while True:
            rows = await self._fetch(name, **parameters)
            if self._reached(needed, next((row[checkpoint_column] for row in rows if row[0] is None), 0)):
                return [row for row in rows if row[0] is not None]
            await self._catch_up(needed)

    async def _fetch(self, name: str, **parameters: object) -> Sequence[Row]:
        query = statement(name, partition=self._partition, **parameters)
        return await self._projector.projections.database.fetch(query)

    async def _catch_up(self, offset: int) -> None:
        await self._projector.catch_up({self._partition: offset})

    def _reached(self, needed: int, checkpoint: int) -> bool:
        self._trim(checkpoint)
        return checkpoint >= needed

    def _trim(self, checkpoint: int) -> None:
        pending = self._pending
        while pending and (next(iter(pending.values())) <= checkpoint or len(pending) > _PENDING_STREAMS):
            self._floor = max(self._floor, pending.popitem(last=False)[1])

    def _checked(self, stream: str, first: int, previous: bytes | None, page: list[bytes]) -> bytes | None:
        """Follow the chain through the page, from the digest `previous` if known, and return its last."""
        for seq, data in enumerate(page, first):
            link = read_link(data)
            if (link.stream, link.seq) != (stream, seq) or previous not in (None, link.previous):
                raise self._broken(stream, seq)
            previous = digest(data)
        return previous

    def _broken(self, stream: str, seq: int) -> CorruptLogError:
        return CorruptLogError(
            f"The history of {stream} in {self._projector.projections.database.place} breaks its hash chain "
            f"at event {seq}. Run `mulligan audit verify`; if the log is sound, `mulligan rebuild`."
        )
