"""Audits, replays and analytics, through the API."""

from collections.abc import AsyncGenerator
from typing import BinaryIO, Literal, cast

from ...core.clock import Instant, rfc3339
from ...projections.runs import ALL_RUNS, RunFilter
from ..audit_shapes import Checkpoint, Rebuilt, Statistics, Verification
from ..pages import TRIALS_AT_ONCE, every
from ..replay_shapes import RunThen, Trial
from ..shapes import Page
from .connection import Operations
from .wire import Definition, conditions, segment, source_of


class Audits(Operations):
    async def verify(self, against: str | None = None) -> Verification:
        """Check every chain, stored value and projection. `against` is any text that holds checkpoints."""
        return cast(Verification, await self._connection.post("audit/verify", against=against))

    async def checkpoint(self) -> Checkpoint:
        return cast(Checkpoint, await self._connection.post("audit/checkpoint"))

    async def report(self, run: str) -> str:
        pieces: list[bytes] = []
        await self._connection.download(f"runs/{segment(run)}/report", "text/html", pieces.append)
        return b"".join(pieces).decode()

    async def rebuild(self) -> Rebuilt:
        return cast(Rebuilt, await self._connection.post("rebuild"))


class Replays(Operations):
    async def at(self, run: str, seq: int | None = None) -> RunThen:
        """The run just after its event `seq`, by default the last."""
        return cast(RunThen, await self._connection.get(f"runs/{segment(run)}/replay", at=seq))

    async def trial(self, run: str, definition: Definition, *, assume_same_answers: bool = False) -> Trial:
        """What would have differed, had the run used this definition and got the answers that it got."""
        trial: Trial = await self._connection.post(
            f"runs/{segment(run)}/replay",
            definition=await source_of(definition),
            assumeSameAnswers=assume_same_answers,
        )
        return trial

    async def trials(
        self,
        definition: Definition,
        only: RunFilter = ALL_RUNS,
        *,
        limit: int | None = None,
        assume_same_answers: bool = False,
    ) -> AsyncGenerator[Trial, None]:
        """A trial of each of the workflow's runs that match and have ended, newest first."""
        source = await source_of(definition)

        async def fetch(limit: int, cursor: str | None) -> Page[Trial]:
            if only.ids == ():  # a server reads an empty list as no filter
                return {"items": [], "cursor": None}
            runs = conditions(only) | {"limit": min(limit, TRIALS_AT_ONCE), "cursor": cursor}
            page: Page[Trial] = await self._connection.post(
                "replay", definition=source, assumeSameAnswers=assume_same_answers, runs=runs
            )
            return page

        async for trial in every(fetch, limit=limit):
            yield trial


class Analytics(Operations):
    async def stats(
        self,
        workflow: str | None = None,
        *,
        since: Instant | None = None,
        until: Instant | None = None,
        causes: int = 10,
    ) -> Statistics:
        first, last = (None if each is None else rfc3339(each) for each in (since, until))
        found = await self._connection.get("stats", workflow=workflow, since=first, until=last, causes=causes)
        return cast(Statistics, found)

    async def download(
        self, file: BinaryIO, format: Literal["parquet", "jsonl"] = "parquet", after: str | None = None
    ) -> str:
        """Write the events since the position `after` to a file, and return the position to go on from."""
        headers = await self._connection.download(
            "export", "application/", file.write, format=format, after=after
        )
        return headers["mulligan-position"]
