"""Drives an engine's traffic to far sides, for all of its partitions: the waiting and the I/O."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ...core.attempts import Fail
from ...core.clock import SECOND, Instant
from ...core.errors import UnreachableError
from ...core.events import Event, Standing
from ...core.far_sides import visits as v
from ...core.far_sides.records import orders_to_resume, parked_by
from ...core.far_sides.sharing import Book, Claim
from ...core.far_sides.traffic import Traffic
from ...core.ids import FAR_SIDES
from ...core.run.state import Run
from ...log.messages import message_for
from ...runtime.logger import logger
from ...runtime.probes import probe
from ..waiting import until_reachable
from .background import Background
from .news import News
from .shared import Shared

if TYPE_CHECKING:
    from .admission import Admission
    from .owner import Owner

_LOOK_AT_CLOCK_SECONDS = 1.0
_FIND_SUCCESS_SECONDS = 2.0
_LOOK_FOR_SUCCESS_SECONDS = 0.1
_LAST_CLAIMS_SECONDS = 1.0


class Control:
    def __init__(self, shared: Shared) -> None:
        self.traffic = Traffic(
            lambda visit: visit.driver.is_ready(visit), lambda visit: visit.driver.has_room(visit)
        )
        shared.runner.know_connections(lambda: self.traffic.known.connections)
        self.news = News(shared.far_sides, self.traffic, self._hear)
        self.owners: dict[int, Owner] = {}  # by partition
        self.background = Background()
        self._shared, self._clock = shared, shared.clock
        self._name = f"{int(shared.random() * 2**48):012x}"
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at: Instant = 0
        self._lookups: dict[str, asyncio.Task[None]] = {}  # by far side
        self.background.spawn(self.news.follow_for_ever())

    def join(self, partition: int, owner: "Owner") -> Callable[[], object]:
        """Gives what takes it out again."""
        self.owners[partition] = owner
        self.news.fall_behind()
        if self._shared.serving:
            self.news.want()
        return partial(self.owners.pop, partition)

    async def close(self) -> None:
        """Its places are given back, so that the next engine need not wait until they lapse."""
        if tasks := self.background.close():
            await asyncio.wait(tasks)
        with suppress(TimeoutError, UnreachableError):
            async with asyncio.timeout(_LAST_CLAIMS_SECONDS):
                for claim in self.traffic.lines.last_claims():
                    await self._shared.limits.apply(claim.key, partial(claim.apply, self._name))

    def _hear(self, events: Sequence[Event]) -> None:
        self.traffic.hear(events, self._clock())
        self.nudge()

    def nudge(self) -> None:
        """To be called after anything that the traffic has been told."""
        due_at = self.traffic.due_at
        if due_at is None or (self._alarm is not None and self._alarm_at <= due_at):
            return
        if self._alarm is not None:
            self._alarm.cancel()
        now = self._clock()
        seconds = min(max(0, due_at - now) / SECOND, _LOOK_AT_CLOCK_SECONDS)
        self._alarm, self._alarm_at = self.background.later(seconds, self._ring), min(due_at, now + SECOND)

    def _ring(self) -> None:
        self._alarm = None
        self.advance()

    def advance(self) -> None:
        about_steps: defaultdict[Admission, list[v.Go | v.Again | v.Notify]] = defaultdict(list)
        for request in self.traffic.advance(self._clock()):
            match request:
                case v.Go() if request.visit.in_place:
                    self.background.spawn(self._probe(request.visit))
                case v.Go() | v.Again() | v.Notify():
                    about_steps[request.visit.driver].append(request)
                case v.Reopen():
                    self._reopen(request.standing)
                case v.Report():
                    self._report(request)
                case Book():
                    self.background.spawn(self._book(request))
                case Claim():
                    self.background.spawn(self._claim(request))
        for admission, requests in about_steps.items():
            admission.carry_out(requests)
        self.news.attend()
        self.nudge()

    def _report(self, report: v.Report) -> None:
        """One that is lost is repeated."""
        owners = sorted(self.owners.values(), key=lambda owner: FAR_SIDES not in owner.streams)
        if owners:
            owners[0].tell(report.command)
            self.news.want()

    # The book of limits

    async def _book(self, request: Book) -> None:
        def rule(entry: str | None, now: Instant) -> tuple[str, list[Instant]]:
            entry, turns = request.apply(entry, now)
            ahead = self._clock() - now
            return entry, [turn + ahead for turn in turns]

        book = partial(self._shared.limits.apply, request.key, rule, of_workflow=request.of_workflow)
        self.traffic.lines.booked(request, await until_reachable("book a turn", book), self._clock())
        self.advance()

    async def _claim(self, request: Claim) -> None:
        rule = partial(request.apply, self._name)
        places = await until_reachable("claim a place", self._shared.limits.apply, request.key, rule)
        self.traffic.lines.placed(request, places, self._clock())
        self.advance()

    # Outages

    async def _probe(self, visit: v.Visit) -> None:
        assert visit.caller is not None
        outcome = await probe(
            self._shared.runner, visit.run.plan, self.traffic.known.connection_of(visit.caller)
        )
        if isinstance(outcome, Fail) and not outcome.error.unavailable:
            logger().warning(
                "a probe has failed", connection=visit.caller.connection, error=outcome.error.message
            )
        self.traffic.judge(visit, outcome, self._clock())
        self.traffic.leave(visit, self._clock())
        self.advance()

    def _reopen(self, standing: Standing) -> None:
        """A run in its first pass gets them back at once, as it might otherwise end without them."""
        owner = self.owners.get(self._shared.log.partition_of(standing.caller.workflow))
        found = [
            (stream, run, steps)
            for stream in (owner.streams.values() if owner else ())
            if type(run := stream.state) is Run and run.records and not run.has_ended_before
            if (steps := parked_by(standing, run))
        ]
        expected = [(run.id, step) for _, run, steps in found for step in steps]
        self.traffic.expect(standing.caller, expected, self._clock(), more=owner is not None)
        if owner is not None:
            for stream, run, steps in found:
                for order in orders_to_resume(standing, run.id, steps, run.seq):
                    owner.apply(stream, order, owner.journal.open())
            owner.background.spawn(self._reopen_the_rest(owner, standing))

    async def _reopen_the_rest(self, owner: "Owner", standing: Standing) -> None:
        await owner.journal.flushed()
        records: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for run, step, seq in await until_reachable(
            "find records", self._shared.far_sides.parked_by, standing
        ):
            if self._shared.serving or run in owner.streams:  # a command's process executes only its own runs
                records[run][step] = seq
        expected = [(run, step) for run, steps in records.items() for step in steps]
        self.traffic.expect(standing.caller, expected, self._clock(), more=False)
        self.nudge()
        messages = [
            message_for(order, "holder")
            for run, steps in records.items()
            for order in orders_to_resume(standing, run, list(steps), max(steps.values()))
        ]
        if messages:
            await until_reachable("resume records", self._shared.log.send, messages)

    # Rate limits

    async def excused_if_busy(self, visit: v.Visit, fail: Fail) -> Fail:
        """The success that excuses it may be another engine's, or still be on its way."""
        assert visit.caller is not None
        far_side, traffic = visit.caller.far_side, self.traffic
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIND_SUCCESS_SECONDS):
                while True:
                    may_yet_succeed = traffic.lines.at_work[far_side] or self._has_company()
                    if far_side not in self._lookups:
                        self._lookups[far_side] = self.background.spawn(self._look_up_success(far_side))
                    await asyncio.wait([self._lookups[far_side]])
                    if not may_yet_succeed or traffic.excused_if_busy(visit, fail, self._clock()).excuse:
                        break
                    await asyncio.sleep(_LOOK_FOR_SUCCESS_SECONDS)
        return traffic.excused_if_busy(visit, fail, self._clock())

    def _has_company(self) -> bool:
        return len(self.owners) < self._shared.log.partitions or self._shared.has_company()

    async def _look_up_success(self, far_side: str) -> None:
        try:
            with suppress(UnreachableError):
                if (at := await self._shared.far_sides.succeeded_at(far_side)) is not None:
                    known = self.traffic.lines.succeeded_at
                    known[far_side] = max(at, known.get(far_side, 0))
        finally:
            del self._lookups[far_side]
