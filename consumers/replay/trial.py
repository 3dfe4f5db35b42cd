"""Drives the core with another definition, on a virtual clock, against what was recorded of a run.

Nodes are only ever prepared, which runs those that have no side effect. Nothing happens earlier than it did
in the recorded run, so that races end as they did, and an unchanged definition shows no difference.
"""

import asyncio
import heapq
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from itertools import count

from ...core import commands as c
from ...core import decision as d
from ...core import events as e
from ...core import machine
from ...core.attempts import Call, Emit, Fail, Outcome, Sleep, TimedOut
from ...core.clock import Instant, after
from ...core.plan import Plan
from ...core.run.state import Run, Step
from ...core.run.tasks import may_start, task_for, unused_key
from ...core.values import NULL
from ...log.interface import Payloads
from ...nodes.catalog import Catalog
from ...nodes.runner import Prepared, Runner
from ...nodes.secrets import Secrets
from .answers import Answers
from .comparison import Difference, Endings, Place, Request, place_of
from .orders import command_for, verb_of
from .recording import Answer, Recording, Time, decided_by_secret, request_of, secrets_in

LISTED = 100
"""The most differences, and the most orders, that are listed."""

_WORK_BETWEEN_PAUSES = 50
_LAST = 2**62
_CANCELLED = "the recorded attempt was cancelled before it had one"

_Work = Callable[[], Awaitable[None] | None]


@dataclass(frozen=True, slots=True)
class Unanswered:
    place: Place
    attempt: int
    request: Request | None
    why: str


@dataclass(frozen=True, slots=True)
class RepeatedOrder:
    """`refusal` says why the replay did not take it."""

    verb: str
    event: e.Event
    refusal: str | None


@dataclass(slots=True)
class Verdict:
    """`run` is the replay as it ended, or as it stood when it was `unanswered`."""

    run: Run
    statuses: list[e.RunStatus] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    difference_count: int = 0
    assumed: int = 0
    orders: list[RepeatedOrder] = field(default_factory=list)
    unanswered: Unanswered | None = None


class Overlay:
    """Reads from a payload store, and keeps in memory whatever is written."""

    def __init__(self, stored: Payloads) -> None:
        self._stored = stored
        self._written: dict[str, bytes] = {}

    def put(self, key: str, content: bytes) -> None:
        self._written[key] = content

    def get(self, key: str) -> bytes:
        return self._written[key] if key in self._written else self._stored.get(key)


class _StandIns(Secrets):
    """A config is recorded with its secrets masked, so any value gives the same record."""

    def __init__(self) -> None:
        super().__init__(environment={})

    def get(self, name: str) -> str:
        return sha256(name.encode()).hexdigest()[:24]


async def try_definition(
    recording: Recording,
    plan: Plan,
    catalog: Catalog,
    payloads: Overlay,
    *,
    assume_same_answers: bool = False,
) -> Verdict:
    """The recording is used up by this."""
    trial = _Trial(recording, plan, catalog, payloads, assume_same_answers)
    try:
        return await trial.play()
    finally:
        await trial.runner.close()


class _Trial:
    def __init__(
        self, recording: Recording, plan: Plan, catalog: Catalog, payloads: Overlay, assuming: bool
    ) -> None:
        self.runner = Runner(catalog, payloads, _StandIns(), clock=lambda: self._now)
        self._recording, self._catalog, self._payloads, self._assuming = (
            recording,
            catalog,
            payloads,
            assuming,
        )
        self._plans = {plan.revision: plan}
        self._answers, self._endings = Answers(recording), Endings()
        self._orders = deque(recording.interventions)
        self._order_is_due = False
        self._agenda: list[tuple[Time, int, _Work]] = []
        self._turns = count()
        self._timers: dict[int, d.Timer] = {}
        self._open: dict[int, Answer] = {}  # by step: the answer to its latest attempt
        self._asked: set[tuple[int, int, bool]] = set()
        self._changed: set[Place] = set()
        self._ended_otherwise: set[int] = set()  # steps of the recorded run

        was = recording.run
        self._now: Instant = was.started_at
        start = c.StartRun(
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
        run, decision = machine.decide(None, start, d.Moment(self._now, 0.0, self._plans))
        assert isinstance(run, Run)
        run.keeps_bundles = was.keeps_bundles or any(
            getattr(each.event.body, "from_node", None) for each in self._orders
        )
        self._run, self._verdict = run, Verdict(run)
        self._follow(decision)
        self._plan_order()

    async def play(self) -> Verdict:
        run, verdict = self._run, self._verdict
        for turn in count():
            if self._order_is_due and (run.finished or not self._orders[0].after_end):
                self._give_order()
                continue
            if verdict.unanswered or not self._agenda:
                break
            (at, _), _, work = heapq.heappop(self._agenda)
            # An automatic completion that is still to come is no part of what was recorded.
            if (
                run.finished
                and self._recording.run.owing
                and at > self._recording.last_at
                and not self._orders
            ):
                break
            self._now = max(self._now, at)
            if (waiting := work()) is not None:
                await waiting
            if not turn % _WORK_BETWEEN_PAUSES:
                await asyncio.sleep(0)
        if not verdict.unanswered:
            left = [(ending, place) for place, rest in self._recording.endings.items() for ending in rest]
            for ending, place in sorted(left, key=lambda pair: pair[0].seq):
                # That a step which now ends otherwise is not resumed either is no further news.
                if ending.step not in self._ended_otherwise:
                    self._ended_otherwise.add(ending.step)
                    self._differ(Difference("removed", place, ending, None))
        return verdict

    def _at(self, time: Time, work: _Work) -> None:
        heapq.heappush(self._agenda, (max(time, (self._now, 0)), next(self._turns), work))

    def _differ(self, difference: Difference) -> None:
        self._verdict.difference_count += 1
        if len(self._verdict.differences) < LISTED:
            self._verdict.differences.append(difference)

    # The core

    def _decide(self, request: c.Command | d.Signal) -> None:
        self._follow(machine.decide(self._run, request, d.Moment(self._now, 0.0, self._plans))[1])

    def _follow(self, decision: d.Decision) -> None:
        for key, content in decision.payloads.items():
            self._payloads.put(key, content)
        for event in decision.events:
            self._compare(event)
        now = self._now, 0
        for effect in decision.effects:
            match effect:
                case d.Prepare():
                    self._at(now, partial(self._prepare, effect))
                case d.Evaluate():
                    self._at(now, partial(self._evaluate, effect))
                case d.Execute():
                    self._execute(effect)
                case d.Timer():
                    self._timers[effect.wake.step] = effect
                    # An automatic completion comes after any order of the same instant.
                    due = max(effect.due_at, self._now), _LAST if self._run.finished else 0
                    self._at(due, partial(self._ring, effect))
                case d.Send(c.CallChild() as call):
                    self._call(call)
                case d.Tell(c.Enlist()):
                    last = self._run.last_succeeded_at
                    admit = c.Admit(workflow=self._run.workflow, run=self._run.id, last_succeeded_at=last)
                    self._at(now, partial(self._decide, admit))

    def _compare(self, event: e.Event) -> None:
        body = event.body
        if isinstance(body, e.RunFinished):
            self._verdict.statuses.append(body.status)
        elif isinstance(body, e.StepEvent) and (ending := self._endings.of(event)):
            place = place_of(body)
            recorded = self._recording.endings.get(place)
            if not recorded:
                self._differ(Difference("added", place, None, ending))
            elif not (was := recorded.popleft()).same_as(ending):
                self._ended_otherwise.add(was.step)
                self._differ(Difference("ending", place, was, ending))

    def _ring(self, timer: d.Timer) -> None:
        if self._timers.get(timer.wake.step) is timer:
            self._decide(timer.wake)

    def _current(self, step_id: int, ticket: int) -> Step | None:
        step = self._run.steps.get(step_id)
        return step if step is not None and step.ticket == ticket else None

    # Attempts

    async def _evaluate(self, effect: d.Evaluate) -> None:
        if step := self._current(effect.step, effect.ticket):
            outcome = await self.runner.substitute(task_for(self._run, step), effect.template)
            self._decide(d.Substitute(step.id, effect.ticket, outcome))

    async def _prepare(self, effect: d.Prepare, patient: bool = True) -> None:
        run, step = self._run, self._current(effect.step, effect.ticket)
        if step is None or not may_start(run, step):
            return
        place = Place(*step.where[1:])
        following = self._answers.next_at(place)
        if patient:
            # A step that the recorded run was stopped before gets no chance to start sooner.
            stops = [time for time in self._recording.unstarted.get(place, ()) if time[0] >= self._now]
            times = [(at, seq + 1) for at, seq in stops[:1]] + ([following.started] if following else [])
            if times:
                self._at(min(times), partial(self._prepare, effect, patient=False))
                return
        task = task_for(run, step)
        prepared = self.runner.prepare_now(task) or await self.runner.prepare(task)
        key = step.key or (prepared.key and unused_key(run, step, prepared.key))
        start = d.StartAttempt(step.id, step.ticket, prepared.config, prepared.key, prepared.label)
        if not self._needs_answer(step, prepared, following):
            if following and (self._is_inline(step) or _failed_alike(following, prepared)):
                following.used = True
            self._decide(replace(start, outcome=prepared.outcome))
        elif answer := self._answer(place, step, request_of(step, prepared.config, key)):
            self._open[step.id] = answer
            self._decide(
                replace(start, outcome=prepared.outcome if isinstance(prepared.outcome, Call) else None)
            )

    def _is_inline(self, step: Step) -> bool:
        declared = self._catalog.get(step.action.slug)
        return declared is not None and declared.inline

    def _needs_answer(self, step: Step, prepared: Prepared, following: Answer | None) -> bool:
        outcome = prepared.outcome
        if outcome is None or isinstance(outcome, Call) or decided_by_secret(step.action):
            return True
        # A stand-in is no valid URL or key, so such a failure says nothing about the real secret.
        return (
            isinstance(outcome, Fail)
            and bool(secrets_in(step.action.config))
            and (outcome.error.code == "BAD_CONFIG" or prepared.config is None)
            and outcome.error.code != "MISSING_FIELD"
            and not (following and _failed_alike(following, prepared))
        )

    def _answer(self, place: Place, step: Step, request: Request) -> Answer | None:
        if request.config is None:
            why = "its config cannot be evaluated without the real secrets"
            self._verdict.unanswered = Unanswered(place, step.attempts + 1, None, why)
            return None
        match = self._answers.find(place, step, request)
        answer = match.answer
        if match.instead is not None:
            if place not in self._changed:
                self._changed.add(place)
                self._differ(Difference("request", place, match.instead.request, request))
            if self._assuming:
                answer = match.instead
                self._verdict.assumed += 1
        if answer is None:
            self._verdict.unanswered = Unanswered(place, step.attempts + 1, request, match.why)
        else:
            answer.used = True
        return answer

    def _due(self, answer: Answer) -> Time:
        return max(answer.ended, (self._now + answer.ended[0] - answer.started[0], answer.ended[1]))

    def _execute(self, effect: d.Execute) -> None:
        answer = self._open[effect.step]
        outcome: Outcome | None = answer.outcome
        due = self._due(answer)
        limit = after(answer.started[0], effect.timeout_seconds)
        if effect.timeout_seconds < answer.timeout_seconds and answer.ended[0] > limit:
            outcome, due = TimedOut(), (after(self._now, effect.timeout_seconds), 0)
        elif isinstance(outcome, Sleep):
            outcome = replace(outcome, until=outcome.until + due[0] - answer.ended[0])
        if outcome is None:
            self._give_up_at(due, effect.step, effect.ticket, answer)
        else:
            self._at(due, partial(self._end, d.EndAttempt(effect.step, effect.ticket, outcome), answer))

    def _end(self, ending: d.EndAttempt, answer: Answer) -> None:
        if self._current(ending.step, ending.ticket) is None:
            return
        # A crash loses its attempts all at once, before any of them can stop the others.
        running = (self._open[step.id] for step in self._run.open.values() if step.status == "running")
        crashed = answer.lost and ending.outcome is answer.outcome
        if crashed and all(other.lost and other.ended[0] == answer.ended[0] for other in running):
            self._decide(d.Recover())
        else:
            self._decide(ending)

    def _give_up_at(self, due: Time, step_id: int, ticket: int, answer: Answer) -> None:
        def give_up() -> None:
            if step := self._current(step_id, ticket):
                place = Place(*step.where[1:])
                self._verdict.unanswered = Unanswered(place, step.attempts, answer.request, _CANCELLED)

        self._at((due[0], _LAST), give_up)

    def _call(self, call: c.CallChild) -> None:
        """A child run is not replayed: it ends as it was recorded to."""
        step_id, attempt = call.parent.step, call.parent.attempt
        if (step_id, attempt, call.cancel) in self._asked:
            return
        self._asked.add((step_id, attempt, call.cancel))
        answer, step = self._open[step_id], self._run.steps[step_id]
        ended = c.ChildEnded(
            workflow=self._run.workflow, run=self._run.id, step=step_id, attempt=attempt, status="cancelled"
        )
        if answer.child is not None:
            outcome = answer.outcome
            ended = replace(
                ended,
                status=answer.child.status,
                outputs=outcome.output if isinstance(outcome, Emit) else NULL,
                error=outcome.error if isinstance(outcome, Fail) else None,
                spent=answer.child.spent,
                needs_force=answer.child.needs_force,
            )
        cut_short = answer.stopping and not isinstance(answer.outcome, Emit | Fail)
        if call.cancel and not answer.stopping:
            self._at((self._now, 0), partial(self._decide, replace(ended, status="cancelled", error=None)))
        elif call.cancel and cut_short:
            self._at(answer.ended, partial(self._decide, ended))
        elif cut_short:
            self._give_up_at(self._due(answer), step_id, step.ticket, answer)
        elif not call.cancel:
            self._at(self._due(answer), partial(self._decide, ended))

    # Orders

    def _plan_order(self) -> None:
        self._order_is_due = False
        if self._orders:
            event = self._orders[0].event
            self._at((event.at, event.seq), partial(setattr, self, "_order_is_due", True))

    def _give_order(self) -> None:
        intervention = self._orders.popleft()
        command = command_for(intervention, self._run)
        refusal: str | None = "the replay has no such incomplete execution"
        if command is not None:
            decision = machine.decide(self._run, command, d.Moment(self._now, 0.0, self._plans))[1]
            bodies = (event.body for event in decision.events)
            refusal = next((body.message for body in bodies if isinstance(body, e.CommandRejected)), None)
            self._follow(decision)
        if len(self._verdict.orders) < LISTED:
            self._verdict.orders.append(RepeatedOrder(verb_of(intervention), intervention.event, refusal))
        self._plan_order()


def _failed_alike(recorded: Answer, prepared: Prepared) -> bool:
    was, now = recorded.outcome, prepared.outcome
    return isinstance(was, Fail) and isinstance(now, Fail) and was.error.code == now.error.code
