"""Takes commands and streams in. What a decision will need is loaded first, so deciding never waits."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from ...core import machine
from ...core.commands import (
    CancelRun,
    Command,
    DiscardRecords,
    HoldDescendants,
    Resume,
    ResumeRun,
    RetryRun,
    StartRun,
)
from ...core.decision import Recover, Signal
from ...core.errors import CorruptLogError, RefusedError, UnreachableError
from ...core.events import CommandRejected, Event
from ...core.ids import derived_id, is_run, receipt_stream, workflow_stream
from ...core.run.state import Run
from ...core.workflow import Workflow
from ...log.interface import Delivery, Lease
from ...schemas.codec import decode_command
from ..histories import Folded
from .families import Families
from .held import Held
from .inbox import Arrival, Inbox
from .journal import Pending
from .owner import Owner
from .patience import LOOK_FOR_ROOM_SECONDS, logger, patiently

_STREAMS_PER_LOAD = 500
_COMMANDS_PER_TURN = 50
_COMMANDS_PER_COMMIT = 200
_MAX_OFFERS = 5000
_OFFER_SECONDS = 2.0
_LOOK_FOR_ORPHANS_SECONDS = 1.0
_RELOAD_HARMED_EVERY = 10
_SPARE_PLANS = 200


class Intake:
    def __init__(self, owner: Owner, lease: Lease) -> None:
        self._owner = owner
        self._lease = lease
        self._archive = owner.archive
        # One batch at a time, so that what was found absent stays absent until it is decided on.
        self._lock = asyncio.Lock()
        self._inbox = Inbox(owner.parts.descendants.unheard)
        self._received = asyncio.Event()
        self._offers: list[Arrival] = []
        self._offered = asyncio.Event()
        self._ahead: dict[str, Folded | None] = {}  # None while it is being folded
        self._unreadable: dict[str, str] = {}
        self._plans_kept = _SPARE_PLANS
        self._families = Families(owner)  # of the batch in hand

    # Commands

    async def receive_for_ever(self, position: int) -> None:
        """Read ahead, so that what is urgent need not wait for what was sent before it."""
        while True:
            for delivery in await patiently("receive commands", self._lease.receive, position):
                self._receive(delivery)
            self._received.set()
            await asyncio.sleep(0)
            while self._inbox.full:
                await asyncio.sleep(LOOK_FOR_ROOM_SECONDS)

    def _receive(self, delivery: Delivery) -> None:
        position, data = delivery
        try:
            command = decode_command(data)
        except CorruptLogError as error:
            name = derived_id("unreadable", self._lease.partition, position, data[:200])
            self._inbox.add(Arrival(error, position, data, name=name))
            return
        if isinstance(command, HoldDescendants):
            self._owner.parts.descendants.hear(command.source, command.runs)
            self._owner.journal.open().commit.consumed.append(position)
        else:
            self._inbox.add(Arrival(command, position, data))

    async def take_commands_for_ever(self) -> None:
        owner, inbox = self._owner, self._inbox
        try:
            while True:
                await self._received.wait()
                if arrivals := inbox.take(_COMMANDS_PER_COMMIT, owner.dispatcher.crowded):
                    await patiently("load long histories", self._fold_ahead, arrivals)
                    await self._take(arrivals)
                    self._ahead.clear()
                if not inbox:
                    self._received.clear()
                else:
                    # A backlog in the log has nobody waiting on the line, so it yields to those who are.
                    await (owner.journal.flushed() if arrivals else asyncio.sleep(LOOK_FOR_ROOM_SECONDS))
        finally:
            inbox.close()

    async def _fold_ahead(self, arrivals: Sequence[Arrival]) -> None:
        """A huge run takes seconds to fold, so that is done before the lock, while offers go on."""
        orders = [
            a.command
            for a in arrivals
            if isinstance(a.command, Resume | RetryRun | DiscardRecords | CancelRun)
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
                        if (
                            run in self._ahead
                        ):  # otherwise it has been loaded meanwhile, and may have moved on
                            self._ahead[run] = folded
            except UnreachableError:
                raise
            except Exception:
                return  # loading meets the same error, and knows what to do with it

    async def offer(self, command: Command) -> bool:
        """Take a command that has not been through the log. After a False it may or may not take effect."""
        held = self._owner.streams.get(command.stream)
        workflow = held.state if held is not None else None
        if not isinstance(workflow, Workflow) or workflow.plan is None or len(self._offers) >= _MAX_OFFERS:
            return False
        if workflow.plan.sequential or not self._owner.parts.serving or self._owner.dispatcher.stopping:
            # An offer could overtake the commands that are in the log.
            return False
        if self._owner.dispatcher.crowded(command.workflow):
            return False
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[bool] = loop.create_future()
        self._offers.append(Arrival(command, answer=answer))
        self._offered.set()
        deadline = loop.call_later(_OFFER_SECONDS, _answer, answer, False)
        try:
            return await answer
        finally:
            deadline.cancel()

    async def take_offers_for_ever(self) -> None:
        while True:
            await self._offered.wait()
            self._offered.clear()
            offers, self._offers = self._offers, []
            await self._take([offer for offer in offers if offer.answer and not offer.answer.done()])

    async def _take(self, arrivals: Sequence[Arrival]) -> None:
        owner = self._owner
        async with self._lock:
            self._trim_plans()
            pinned: list[Held] = []
            try:
                known = await patiently("look up runs", self._fetch, arrivals, pinned)
                for count, arrival in enumerate(arrivals, 1):
                    while owner.journal.congested:
                        await asyncio.sleep(LOOK_FOR_ROOM_SECONDS)
                    self._deal_with(arrival, known)
                    if not count % _COMMANDS_PER_TURN:
                        await asyncio.sleep(0)
            finally:
                self._unpin(pinned)

    def _unpin(self, pinned: Iterable[Held]) -> None:
        for held in pinned:
            held.pins -= 1
            if not held.gone:
                self._owner.journal.open().note(held)

    async def _fetch(self, arrivals: Sequence[Arrival], pinned: list[Held]) -> set[str]:
        """Load what the commands need, and return those of their traces that exist."""
        owner = self._owner
        traces = {trace for arrival in arrivals for trace in _traces(arrival)}
        known = {
            t
            for t in traces
            if t in owner.journal.receipts or (t in owner.streams and owner.streams[t].digest)
        }
        if unknown := traces - known:
            known |= await self._archive.existing(unknown)
        commands = [
            a.command for a in arrivals if isinstance(a.command, Command) and self._is_ours(a.command)
        ]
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
        await self._families.load(list(dict.fromkeys(filter(None, related))), partial(self._hold_run, pinned))
        return known

    def _deal_with(self, arrival: Arrival, known: set[str]) -> None:
        owner, command = self._owner, arrival.command
        pending = owner.journal.open()
        first = len(pending.events)
        is_new = known.isdisjoint(_traces(arrival))
        if is_new and isinstance(command, CorruptLogError):
            rejected = CommandRejected(arrival.name, "unknown", "unreadable", str(command), None)
            owner.write(
                Event(receipt_stream(arrival.name), 1, owner.parts.clock(), "", None, 0, rejected), pending
            )
        elif is_new and isinstance(command, Command):
            self._obey(command, pending)
        known.update(event.stream for event in pending.events[first:] if event.seq == 1)
        if arrival.position is not None:
            pending.commit.consumed.append(arrival.position)
            owner.posted.discard(arrival.data)
        if (answer := arrival.answer) is not None:
            pending.then.append(lambda: _answer(answer, True))

    def _is_ours(self, command: Command) -> bool:
        return self._owner.parts.log.partition_of(command.workflow) == self._lease.partition

    def _obey(self, command: Command, pending: Pending) -> None:
        owner = self._owner
        if not self._is_ours(command):
            owner.reject(
                command, RefusedError("the command is not on the partition of its workflow"), pending
            )
            return
        held = owner.streams.get(command.stream)
        if held is None and isinstance(command, StartRun):
            held = owner.streams[command.stream] = Held(command.stream, command.workflow)
        if held is None or held.gone:
            why = self._unreadable.get(command.stream, "an earlier command made the engine fail")
            owner.reject(
                command, RefusedError(f"{command.stream} cannot be loaded: {why}", "internal"), pending
            )
        else:
            run = _related(held, command)
            owner.apply(held, command, pending, self._families.of(run) if run else None)

    # Streams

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
            self._unreadable[stream] = str(error)
            return None
        self._unreadable.pop(stream, None)
        self._owner.harmed.discard(stream)
        if folded.workflow and self._owner.parts.log.partition_of(folded.workflow) != self._lease.partition:
            self._unreadable[stream] = f"it belongs to workflow '{folded.workflow}'"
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
        async with self._lock:
            if not self._is_held(stream) and not await self._archive.adopt(stream):
                return False
            await self._take_over([stream])
            return True

    async def _take_over(self, streams: Sequence[str]) -> None:
        pinned: list[Held] = []
        try:
            await patiently("recover runs", self._hold, dict.fromkeys(streams, ""), pinned)
        finally:
            self._unpin(pinned)

    async def adopt_orphans(self) -> None:
        """Workflows go first. Runs follow some at a time, so that commands get their turn in between."""
        orphans = sorted(await patiently("find unfinished runs", self._archive.orphans), key=is_run)
        for first in range(0, len(orphans), _STREAMS_PER_LOAD):
            async with self._lock:
                await self._take_over(orphans[first : first + _STREAMS_PER_LOAD])
            await self._owner.journal.flushed()

    async def tend_for_ever(self) -> None:
        await self.adopt_orphans()
        await self._owner.parts.descendants.recovered(self._lease.partition)
        self._owner.dispatcher.release()
        while True:
            for _ in range(_RELOAD_HARMED_EVERY):
                await asyncio.sleep(_LOOK_FOR_ORPHANS_SECONDS)
                await self.adopt_orphans()
            self._owner.survivors.forget()
            if harmed := sorted(self._owner.harmed):
                self._owner.harmed.clear()
                async with self._lock:
                    await self._take_over(harmed)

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


def _traces(arrival: Arrival) -> tuple[str, ...]:
    command = arrival.command
    return machine.traces(command) if isinstance(command, Command) else (receipt_stream(arrival.name),)


def _answer(answer: asyncio.Future[bool], taken: bool) -> None:
    if not answer.done():
        answer.set_result(taken)
