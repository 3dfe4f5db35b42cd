"""Drives the core with another definition, on a virtual clock, against what was recorded of a run."""

import asyncio
from collections import deque
from contextlib import aclosing
from functools import partial
from itertools import count

from ...core import commands as c
from ...core import decision as d
from ...core import events as e
from ...core import machine
from ...core.plan import Plan
from ...core.run.state import Run
from ...nodes.catalog import Catalog
from .agenda import LAST, Agenda
from .attempts import Attempts
from .orders import command_for, verb_of
from .recording import Recording
from .sandbox import Overlay
from .verdict import Judge, RepeatedOrder, Verdict

_WORK_BETWEEN_PAUSES = 50


async def try_definition(
    recording: Recording,
    plan: Plan,
    catalog: Catalog,
    payloads: Overlay,
    *,
    assume_same_answers: bool = False,
) -> Verdict:
    """The recording is used up by this."""
    return await _Trial(recording, plan, catalog, payloads, assume_same_answers).play()


class _Trial:
    def __init__(
        self, recording: Recording, plan: Plan, catalog: Catalog, payloads: Overlay, assuming: bool
    ) -> None:
        was = recording.run
        self._recording = recording
        self._payloads = payloads
        self._plans = {plan.revision: plan}
        self._agenda = Agenda(was.started_at)
        self._timers: dict[int, d.Timer] = {}
        self._orders = deque(recording.interventions)
        self._order_is_due = False

        run, decision = machine.decide(None, _start(recording, plan), self._moment())
        assert isinstance(run, Run)
        run.keeps_bundles = was.keeps_bundles or any(
            getattr(each.event.body, "from_node", None) for each in self._orders
        )
        self._run, self._verdict = run, Verdict(run)
        self._judge = Judge(recording, self._verdict)
        self._attempts = Attempts(
            recording, self._verdict, self._agenda, self._decide, catalog, payloads, assuming=assuming
        )
        self._follow(decision)
        self._plan_order()

    async def play(self) -> Verdict:
        async with aclosing(self._attempts):
            for turn in count():
                if self._order_is_due and (self._run.finished or not self._orders[0].after_end):
                    self._give_order()
                    continue
                if self._verdict.unanswered or not self._has_work():
                    break
                await self._agenda.do_next()
                if not turn % _WORK_BETWEEN_PAUSES:
                    await asyncio.sleep(0)
        if not self._verdict.unanswered:
            self._judge.conclude()
        return self._verdict

    def _has_work(self) -> bool:
        if (at := self._agenda.next_at) is None:
            return False
        # An automatic completion that is still to come is no part of what was recorded.
        beyond = self._recording.run.owing and at > self._recording.last_at
        return not (self._run.finished and beyond and not self._orders)

    def _moment(self) -> d.Moment:
        now, recording = self._agenda.now, self._recording
        places = {place for place, since in recording.overruled.items() if since <= now}
        return d.Moment(now, 0.0, self._plans, overruled={recording.run.plan.revision: places})

    def _decide(self, request: c.Command | d.Signal) -> None:
        self._follow(machine.decide(self._run, request, self._moment())[1])

    def _follow(self, decision: d.Decision) -> None:
        for key, content in decision.payloads.items():
            self._payloads.put(key, content)
        for event in decision.events:
            self._judge.compare(event)
        for effect in decision.effects:
            match effect:
                case d.Prepare():
                    self._agenda.soon(partial(self._attempts.prepare, effect))
                case d.Evaluate():
                    self._agenda.soon(partial(self._attempts.evaluate, effect))
                case d.Execute():
                    self._attempts.execute(effect)
                case d.Timer():
                    self._timers[effect.wake.step] = effect
                    # An automatic completion comes after any order of the same instant.
                    due = max(effect.due_at, self._agenda.now), LAST if self._run.finished else 0
                    self._agenda.at(due, partial(self._ring, effect))
                case d.Send(c.CallChild() as call):
                    self._attempts.call(call)
                case d.Tell(c.Enlist()):
                    last = self._run.last_succeeded_at
                    admit = c.Admit(workflow=self._run.workflow, run=self._run.id, last_succeeded_at=last)
                    self._agenda.soon(partial(self._decide, admit))

    def _ring(self, timer: d.Timer) -> None:
        if self._timers.get(timer.wake.step) is timer:
            self._decide(timer.wake)

    def _plan_order(self) -> None:
        self._order_is_due = False
        if self._orders:
            event = self._orders[0].event
            self._agenda.at((event.at, event.seq), partial(setattr, self, "_order_is_due", True))

    def _give_order(self) -> None:
        intervention = self._orders.popleft()
        self._run.undone_keys.update(intervention.undone_keys)
        command = command_for(intervention, self._run)
        refusal: str | None = "the replay has no such incomplete execution"
        if command is not None:
            moment = self._moment()
            moment.relatives = {"a retry": None} if intervention.held_back else {}
            decision = machine.decide(self._run, command, moment)[1]
            bodies = (event.body for event in decision.events)
            refusal = next((body.message for body in bodies if isinstance(body, e.CommandRejected)), None)
            self._follow(decision)
        self._verdict.repeat(RepeatedOrder(verb_of(intervention), intervention.event, refusal))
        self._plan_order()


def _start(recording: Recording, plan: Plan) -> c.StartRun:
    was = recording.run
    return c.StartRun(
        id=was.id,
        workflow=plan.workflow,
        run=was.id,
        revision=plan.revision,
        payload=was.start.payload,
        vars=was.start.vars,
        scheduled_at=was.start.scheduled_at,
        undone_keys=recording.undone_keys,
        last_succeeded_at=was.last_succeeded_at,
        parent=was.start.parent,
    )
