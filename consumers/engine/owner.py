"""The one writer of a partition: it holds streams, has the core decide, and carries out the effects."""

import asyncio
from collections import deque
from collections.abc import Sequence
from functools import partial

from ...core import decision as d
from ...core import machine
from ...core.commands import Command, RecordMissed, StartRun
from ...core.errors import RefusedError
from ...core.events import Event
from ...core.ids import workflow_stream
from ...core.plan import Plan
from ...core.run.relatives import Relatives
from ...core.run.state import Run
from ...core.workflow import Workflow
from ...log.interface import COMMIT_LIMIT_BYTES, COMMIT_TARGET_BYTES, Archive, Batch, Lease, Letter, Record
from ...schemas.codec import digest, encode_event
from ..histories import Histories
from ..letters import letter_for
from .chores import Chores
from .descendants import Household
from .dispatcher import Dispatcher
from .held import Held
from .journal import Journal, Pending
from .lead import Lead
from .outbox import Outbox
from .parts import Parts
from .patience import logger
from .survivors import Survivors
from .timers import Timers
from .verdicts import Verdicts

_EVENTS_PER_TURN = 600
"""After deciding this many, the event loop gets a turn."""
_TIMERS_PER_TURN = 100
_FEW_SIGNALS = 4
_GATHER_SECONDS = 0.05
_AT_ONCE = frozenset({d.Tell, d.Evaluate})
"""Effects that read or change state, and so cannot wait while more is decided."""
_WORKFLOW = workflow_stream("")
_LARGEST_DECISION_BYTES = (COMMIT_LIMIT_BYTES - COMMIT_TARGET_BYTES) // 2


class Owner:
    def __init__(self, parts: Parts, lease: Lease, archive: Archive, survivors: Survivors) -> None:
        self.parts = parts
        self.archive = archive
        self.survivors = survivors
        self._verdicts = Verdicts()
        self.histories = Histories(archive.history, self._verdicts.review)
        self.streams: dict[str, Held] = {}
        self.harmed: set[str] = set()  # streams to load again, after an error in deciding
        self.posted: set[bytes] = set()  # letters of ours that we may have to take ourselves
        self.chores = Chores()
        self.journal = Journal(lease, parts.payloads)
        self.dispatcher = Dispatcher(
            parts, archive, self.journal, self.chores, self._verdicts.overruled, self.signal_each, self._nudge
        )
        self.household = Household(parts.descendants, lease.partition, self.dispatcher.release)
        self.timers = Timers(parts.clock, self._nudge)
        self.outbox = Outbox(parts.log, self.chores)
        self._lead = Lead(partial(parts.projected, lease.partition), self.chores, self._nudge)
        self._serving_since = parts.clock() if parts.serving else None
        self._nudged = False

    # Deciding

    def recover(self, held: Held, relatives: Relatives | None) -> None:
        """Of the attempts that are open in the log, only those are lost that this engine knows nothing of."""
        alive = self.dispatcher.take_back(held, self.survivors)
        self.apply(held, d.Recover({attempt.step for attempt in alive}), self.journal.open(), relatives)
        self.dispatcher.carry_on(alive)

    def signal_each(self, signals: Sequence[tuple[Held, d.Signal]]) -> None:
        """The same as one after the other, but with the deciding in one loop and the writing in the next.

        The processor runs two short loops about twice as fast as one long one.
        """
        decided: list[tuple[Held, d.Signal, d.Decision | Exception]] = []
        moments: dict[str, d.Moment] = {}

        def carry_out() -> None:
            for held, signal, decision in decided:
                if not held.gone and (
                    told := self._enact(held, signal, decision, pending := self.journal.open())
                ):
                    self._tell(told, pending)
            decided.clear()
            moments.clear()

        for held, signal in signals:
            if held.gone or self.chores.closed:
                continue
            if (moment := moments.get(held.workflow)) is None:
                moment = moments[held.workflow] = self._moment(held.workflow)
                moment.busy = len(signals) > _FEW_SIGNALS or self._lead.too_long
            moment.random = self.parts.random()
            decision = _decide(held, signal, moment)
            decided.append((held, signal, decision))
            if isinstance(decision, Exception) or not _AT_ONCE.isdisjoint(map(type, decision.effects)):
                carry_out()
        carry_out()
        self._nudge()

    def apply(
        self, held: Held, request: Command | d.Signal, pending: Pending, relatives: Relatives | None = None
    ) -> None:
        moment = self._moment(held.workflow)
        if relatives:
            moment.relatives = relatives
        if told := self._enact(held, request, _decide(held, request, moment), pending):
            self._tell(told, pending)
        self._nudge()

    def _tell(self, told: deque[Command], pending: Pending) -> None:
        """What a decision tells other streams goes into the same commit."""
        while told:
            command = told.popleft()
            target = self.streams.get(command.stream)
            # A stream that was asked for and found empty may be on its way out. A letter could be lost.
            absent = target is None or (target.released and not target.digest)
            if absent and isinstance(command, (StartRun, RecordMissed)):
                target = self.streams[command.stream] = Held(command.stream, command.workflow)
            if target is None or target.released or target.gone:
                letter = letter_for(command)
                pending.commit.letters.append(letter)
                self._post(letter)
                continue
            decision = _decide(target, command, self._moment(target.workflow))
            if more := self._enact(target, command, decision, pending):
                # Depth first, so that a run has its seat before the next firing looks.
                told.extendleft(reversed(more))

    def _moment(self, workflow: str) -> d.Moment:
        parts, own = self.parts, self.streams.get(workflow_stream(workflow))
        moment = d.Moment(parts.clock(), parts.random(), self.histories.plans, None, self._serving_since)
        moment.webhook_secrets = parts.webhook_secrets
        moment.overruled = self._verdicts.overruled
        moment.calls, moment.all_calls = parts.descendants.peaks, parts.descendants.calls
        if own is not None and isinstance(own.state, Workflow):
            moment.deployed = own.state.plan
            if parts.serving:  # any other engine gives the workflow up between commits
                moment.seated = own.state.seated
        return moment

    def _enact(
        self, held: Held, request: Command | d.Signal, decision: d.Decision | Exception, pending: Pending
    ) -> deque[Command] | None:
        """Write the events and see to the effects. The commands to other streams are returned."""
        pending.note(held)
        try:
            if isinstance(decision, Exception):
                raise decision
            if decision.events:
                self._write(held, decision, pending)
        except Exception as error:
            self._contain(held, request, error, pending)
            return None
        if type(held.state) is Run:
            if held.state.calling or held.calls:
                self.household.note(held)
        elif type(held.state) is Plan:
            self.histories.plans[held.state.revision] = held.state
        told: deque[Command] | None = None
        for effect in decision.effects:
            if type(effect) is d.Tell:
                told = told or deque()
                told.append(effect.command)
            else:
                self._act(held, effect, pending)
        return told

    def _write(self, held: Held | None, decision: d.Decision, pending: Pending) -> None:
        records, size = [], 0
        stream, last = (held.stream, held.digest) if held else (None, b"")
        for event in decision.events:
            if event.stream == stream:
                data = encode_event(event, last)
                last = digest(data)
            else:
                data = encode_event(event, b"")
                self.journal.receipts.add(event.stream)
                pending.then.append(partial(self.journal.receipts.discard, event.stream))
            size += len(data) + 100
            records.append(Record(event.stream, event.seq, type(event.body).__name__, data))
        if size > _LARGEST_DECISION_BYTES:
            raise OverflowError(f"one decision came to {size:,} bytes of events")
        if held is not None:
            held.digest = last
        pending.commit.records += records
        pending.events += decision.events
        if decision.payloads:
            pending.payloads.update(decision.payloads)
        pending.size += size
        self._lead.decided += len(records)

    def write(self, event: Event, pending: Pending) -> None:
        """Log a receipt that no stream has decided on."""
        self._write(None, d.Decision(events=[event]), pending)

    def reject(self, command: Command, refusal: RefusedError, pending: Pending) -> None:
        self._write(None, machine.rejection(command, refusal, self._moment(command.workflow)), pending)

    def _contain(self, held: Held, request: Command | d.Signal, error: Exception, pending: Pending) -> None:
        """The state may be half changed, so it is dropped, and later folded again from what is durable."""
        logger.error("deciding failed", stream=held.stream, request=type(request).__name__, exc_info=error)
        self._let_go(held)
        self.harmed.add(held.stream)
        if isinstance(request, Command):
            self.reject(
                request, RefusedError(f"the engine could not carry this out: {error!r}", "internal"), pending
            )

    # Acting

    def _act(self, held: Held, effect: d.Effect, pending: Pending) -> None:
        dispatcher = self.dispatcher
        if type(effect) is d.Prepare:
            dispatcher.enqueue(held, effect)
        elif type(effect) is d.Execute:
            attempt = held.attempts[effect.step]
            attempt.order, attempt.ticket = effect, effect.ticket
            pending.attempts.append(attempt)
        elif isinstance(effect, d.Timer):
            self.timers.set(held, effect)
        elif isinstance(effect, d.Abort):
            dispatcher.abort(held, effect.step, pending)
        elif isinstance(effect, d.Evaluate):
            dispatcher.evaluate(held, effect)
        elif isinstance(effect, d.Send):
            pending.then.append(partial(self.outbox.add, effect.command))

    def _post(self, letter: Letter) -> None:
        if letter.taker == "anyone" and not self.parts.serving:
            self.posted.add(letter.data)

    def _nudge(self) -> None:
        if not self._nudged:
            self._nudged = True
            self.chores.soon(self._turn)

    def _turn(self) -> None:
        self._pump()
        self._nudged = False
        if not self._must_wait():
            self.timers.arm()
            if self.dispatcher.resting:
                self.journal.open()
            if self.dispatcher.can_start:
                self._nudge()

    def _must_wait(self) -> bool:
        return self.journal.congested or self.dispatcher.stopping or self._lead.too_long

    def _pump(self) -> None:
        """Fire what is due and start what is ready, for a bounded while."""
        if self._must_wait():
            return
        if due := self.timers.due(_TIMERS_PER_TURN):
            self.signal_each(due)
        limit, dispatcher = self._lead.decided + _EVENTS_PER_TURN, self.dispatcher
        for _ in range(_EVENTS_PER_TURN):
            if not dispatcher.can_start or self._lead.decided >= limit or self.journal.congested:
                return
            dispatcher.start_some()

    # Committing

    async def commit_for_ever(self) -> None:
        await self.journal.run(self._gather, self._seal, self._committed)

    async def _gather(self, pending: Pending) -> None:
        """Under load a commit takes about half of the attempts, so that the other half executes meanwhile."""
        launcher, clock = self.dispatcher.launcher, self.chores.loop.time
        deadline = clock() + _GATHER_SECONDS
        while launcher.backlog > len(pending.attempts) and clock() < deadline and not self.journal.congested:
            await asyncio.sleep(0)
        # A step's ending and the start of the next one share a commit.
        self._pump()

    def _wanted(self, held: Held) -> bool:
        if held.stream.startswith(_WORKFLOW):
            return self.parts.serving
        return machine.owing(held.state)

    def _seal(self, pending: Pending) -> None:
        self.dispatcher.next_commit()
        claims = pending.commit.claims
        for held in pending.streams:
            if held.gone or held.pins or held.last_commit > pending.number or self._wanted(held):
                if not held.claimed:
                    claims[held.stream], held.claimed = "held", True
            else:
                claims[held.stream] = "owing" if machine.owing(held.state) else "free"
                held.released, held.claimed = True, False

    def _committed(self, pending: Pending, batch: Batch | None) -> None:
        if batch is not None:
            self.archive.committed(batch)
            self._lead.committed(batch)
        for held in pending.streams:
            if (held.released or held.gone) and held.last_commit == pending.number:
                self.evict(held)
        for action in pending.then:
            action()
        self.dispatcher.launcher.execute(pending.attempts)
        self.dispatcher.gate.committed()
        if batch is not None and self.parts.on_commit is not None:
            self.parts.on_commit(batch, pending.events)
        self._nudge()

    def _let_go(self, held: Held) -> None:
        held.gone, held.state = True, None
        held.timers.clear()
        self.dispatcher.abandon(held)
        if held.calls:
            self.household.note(held)

    def evict(self, held: Held) -> None:
        """All of its events are durable."""
        self._let_go(held)
        if self.streams.get(held.stream) is held:
            del self.streams[held.stream]

    def close(self) -> list[asyncio.Task[None]]:
        """Stop at once all but the attempts that have been sent, and give the tasks that have yet to end."""
        self.household.close()
        self.dispatcher.close(self.streams.values(), self.survivors)
        self.timers.close()
        for held in self.streams.values():
            self._let_go(held)
        return self.chores.close()


def _decide(held: Held, request: Command | d.Signal, moment: d.Moment) -> d.Decision | Exception:
    try:
        held.state, decision = machine.decide(held.state, request, moment)
    except Exception as error:
        return error
    return decision
