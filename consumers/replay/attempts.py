"""The attempts of a trial, each ended by a recorded answer.

Nodes are only ever prepared, which runs those that have no side effect. Nothing happens earlier than it did
in the recorded run, so that races end as they did, and an unchanged definition shows no difference.
"""

from dataclasses import replace
from functools import partial

from ...core import commands as c
from ...core import decision as d
from ...core.attempts import Answer as Finding
from ...core.attempts import AwaitSignal, Call, Direct, Emit, Fail, Outcome, Sleep, TimedOut
from ...core.clock import SECOND, Instant, after
from ...core.connection import Connection
from ...core.machine import State
from ...core.plan import Action, Plan
from ...core.run.holds import FAR_SIDE_DOWN, waits_out_outages
from ...core.run.state import Run, Step
from ...core.run.step_state import RUNNING
from ...core.run.tasks import unused_key
from ...core.values import NULL, Fields, Value
from ...expressions.template import compile_string, compile_template
from ...nodes.catalog import Catalog
from ...runtime.memory.clock import LAST, Time
from ...runtime.memory.driver import MemoryDriver
from ...runtime.runner import Prepared
from .answers import Answers
from .comparison import Difference, Place, Request, next_place
from .holds import Hold, Widening, with_its_excuse
from .orders import start_for
from .questions import read_anew
from .recording import (
    Answer,
    Recording,
    decided_by_secret,
    given_to,
    request_of,
    secrets_in,
    templates_of,
    weighs_secret,
)
from .sandbox import Overlay, StandIns
from .verdict import Unanswered, Verdict

_BEHIND_A_MASK = "it has changed, and depends on data that is masked for a secret"
_BY_A_SECRET = "a secret decides what it does, and a replay reads none"
_UNHEARD = "the recorded run did not wait so long there, so nobody knows whether the signal would have come"
_CANCELLED = "the recorded attempt was cancelled before it had one"
_NEVER_CLAIMED = "the recorded run never asked for this key, so nobody knows whether it had been seen"
_NOT_KEPT = "the recorded `found` or `output` failed, and what the far side had answered was not kept"


class RecordedDriver(MemoryDriver):
    """Drives the recorded run anew, with another plan. Where it has no answer, it tells the verdict."""

    def __init__(
        self, recording: Recording, plan: Plan, catalog: Catalog, payloads: Overlay, *, assuming: bool
    ) -> None:
        was = recording.run
        super().__init__(catalog, payloads, StandIns(), was.started_at)
        self._recording = recording
        self._catalog = catalog
        self._assuming = assuming
        self._answers = Answers(recording)
        self._open: dict[int, Answer] = {}  # by step: the answer to its latest attempt or question
        self._outcomes: dict[int, Outcome | None] = {}  # and what that is for the step
        self._asked: set[tuple[int, int, bool]] = set()
        self._turns: dict[int, Time] = {}  # by the `seq` that asks for each
        self._changed: set[Place] = set()
        self.others = d.Relatives()  # the run's relatives, as far as the recording tells of them
        self.plans[plan.revision] = plan
        self.decide(was.id, start_for(recording, plan))
        self._run = self.run(was.id)
        self.verdict = Verdict(self._run)
        for widening in recording.holds.widenings:
            self.clock.at(widening.time, partial(self._widen, widening))

    @property
    def is_over(self) -> bool:
        """Whether the replay is to stop before the run's end."""
        return self.verdict.unanswered is not None

    def moment(self, state: State, request: c.Command | d.Notice) -> d.Moment:
        moment, recording = super().moment(state, request), self._recording
        places = {place for place, since in recording.overruled.items() if since <= moment.now}
        moment.overruled, moment.relatives = {recording.run.plan.revision: places}, self.others
        return moment

    def deliver(self, command: c.Command) -> None:
        """Other streams are not replayed, so the run is told what the recorded one was, and when."""
        was = self._recording.run
        if command.stream == was.id:
            self.decide(was.id, command)
        elif isinstance(command, c.Enlist):
            self._give_turn(self.run(was.id), command)
        elif isinstance(command, c.ChangeClaim):
            self._answer_claim(command)

    def _give_turn(self, run: Run, request: c.Enlist) -> None:
        if request.asked_seq not in self._turns:
            self._turns[request.asked_seq] = self._recording.delays.turn(run, self.clock.now)
        admit = c.Admit(
            workflow=run.workflow,
            run=run.id,
            last_succeeded_at=run.last_succeeded_at,
            state=self._recording.run.remembered or Fields({}),
            asked_seq=request.asked_seq,
        )
        self.clock.at(self._turns[request.asked_seq], partial(self.deliver, admit))

    def time_to_ring(self, state: State, timer: d.Timer) -> Time:
        late = self._recording.delays.timer(state, timer) if isinstance(state, Run) else None
        return late or super().time_to_ring(state, timer)

    def _answer_claim(self, request: c.ChangeClaim) -> None:
        claim, told = self._run.claims.unanswered[request.asked_seq], self._recording.claims.to(request)
        if told is None and claim.is_awaited and not self._assuming:
            self._stop_at(claim.step, None, _NEVER_CLAIMED)
            return
        self.verdict.assumed += told is None and claim.is_awaited
        answer = request.answered(granted=told.granted if told else request.to != "released", changed=False)
        self.clock.at(told.time if told else (self.clock.now, 0), partial(self.deliver, answer))

    def connection(self, step: Step, name: str) -> Connection | None:
        following = self._answers.next_at(next_place(step))
        used = following.connection if following else None
        return self._recording.connections.find(name, self.clock.now, used.revision if used else None)

    def _stop_at(self, step: Step, request: Request | None, why: str) -> None:
        """A question has the number of the attempt that it is about."""
        attempt = step.attempts.count + (step.question is None and not step.awaits)
        self.verdict.unanswered = Unanswered(next_place(step), attempt, request, why)

    # Before an attempt

    async def prepare(self, stream: str, effect: d.Prepare) -> None:
        if (step := self.startable(stream, effect)) is None:
            return
        place = next_place(step)
        following = self._answers.next_at(place)
        if hold := self._recording.holds.next_at(place, following.started if following else None):
            self.clock.at(hold.time, partial(self._hold, stream, effect, hold))
            return
        if following and effect.per_second and following.per_second == effect.per_second:
            # Its recorded start has had that wait, beside other runs.
            effect = replace(effect, per_second=None)
        # A step that the recorded run was stopped before gets no chance to start sooner.
        stops = [time for time in self._recording.unstarted.get(place, ()) if time[0] >= self.clock.now]
        if times := [(at, seq + 1) for at, seq in stops[:1]] + ([following.started] if following else []):
            self.clock.at(min(times), partial(self._prepare_for, following, stream, effect))
        else:
            await super().prepare(stream, effect)

    async def _prepare_for(self, answer: Answer | None, stream: str, effect: d.Prepare) -> None:
        """Another step of the same place may have taken that start meanwhile."""
        await (self.prepare if answer and answer.used else super().prepare)(stream, effect)

    async def _hold(self, stream: str, effect: d.Prepare, hold: Hold) -> None:
        if (step := self.startable(stream, effect)) and not hold.used:
            hold.used = True
            if step.next_action != hold.action:
                prepared = await self.prepared(self.task(self._run, step))
                if prepared.far_side != hold.far_side and not _goes_alike(step.next_action, hold.action):
                    self.admit(self._run, step, effect, prepared)
                    return
            if hold.why == "outage" and not waits_out_outages(self._run, step):
                self._stop_at(step, None, _not_waited_for(hold.far_side))
                return
            self.decide(stream, hold.notice(step))
        await self.prepare(stream, effect)

    def _widen(self, widening: Widening) -> None:
        if notice := widening.notice(self._run):
            self.decide(self._run.id, notice)

    def admit(self, run: Run, step: Step, effect: d.Prepare, prepared: Prepared) -> None:
        place = next_place(step)
        following = self._answers.next_at(place)
        if not run.has_place and prepared.outcome is None and not (following and following.held):
            self.start_attempt(run, step, prepared)  # which only releases the step, and queues its run
            return
        key = step.effect.key or (prepared.key and unused_key(run, step, prepared.key))
        name = step.next_action.connection
        connection = self.connection(step, name) if name else None
        is_kept = not isinstance(prepared.outcome, Direct)  # a recording has no answer for a directive
        masked, by_secret = prepared.unmasked and is_kept, decided_by_secret(step.next_action, connection)
        # What a mask stands for is not known here, nor which revision of its connection a question had
        # just after a deploy. So an unchanged step does as it did.
        is_unsure = masked or (by_secret and is_kept) or (step.question and connection)
        if is_unsure and following and self._is_unchanged(step, following, step.next_action.config):
            self._repeat(step, following, prepared)
            return
        if by_secret:
            self._stop_at(step, None, _BY_A_SECRET)
            return
        if masked and prepared.outcome and (prepared.computed or isinstance(prepared.outcome, Fail)):
            self._stop_at(step, None, _BEHIND_A_MASK)
            return
        if not self._needs_answer(step, prepared, following, connection):
            if following and (self._is_inline(step) or _failed_alike(following, prepared)):
                following.used = True
            self.start_attempt(run, step, prepared)
            if isinstance(wait := prepared.outcome, AwaitSignal):
                self._limit_wait(step, wait.until, prepared.config, following)
            return
        request = request_of(step, prepared.config, None if step.question else key, connection)
        if answer := self._answer(place, step, request):
            call = prepared.outcome if isinstance(prepared.outcome, Call) else None
            # A call that a limit refused has no child whose end could be replayed.
            refused = call and answer.child is None and isinstance(answer.outcome, Fail)
            self._start(step, answer, replace(prepared, outcome=answer.outcome if refused else call))

    def _start(self, step: Step, answer: Answer, prepared: Prepared) -> None:
        outcome = answer.outcome and with_its_excuse(self._run, step, answer.outcome, answer.waits_out)
        self._open[step.id], self._outcomes[step.id] = answer, outcome
        if isinstance(outcome, Fail):
            gave_up = outcome.error.code == FAR_SIDE_DOWN and answer.child is None
            if gave_up and answer.waits_out and not waits_out_outages(self._run, step):
                self._stop_at(step, None, _not_waited_for(answer.far_side))
                return
            # Its loop must not go on between its release and a failure that came with that.
            at_once = answer.ended == (answer.started[0], answer.started[1] + 1) and not answer.lost
            if step.held and at_once and answer.held == (outcome.excuse == "outage"):
                prepared = replace(prepared, outcome=outcome)
        self.start_attempt(self._run, step, replace(prepared, far_side=answer.far_side), probe=answer.probe)

    def _limit_wait(self, step: Step, until: Instant, config: Value | None, recorded: Answer | None) -> None:
        """A wait for a signal cannot be known to time out later than the recorded one has ended."""
        if recorded and (
            recorded.request.config == config
            or until - self.clock.now < recorded.ended[0] - recorded.started[0] + SECOND
        ):
            return

        def time_out(ticket: int) -> None:
            if step.awaits == "signal" and step.ticket == ticket and not step.closed:
                self._stop_at(step, None, _UNHEARD)

        self.clock.at((until - 1, LAST), partial(time_out, step.ticket))

    def _is_unchanged(self, step: Step, recorded: Answer, template: str) -> bool:
        """Whether the template has the data that the recorded step had."""
        reads = compile_template(template).nodes  # None if it may read the output of any
        differing = {each.place.node for each in self.verdict.differences}
        unlisted = self.verdict.difference_count > len(self.verdict.differences)
        if (differing and reads is None) or (reads and (unlisted or reads & differing)):
            return False
        key = compile_string(step.next_action.idempotency_key or "")
        if "vars" in compile_template(template).names | key.names and recorded.vars != self._run.plan.vars:
            return False
        retries = step.tally.tries > (step.state is RUNNING)
        return recorded.given == given_to(step) and not (retries and recorded.resumed)

    def _repeat(self, step: Step, answer: Answer, prepared: Prepared) -> None:
        answer.used, sent = True, answer.request
        call = prepared.outcome if answer.child and isinstance(prepared.outcome, Call) else None
        self._start(step, answer, replace(prepared, config=sent.config, key=sent.key, outcome=call))

    def _is_inline(self, step: Step) -> bool:
        declared = self._catalog.get(step.next_action.slug)
        return declared is not None and declared.inline

    def _needs_answer(
        self, step: Step, prepared: Prepared, following: Answer | None, connection: Connection | None
    ) -> bool:
        outcome = prepared.outcome
        if outcome is None or isinstance(outcome, Call):
            return True
        # A stand-in is no valid URL or key, so such a failure says nothing about the real secret.
        return (
            isinstance(outcome, Fail)
            and any(map(secrets_in, templates_of(step.next_action, connection)))
            and (outcome.error.code == "BAD_CONFIG" or prepared.config is None)
            and outcome.error.code != "MISSING_FIELD"
            and not (following and _failed_alike(following, prepared))
        )

    def _answer(self, place: Place, step: Step, request: Request) -> Answer | None:
        if request.config is None:
            self._stop_at(step, None, "its config cannot be evaluated without the real secrets")
            return None
        match = self._answers.find(place, step, request)
        answer = match.answer
        if match.instead is not None:
            if place not in self._changed:
                self._changed.add(place)
                self.verdict.differ(Difference("request", place, match.instead.request, request))
            if self._assuming:
                answer = match.instead
                self.verdict.assumed += 1
        if answer is None:
            self._stop_at(step, request, match.why)
        else:
            answer.used = True
        return answer

    # After its start

    async def _evaluate(self, stream: str, effect: d.Evaluate) -> None:
        if weighs_secret(effect.template) and (step := self.step(stream, effect)):
            self._stop_at(step, None, _BY_A_SECRET)
        else:
            await super()._evaluate(stream, effect)

    def _due(self, answer: Answer) -> Time:
        return max(answer.ended, (self.clock.now + answer.ended[0] - answer.started[0], answer.ended[1]))

    def execute(self, stream: str, effect: d.Execute) -> None:
        answer, outcome = self._open[effect.step], self._outcomes[effect.step]
        due = self._due(answer)
        limit = after(answer.started[0], effect.timeout_seconds)
        if effect.timeout_seconds < answer.timeout_seconds and answer.ended[0] > limit:
            outcome, due = TimedOut(), (after(self.clock.now, effect.timeout_seconds), 0)
        elif isinstance(outcome, Sleep):
            outcome = replace(outcome, until=outcome.until + due[0] - answer.ended[0])
        if outcome is None:
            self._give_up_at(due, self._run.steps[effect.step], answer)
        else:
            self.clock.at(due, partial(self._answer_with, effect, outcome, answer))

    async def _read(self, step: Step, outcome: Outcome, answer: Answer) -> Outcome | None:
        """What the step makes of the recorded answer to its question. With None the trial has stopped."""
        was, now = answer.action.reconcile, step.action.reconcile
        assert was is not None
        assert now is not None
        templates = [*filter(None, (now.found, now.output))]
        same = (was.found, was.output) == (now.found, now.output)
        if same and all(self._is_unchanged(step, answer, each) for each in templates):
            return outcome
        if isinstance(outcome, Finding):
            found = None
            if not any(map(secrets_in, templates)):
                found = await read_anew(self.task(self._run, step), outcome.result, self.prepared)
            if found is None:
                self._stop_at(step, answer.request, _BEHIND_A_MASK)
            return found
        if not same and _was_misread(outcome):
            self._stop_at(step, answer.request, _NOT_KEPT)
            return None
        return outcome

    async def _answer_with(self, effect: d.Execute, outcome: Outcome, answer: Answer) -> None:
        if (step := self.step(self._run.id, effect)) is None:
            return
        if step.question is not None:
            if (found := await self._read(step, outcome, answer)) is None:
                return
            outcome = found
        # A crash loses its attempts all at once, before any of them can stop the others.
        if answer.lost and isinstance(outcome, Fail):
            running = {s.id: self._open[s.id] for s in self._run.open.values() if s.state is RUNNING}
            alive = {s for s, other in running.items() if not other.lost or other.ended[0] != answer.ended[0]}
            self.decide(self._run.id, d.Recover(alive))
        else:
            self.end(self._run.id, effect.step, outcome)

    def _give_up_at(self, due: Time, step: Step, answer: Answer) -> None:
        def give_up(ticket: int) -> None:
            if self._run.steps.get(step.id) is step and step.ticket == ticket:
                self._stop_at(step, answer.request, _CANCELLED)

        self.clock.at((due[0], LAST), partial(give_up, step.ticket))

    def send(self, command: c.Command) -> None:
        """A child run is not replayed: it ends as it was recorded to. A parent is not answered."""
        if not isinstance(call := command, c.CallChild):
            return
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
                acted=answer.child.acted,
            )
        cut_short = answer.stopping and not isinstance(answer.outcome, Emit | Fail)
        if call.cancel and not answer.stopping:
            super().send(replace(ended, status="cancelled", error=None))
        elif call.cancel and cut_short:
            self.clock.at(answer.ended, partial(self.deliver, ended))
        elif cut_short:
            self._give_up_at(self._due(answer), step, answer)
        elif not call.cancel:
            self.clock.at(self._due(answer), partial(self.deliver, ended))


def _goes_alike(one: Action, other: Action) -> bool:
    """For a far side that is named by a secret, which a stand-in does not lead to."""
    return (one.slug, one.config, one.connection) == (other.slug, other.config, other.connection)


def _not_waited_for(far_side: str | None) -> str:
    return f"it would not wait for {far_side}, to which the recorded run sent nothing at that point"


def _was_misread(outcome: Outcome) -> bool:
    """Whether a question may have failed in its own expressions. The far side's failures have a status."""
    return isinstance(outcome, Fail) and outcome.error.kind == "data" and outcome.error.status is None


def _failed_alike(recorded: Answer, prepared: Prepared) -> bool:
    was, now = recorded.outcome, prepared.outcome
    return isinstance(was, Fail) and isinstance(now, Fail) and was.error.code == now.error.code
