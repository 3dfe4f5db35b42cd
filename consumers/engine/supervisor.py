"""Keeps one owner alive for each partition that this process has been given."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Container, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, field

from ...core.clock import Instant
from ...core.commands import Command
from ...core.errors import MulliganError, RefusedError
from ...core.events import Event
from ...log.clock import wall_clock
from ...log.interface import Archive, Batch, Lease, Log, Payloads
from ...nodes.runner import Runner
from ..kin import KinIndex
from .intake import Intake
from .loader import Loader
from .owner import Owner
from .parts import Parts
from .patience import logger
from .survivors import Survivors

HANDOVER_SECONDS = 20.0
"""How long the attempts of a partition may take to finish when it moves to another engine."""

_RETAKE_SECONDS = 1.0
_TASKS_END_SECONDS = 5.0
_OWN_LETTERS_SECONDS = 1.0
_LOOK_SECONDS = 0.01


@dataclass(slots=True)
class _Tenure:
    task: asyncio.Task[None] | None = None
    owner: Owner | None = None
    intake: Intake | None = None
    loader: Loader | None = None
    takers: list[asyncio.Task[None]] = field(default_factory=list)
    recovered: asyncio.Event = field(default_factory=asyncio.Event)
    leaving: bool = False


class Engine:
    def __init__(
        self,
        log: Log,
        runner: Runner,
        payloads: Payloads,
        archive_for: Callable[[Lease], Archive],
        serving: bool,
        on_commit: Callable[[Batch, Sequence[Event]], None] | None = None,
        handover: Callable[[int], AbstractAsyncContextManager[None]] | None = None,
        *,
        kin: KinIndex,
        projected: Callable[[int], Awaitable[int]],
        clock: Callable[[], Instant] = wall_clock,
        random: Callable[[], float] = random.random,
        webhook_secrets: Container[str] | None = None,
    ) -> None:
        """`handover` is held while a partition is ours, so that its next owner lets our attempts finish."""
        self._parts = Parts(
            log, runner, payloads, kin, projected, serving, on_commit, clock, random, webhook_secrets
        )
        self._archive_for = archive_for
        self._handover = handover or (lambda partition: nullcontext())
        self._tenures: dict[int, _Tenure] = {}
        self._leavers: dict[int, asyncio.Task[None]] = {}
        self._survivors: defaultdict[int, Survivors] = defaultdict(Survivors)
        self._assigned = asyncio.Event()
        self._draining = False
        self._failure: asyncio.Future[None] | None = None

    @property
    def ready(self) -> bool:
        recovered = all(tenure.recovered.is_set() for tenure in self._tenures.values())
        return self._assigned.is_set() and recovered and not self._draining

    @property
    def partitions(self) -> frozenset[int]:
        return frozenset(self._tenures)

    async def run(self) -> None:
        """Until cancelled, or until an error that trying again would not mend."""
        self._failure = asyncio.get_running_loop().create_future()
        member = asyncio.create_task(self._take_part())
        try:
            done, _ = await asyncio.wait([member, self._failure], return_when=asyncio.FIRST_COMPLETED)
            for outcome in done:
                outcome.result()
        finally:
            tasks = [*self._leavers.values(), *(t.task for t in self._tenures.values() if t.task)]
            await _end(tasks)
            await _end([member])

    async def _take_part(self) -> None:
        if self._parts.serving:
            await self._parts.log.share("engines", self._assign)
        else:
            await self._assign(frozenset({0}))
            await asyncio.Future()

    async def _assign(self, partitions: frozenset[int]) -> None:
        if self._draining:
            return
        for partition in sorted(self._tenures.keys() - partitions):
            self._leavers[partition] = asyncio.create_task(self._leave(self._tenures.pop(partition)))
        for partition in sorted(partitions - self._tenures.keys()):
            tenure = self._tenures[partition] = _Tenure()
            tenure.task = asyncio.create_task(self._keep(partition, tenure))
        if self._parts.serving:
            logger.info("partitions assigned", partitions=sorted(partitions))
        self._assigned.set()

    async def _leave(self, tenure: _Tenure) -> None:
        try:
            await self._drain(tenure, HANDOVER_SECONDS)
        finally:
            await _end([tenure.task] if tenure.task else [])

    async def _keep(self, partition: int, tenure: _Tenure) -> None:
        if leaver := self._leavers.get(partition):
            await asyncio.wait([leaver])
        self._parts.descendants.recovering.add(partition)
        try:
            await self._own_again_and_again(partition, tenure)
        finally:
            self._parts.descendants.recovering.discard(partition)
            self._survivors[partition].stop()

    async def _own_again_and_again(self, partition: int, tenure: _Tenure) -> None:
        while not tenure.leaving:
            try:
                async with self._handover(partition):
                    await self._own(partition, tenure)
            except Exception as error:
                if isinstance(error, RefusedError) or not self._parts.serving:
                    if self._failure is not None and not self._failure.done():
                        self._failure.set_exception(error)
                    return
                trace = None if isinstance(error, MulliganError) else error
                logger.warning("partition lost", partition=partition, error=str(error), exc_info=trace)
            # Time for the group to tell us, if the partition has become another's.
            await asyncio.sleep(_RETAKE_SECONDS * (1 + self._parts.random()))

    async def _own(self, partition: int, tenure: _Tenure) -> None:
        """Recover, then work until a commit's outcome is unknown. Only the survivors outlast it."""
        lease = await self._parts.log.lease(partition, serving=self._parts.serving)
        owner = None
        try:
            archive = self._archive_for(lease)
            position = await archive.recover()
            if tenure.leaving:
                return
            owner = Owner(self._parts, lease, archive, self._survivors[partition])
            loader = Loader(owner, lease.partition)
            intake = Intake(owner, lease, loader)
            owner.chores.spawn(owner.commit_for_ever())
            owner.chores.spawn(owner.household.tell_other_engines_for_ever(self._parts.log))
            work = [loader.tend_for_ever(), intake.receive_for_ever(position)]
            work += intake.take_commands_for_ever(), intake.take_offers_for_ever()
            tenure.owner, tenure.intake, tenure.loader = owner, intake, loader
            tenure.takers = list(map(owner.chores.spawn, work))
            tenure.recovered.set()
            await owner.chores.crashed
        finally:
            tenure.owner = tenure.intake = tenure.loader = None
            tenure.recovered.clear()
            if owner is not None and (tasks := owner.close()):
                await asyncio.wait(tasks, timeout=_TASKS_END_SECONDS)
            await lease.close()

    async def offer(self, command: Command) -> bool:
        """Decide and commit a command for a workflow that is held here. If False, send it through the log."""
        tenure = self._tenures.get(self._parts.log.partition_of(command.workflow))
        return tenure is not None and tenure.intake is not None and await tenure.intake.offer(command)

    def holds(self, run: str) -> bool:
        """Whether the run is in memory here, so that `on_commit` will hear of its end."""
        return any(tenure.owner and run in tenure.owner.streams for tenure in self._tenures.values())

    async def adopt(self, run: str) -> bool:
        """Embedded: continue a run, unless a live process has it."""
        await self._assigned.wait()
        tenure = self._tenures[0]
        await tenure.recovered.wait()
        return tenure.loader is not None and await tenure.loader.adopt(run)

    async def drain(self, seconds: float) -> None:
        """Start nothing new, and let what is in flight finish and commit. Then `run` can be cancelled."""
        self._draining = True
        drains = (self._drain(tenure, seconds) for tenure in self._tenures.values())
        await asyncio.gather(*drains, *(asyncio.wait([t], timeout=seconds) for t in self._leavers.values()))

    async def _drain(self, tenure: _Tenure, seconds: float) -> None:
        tenure.leaving = True
        owner = tenure.owner
        if owner is None:
            return

        async def until(settled: Callable[[], bool], limit_seconds: float) -> None:
            with suppress(TimeoutError):
                async with asyncio.timeout(limit_seconds):
                    while tenure.owner is owner and not settled():
                        await asyncio.sleep(_LOOK_SECONDS)

        def durable() -> bool:
            return owner.journal.idle and not owner.outbox.sending

        owner.dispatcher.stop_starting(owner.streams.values())
        await until(lambda: not owner.posted, min(seconds, _OWN_LETTERS_SECONDS))
        for task in tenure.takers:
            task.cancel()
        await until(lambda: not owner.dispatcher.in_flight and durable(), seconds)
        await until(durable, _TASKS_END_SECONDS)


async def _end(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)
