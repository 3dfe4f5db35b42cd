"""Brings streams into memory: those that commands are about, and those that nobody attends to."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager

from ...core import machine
from ...core.commands import (
    CallChild,
    CancelRun,
    Command,
    DiscardRecords,
    Resume,
    ResumeRun,
    RetryRun,
    StartRun,
)
from ...core.decision import Notice, Recover, Relatives
from ...core.errors import CorruptLogError, UnreachableError
from ...core.ids import NO_WORKFLOW, is_run, workflow_stream
from ...core.run.state import Run
from ...log.histories import Folded
from ...projections.paging import chunks
from ...runtime.logger import logger
from ..waiting import until_reachable
from .owner import Owner
from .relatives import RelativesLoader
from .streams import Stream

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
        # Both of the batch in hand.
        self._pinned: list[Stream] = []
        self._relatives = RelativesLoader(owner)

    @asynccontextmanager
    async def batch(self) -> AsyncIterator[None]:
        """One at a time, so that what was found absent stays absent. What it loads stays in memory."""
        async with self._lock:
            self._trim_plans()
            self._pinned = []
            try:
                yield
            finally:
                for stream in self._pinned:
                    stream.pins -= 1
                    if not stream.gone:
                        self._owner.journal.open().note(stream)

    async def load_for(self, commands: Sequence[Command], known: set[str]) -> None:
        """All that deciding on them takes. `known` has those of their traces that exist."""
        owner = self._owner
        for revision in dict.fromkeys(map(machine.revision_named, commands)):
            if revision is not None:
                try:
                    await owner.histories.plan(revision)
                except CorruptLogError as error:
                    logger().error("a revision cannot be read", revision=revision, error=str(error))
        await self._pin_workflows([command.workflow for command in commands])
        # The stream of a repeat is loaded too: embedded, it has been claimed, and may be owing.
        wanted = (
            c for c in commands if not isinstance(c, StartRun) or not known.isdisjoint(machine.traces(c))
        )
        await self._pin_streams({command.stream: command.workflow for command in wanted})
        for command in commands:
            if isinstance(command, ResumeRun) and command.from_node is not None:
                await self._keep_bundles(command.run, command.from_node)
        # A child that its parent resumes moves to its deployed revision, which no order names.
        resuming = (c for c in commands if isinstance(c, CallChild) and _related(owner.streams.get(c.run), c))
        await self._adopt_workflows([call.workflow for call in resuming])
        self._relatives = RelativesLoader(owner)
        related = (_related(owner.streams.get(command.stream), command) for command in commands)
        await self._relatives.load(list(dict.fromkeys(filter(None, related))), self._claim_run)
        targets = ((owner.streams.get(command.stream), command) for command in commands)
        calls = [command for each, command in targets if each and machine.needs_twins(command, each.state)]
        await self._relatives.load_twins(calls, self._claim_run)

    def relatives(self, stream: Stream, command: Command) -> Relatives | None:
        if machine.needs_twins(command, stream.state):
            return self._relatives.twins_of(command)
        run = _related(stream, command)
        return self._relatives.of(run) if run else None

    @asynccontextmanager
    async def folded_ahead(self, commands: Sequence[Command]) -> AsyncIterator[None]:
        await until_reachable("load long histories", self._fold_ahead, commands)
        yield
        self._ahead.clear()

    async def _fold_ahead(self, commands: Sequence[Command]) -> None:
        """A huge run takes seconds to fold, so that is done before the lock, while offers go on."""
        orders = [
            each for each in commands if isinstance(each, Resume | RetryRun | DiscardRecords | CancelRun)
        ]
        absent = list(dict.fromkeys(order.run for order in orders if order.run not in self._owner.streams))
        for chunk in chunks(absent, _STREAMS_PER_LOAD):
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

    async def _pin_workflows(self, workflows: Collection[str]) -> None:
        """A serving engine holds the workflow of every run that it has, unless another process does."""
        if self._owner.shared.serving:
            await self._adopt_workflows(workflows)

    async def _adopt_workflows(self, workflows: Collection[str]) -> None:
        streams = {workflow_stream(name): name for name in workflows if name != NO_WORKFLOW}
        for stream_id in [stream_id for stream_id in streams if not self._is_loaded(stream_id)]:
            if not await self._archive.adopt(stream_id):
                del streams[stream_id]
        await self._pin_streams(streams)

    async def _claim_run(self, run: str) -> bool:
        if (stream := self._owner.streams.get(run)) and stream.released:
            await self._owner.journal.flushed()
        if not self._is_loaded(run) and not await self._archive.adopt(run):
            return False
        await self._pin_streams({run: ""})
        return True

    def _is_loaded(self, stream_id: str) -> bool:
        stream = self._owner.streams.get(stream_id)
        return stream is not None and not stream.gone

    async def _pin_streams(self, workflows: dict[str, str]) -> None:
        """Have these streams in memory, each under the name of its workflow where that is known."""
        owner, missing = self._owner, []
        for stream_id in workflows:
            if self._is_loaded(stream_id):
                self._pin(owner.streams[stream_id])
            else:
                missing.append(stream_id)
        if any(stream_id in owner.streams for stream_id in missing):
            await owner.journal.flushed()
        for chunk in chunks(missing, _STREAMS_PER_LOAD):
            histories = await self._archive.short_histories(chunk)
            loaded = []
            for stream_id in chunk:
                if stream := await self._load(stream_id, workflows[stream_id], histories.get(stream_id)):
                    loaded.append(stream)
            await self._pin_workflows([stream.workflow for stream in loaded if is_run(stream.id)])
            relatives = RelativesLoader(owner)
            await relatives.load([run for stream in loaded if (run := _related(stream, Recover()))])
            for stream in loaded:
                if not self._is_loaded(stream.id):
                    owner.streams[stream.id] = stream
                    self._ahead.pop(stream.id, None)
                    self._pin(stream)
                    if (run := _related(stream, Recover())) or machine.owing(stream.state):
                        owner.recover(stream, relatives.of(run) if run else None)

    def _pin(self, stream: Stream) -> None:
        stream.pins += 1
        stream.released = False
        self._pinned.append(stream)

    async def _load(self, stream_id: str, workflow: str, whole: Sequence[bytes] | None) -> Stream | None:
        ahead = self._ahead.pop(stream_id, None)
        try:
            folded = ahead or await self._owner.histories.fold(stream_id, whole=whole)
        except UnreachableError:
            raise
        except Exception as error:
            logger().error("a history cannot be folded", stream=stream_id, error=repr(error))
            self.unreadable[stream_id] = str(error)
            return None
        self.unreadable.pop(stream_id, None)
        self._owner.harmed.discard(stream_id)
        if folded.workflow and self._owner.shared.log.partition_of(folded.workflow) != self._partition:
            self.unreadable[stream_id] = f"it belongs to workflow '{folded.workflow}'"
            return None
        return Stream(stream_id, folded.workflow or workflow, folded.state, folded.digest)

    async def _keep_bundles(self, stream_id: str, node: str) -> None:
        """To run a node inside a loop again, the run is folded anew with all its frames."""
        owner = self._owner
        while (stream := owner.streams.get(stream_id)) and isinstance(run := stream.state, Run):
            inside = node in run.plan.nodes and run.plan.nodes[node].loops
            if run.keeps_bundles or not inside:
                return
            seq = run.seq
            await owner.journal.flushed()
            whole = (await owner.histories.fold(stream_id, keeps_bundles=True)).state
            if not run.finished:
                return
            if run.seq == seq and not stream.gone:
                stream.state = whole

    async def adopt(self, stream_id: str) -> bool:
        """Take over a run whose process has died."""
        async with self.batch():
            if not self._is_loaded(stream_id) and not await self._archive.adopt(stream_id):
                return False
            await self._take_over([stream_id])
            return True

    async def _take_over(self, streams: Sequence[str]) -> None:
        await until_reachable("recover runs", self._pin_streams, dict.fromkeys(streams, ""))

    async def adopt_orphans(self) -> None:
        """Workflows go first. Runs follow some at a time, so that commands get their turn in between."""
        orphans = sorted(await until_reachable("find unfinished runs", self._archive.orphans), key=is_run)
        for chunk in chunks(orphans, _STREAMS_PER_LOAD):
            async with self.batch():
                await self._take_over(chunk)
            await self._owner.journal.flushed()

    async def tend_for_ever(self) -> None:
        await self.adopt_orphans()
        await self._owner.shared.descendants.recovered(self._partition)
        self._owner.backlog.release()
        while True:
            for _ in range(_RELOAD_HARMED_EVERY):
                await asyncio.sleep(_LOOK_FOR_ORPHANS_SECONDS)
                await self.adopt_orphans()
            self._owner.detached.forget()
            if harmed := sorted(self._owner.harmed):
                self._owner.harmed.clear()
                async with self.batch():
                    await self._take_over(harmed)

    def _trim_plans(self) -> None:
        plans = self._owner.histories.plans
        if len(plans) > self._plans_kept:
            wanted = {machine.revision_of(stream.state) for stream in self._owner.streams.values()}
            for revision in plans.keys() - wanted:
                del plans[revision]
            self._plans_kept = len(plans) + _SPARE_PLANS


def _related(stream: Stream | None, request: Command | Notice) -> Run | None:
    """The stream's run, if deciding on the request takes its relatives."""
    run = stream.state if stream else None
    return run if isinstance(run, Run) and machine.needs_relatives(run, request) else None
