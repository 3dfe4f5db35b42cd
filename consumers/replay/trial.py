"""Tries another definition on a recorded run: repeats its orders, and compares what comes of it."""

import asyncio
from collections import deque
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from itertools import count

from ...core import events as e
from ...core.decision import Relatives
from ...core.machine import fold
from ...core.plan import Plan
from ...nodes.catalog import Catalog
from .attempts import RecordedDriver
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
    return await play(
        recording, RecordedDriver(recording, plan, catalog, payloads, assuming=assume_same_answers)
    )


async def play(recording: Recording, driver: RecordedDriver) -> Verdict:
    async with aclosing(driver):
        return await _Trial(recording, driver).play()


class _Trial:
    def __init__(self, recording: Recording, driver: RecordedDriver) -> None:
        self._recording = recording
        self._driver = driver
        self._verdict, self._run = driver.verdict, driver.verdict.run
        self._orders = deque(recording.interventions)
        self._run.keeps_bundles = recording.run.keeps_bundles or any(
            getattr(each.event.body, "from_node", None) for each in self._orders
        )
        self._plan_order()

    async def play(self) -> Verdict:
        driver, judge = self._driver, Judge(self._recording, self._verdict)
        for turn in count():
            for event in driver.events:
                judge.compare(event)
            driver.events.clear()
            if self._order_is_due and (self._run.finished or not self._orders[0].after_end):
                self._give_order()
            elif driver.is_over or not self._has_work():
                break
            else:
                await driver.clock.do_next()
            if not turn % _WORK_BETWEEN_PAUSES:
                await asyncio.sleep(0)
        if not driver.is_over:
            judge.conclude()
        return self._verdict

    def _has_work(self) -> bool:
        if (at := self._driver.clock.next_at) is None:
            return False
        # An automatic completion that is still to come is no part of what was recorded.
        beyond = self._recording.run.owing and at > self._recording.last_at
        return not (self._run.finished and beyond and not self._orders)

    def _plan_order(self) -> None:
        self._order_is_due = False
        if self._orders:
            event = self._orders[0].event
            self._driver.clock.at((event.at, event.seq), partial(setattr, self, "_order_is_due", True))

    def _set_back(self, recorded: e.Event) -> None:
        """Nobody decides on this event: a restore adds it to the history."""
        run = self._run
        fold(run, replace(recorded, seq=run.seq + 1, revision=run.plan.revision), self._driver.plans)
        self._plan_order()

    def _give_order(self) -> None:
        driver, intervention = self._driver, self._orders.popleft()
        if isinstance(intervention.event.body, e.LogSetBack):
            self._set_back(intervention.event)
            return
        self._run.effects.undone_keys.update(intervention.undone_keys)
        refusal: str | None = "the replay has no such incomplete execution"
        if command := command_for(intervention, self._run):
            driver.others = Relatives({"a retry": None} if intervention.held_back else {})
            bodies = (event.body for event in driver.decide(self._run.id, command).events)
            refusal = next((body.message for body in bodies if isinstance(body, e.CommandRejected)), None)
            driver.others = Relatives()
        self._verdict.repeat(RepeatedOrder(verb_of(intervention), intervention.event, refusal))
        self._plan_order()
