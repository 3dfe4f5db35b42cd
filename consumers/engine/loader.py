"""Brings streams into memory: those that commands are about, and those that nobody attends to."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from functools import partial

from ...core import machine
from ...core.commands import (
    CancelRun,
    Command,
    DiscardRecords,
    Resume,
    ResumeRun,
    RetryRun,
    StartRun,
)
from ...core.decision import Recover, Signal
from ...core.errors import CorruptLogError, UnreachableError
from ...core.ids import is_run, workflow_stream
from ...core.run.relatives import Relatives
from ...core.run.state import Run
from ..histories import Folded
from .families import Families
from .held import Held
from .owner import Owner
from .patience import logger, patiently

_STREAMS_PER_LOAD = 500
_LOOK_FOR_ORPHANS_SECONDS = 1.0
_RELOAD_HARMED_EVERY = 10
_SPARE_PLANS = 200


class Loader:
    def __init__(self, owner: Owner, partition: int) -> None:
        self.unreadable: dict[str, str] = {}  # why, by stream
        self._owner = owner
        self._partition = partition
        self._archive = owner.archive
        self._lock = asyncio.Lock()
        self._ahead: dict[str, Folded | None] = {}  # None while it is being folded
        self._plans_kept = _SPARE_PLANS
        self._families = Families(owner)  # of the batch in hand

    @asynccontextmanager
    async def batch(self) -> AsyncIterator[list[Held]]:
        """One at a time, so that what was found absent stays absent. What is in the list stays in memory."""
        async with self._lock:
            self._trim_plans()
            pinned: list[Held] = []
            try:
                yield pinned
            finally:
                for held in pinned:
                    held.pins -= 1
                    if not held.gone:
                        self._owner.journal.open().note(held)

    async def load_for(self, commands: Sequence[Command], known: set[str], pinned: list[Held]) -> None:
        """All that deciding on them takes. `known` has those of their traces that exist."""
        owner = self._owner
        for revision in dict.fromkeys(map(machine.revision_named, commands)):
            if revision is not None:
                try:
                    await owner.histories.plan(revision)
                except CorruptLogError as error:
                    logger.error("a revision cannot be read", revision=revision, error=str(error))
        await self._hold_workflows([command.workflow for command in commands], pinned)
        # The stream of a repeat is loaded too: embedded, it has been claimed, and may be owing.
        wanted = (
            c for c in commands if not isinstance(c, StartRun) or not known.isdisjoint(machine.traces(c))
        )
        await self._hold({command.stream: command.workflow for command in wanted}, pinned)
        for command in commands:
            if isinstance(command, ResumeRun) and command.from_node is not None:
                await self._keep_bundles(command.run, command.from_node)
        self._families = Families(owner)
        related = (_related(owner.streams.get(command.stream), command) for command in commands)
        hold = partial(self._hold_run, pinned)
        await self._families.load(list(dict.fromkeys(filter(None, related))), hold)
        held = ((owner.streams.get(command.stream), command) for command in commands)
        calls = [command for each, command in held if each and machine.needs_twins(command, each.state)]
        await self._families.load_twins(calls, hold)

    def relatives(self, held: Held, command: Command) -> Relatives | None:
        if machine.needs_twins(command, held.state):
            return self._families.twins_of(command)
        run = _related(held, command)
        return self._families.of(run) if run else None

    @asynccontextmanager
    async def folded_ahead(self, commands: Sequence[Command]) -> AsyncIterator[None]:
        await patiently("load long histories", self._fold_ahead, commands)
        yield
        self._ahead.clear()

    async def _fold_ahead(self, commands: Sequence[Command]) -> None:
        """A huge run takes seconds to fold, so that is done before the lock, while offers go on."""
        orders = [
            each for each in commands if isinstance(each, Resume | RetryRun | DiscardRecords | CancelRun)
        ]
        absent = list(dict.fromkeys(order.run for order in orders if order.run not in self._owner.streams))
        for first in range(0, len(absent), _STREAMS_PER_LOAD):
            chunk = absent[first : first + _STREAMS_PER_LOAD]
            try:
                short = await self._archive.short_histories(chunk)
                for run in chunk:
                    if run not in short and run not in self._owner.streams:
                        self._ahead[run] = None
                        folded = await self._owner.histories.fold(run)
                        # It may have been loaded meanwhile, and have moved on.
                        if run in self._ahead:
                            self._ahead[run] = folded
            except UnreachableError:
                raise
            except Exception:
                return  # loading meets the same error, and knows what to do with it

    async def _hold_workflows(self, workflows: Collection[str], pinned: list[Held]) -> None:
        """A serving engine holds the workflow of every run that it has, unless another process does."""
        if not self._owner.parts.serving:
            return
        streams = {workflow_stream(name): name for name in workflows}
        for stream in [stream for stream in streams if not self._is_held(stream)]:
            if not await self._archive.adopt(stream):
                del streams[stream]
        await self._hold(streams, pinned)

    async def _hold_run(self, pinned: list[Held], run: str) -> bool:
        if (held := self._owner.streams.get(run)) and held.released:
            await self._owner.journal.flushed()
        if not self._is_held(run) and not await self._archive.adopt(run):
            return False
        await self._hold({run: ""}, pinned)
        return True

    def _is_held(self, stream: str) -> bool:
        held = self._owner.streams.get(stream)
        return held is not None and not held.gone

    async def _hold(self, workflows: dict[str, str], pinned: list[Held]) -> None:
        """Have these streams in memory, each under the name of its workflow where that is known."""
        owner, missing = self._owner, []
        for stream in workflows:
            if self._is_held(stream):
                _pin(owner.streams[stream], pinned)
            else:
                missing.append(stream)
        if any(stream in owner.streams for stream in missing):
            await owner.journal.flushed()
        for first in range(0, len(missing), _STREAMS_PER_LOAD):
            chunk = missing[first : first + _STREAMS_PER_LOAD]
            histories = await self._archive.short_histories(chunk)
            loaded = []
            for stream in chunk:
                if held := await self._load(stream, workflows[stream], histories.get(stream)):
                    loaded.append(held)
            await self._hold_workflows([held.workflow for held in loaded if is_run(held.stream)], pinned)
            families = Families(owner)
            await families.load([run for held in loaded if (run := _related(held, Recover()))])
            for held in loaded:
                if not self._is_held(held.stream):
                    owner.streams[held.stream] = held
                    self._ahead.pop(held.stream, None)
                    _pin(held, pinned)
                    if (run := _related(held, Recover())) or machine.owing(held.state):
                        owner.recover(held, families.of(run) if run else None)

    async def _load(self, stream: str, workflow: str, whole: Sequence[bytes] | None) -> Held | None:
        try:
            folded = self._ahead.pop(stream, None) or await self._owner.histories.fold(stream, whole=whole)
        except UnreachableError:
            raise
        except Exception as error:
            logger.error("a history cannot be folded", stream=stream, error=repr(error))
            self.unreadable[stream] = str(error)
            return None
        self.unreadable.pop(stream, None)
        self._owner.harmed.discard(stream)
        if folded.workflow and self._owner.parts.log.partition_of(folded.workflow) != self._partition:
            self.unreadable[stream] = f"it belongs to workflow '{folded.workflow}'"
            return None
        return Held(stream, folded.workflow or workflow, folded.state, folded.digest)

    async def _keep_bundles(self, stream: str, node: str) -> None:
        """To run a node inside a loop again, the run is folded anew with all its frames."""
        owner = self._owner
        while (held := owner.streams.get(stream)) and isinstance(run := held.state, Run):
            inside = node in run.plan.nodes and run.plan.nodes[node].loops
            if run.keeps_bundles or not inside:
                return
            seq = run.seq
            await owner.journal.flushed()
            whole = (await owner.histories.fold(stream, keeps_bundles=True)).state
            if not run.finished:
                return
            if run.seq == seq and not held.gone:
                held.state = whole

    async def adopt(self, stream: str) -> bool:
        """Take over a run whose process has died."""
        async with self.batch() as pinned:
            if not self._is_held(stream) and not await self._archive.adopt(stream):
                return False
            await self._take_over([stream], pinned)
            return True

    async def _take_over(self, streams: Sequence[str], pinned: list[Held]) -> None:
        await patiently("recover runs", self._hold, dict.fromkeys(streams, ""), pinned)

    async def adopt_orphans(self) -> None:
        """Workflows go first. Runs follow some at a time, so that commands get their turn in between."""
        orphans = sorted(await patiently("find unfinished runs", self._archive.orphans), key=is_run)
        for first in range(0, len(orphans), _STREAMS_PER_LOAD):
            async with self.batch() as pinned:
                await self._take_over(orphans[first : first + _STREAMS_PER_LOAD], pinned)
            await self._owner.journal.flushed()

    async def tend_for_ever(self) -> None:
        await self.adopt_orphans()
        await self._owner.parts.descendants.recovered(self._partition)
        self._owner.dispatcher.release()
        while True:
            for _ in range(_RELOAD_HARMED_EVERY):
                await asyncio.sleep(_LOOK_FOR_ORPHANS_SECONDS)
                await self.adopt_orphans()
            self._owner.survivors.forget()
            if harmed := sorted(self._owner.harmed):
                self._owner.harmed.clear()
                async with self.batch() as pinned:
                    await self._take_over(harmed, pinned)

    def _trim_plans(self) -> None:
        plans = self._owner.histories.plans
        if len(plans) > self._plans_kept:
            wanted = {machine.revision_of(held.state) for held in self._owner.streams.values()}
            for revision in plans.keys() - wanted:
                del plans[revision]
            self._plans_kept = len(plans) + _SPARE_PLANS


def _related(held: Held | None, request: Command | Signal) -> Run | None:
    """The stream's run, if deciding on the request takes its relatives."""
    run = held.state if held else None
    return run if isinstance(run, Run) and machine.needs_relatives(run, request) else None


def _pin(held: Held, pinned: list[Held]) -> None:
    held.pins += 1
    held.released = False
    pinned.append(held)
