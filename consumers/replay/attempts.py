"""The attempts of a trial, each ended by a recorded answer.

Nodes are only ever prepared, which runs those that have no side effect. Nothing happens earlier than it did
in the recorded run, so that races end as they did, and an unchanged definition shows no difference.
"""

from dataclasses import replace
from functools import partial

from ...core import commands as c
from ...core import decision as d
from ...core.attempts import Call, Direct, Emit, Fail, Outcome, Sleep, TimedOut
from ...core.clock import after
from ...core.machine import State
from ...core.plan import Plan
from ...core.run.state import Run, Step
from ...core.run.step_state import RUNNING
from ...core.run.tasks import unused_key
from ...core.values import NULL
from ...expressions.template import compile_template
from ...nodes.catalog import Catalog
from ...runtime.memory.clock import LAST, Time
from ...runtime.memory.driver import MemoryDriver
from ...runtime.runner import Prepared
from .answers import Answers
from .comparison import Difference, Place, Request, place_of
from .orders import start_for
from .recording import Answer, Recording, decided_by_secret, given_to, request_of, secrets_in
from .sandbox import Overlay, StandIns
from .verdict import Unanswered, Verdict

_BEHIND_A_MASK = "it has changed, and depends on data that is masked for a secret"
_CANCELLED = "the recorded attempt was cancelled before it had one"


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
        self._open: dict[int, Answer] = {}  # by step: the answer to its latest attempt
        self._asked: set[tuple[int, int, bool]] = set()
        self._changed: set[Place] = set()
        self.others = d.Relatives()  # the run's relatives, as far as the recording tells of them
        self.plans[plan.revision] = plan
        self.decide(was.id, start_for(recording, plan))
        self._run = self.run(was.id)
        self.verdict = Verdict(self._run)

    def moment(self, state: State, request: c.Command | d.Notice) -> d.Moment:
        moment, recording = super().moment(state, request), self._recording
        places = {place for place, since in recording.overruled.items() if since <= moment.now}
        moment.overruled, moment.relatives = {recording.run.plan.revision: places}, self.others
        return moment

    def deliver(self, command: c.Command) -> None:
        """Other streams are not replayed, so the run has its turn as soon as it asks."""
        was = self._recording.run
        if command.stream == was.id:
            self.decide(was.id, command)
        elif isinstance(command, c.Enlist):
            last = self.run(was.id).last_succeeded_at
            super().send(c.Admit(workflow=command.workflow, run=was.id, last_succeeded_at=last))

    async def prepare(self, stream: str, effect: d.Prepare) -> None:
        if (step := self.startable(stream, effect)) is None:
            return
        place = place_of(step)
        following = self._answers.next_at(place)
        if following and effect.per_second and following.per_second == effect.per_second:
            effect = replace(
                effect, per_second=None
            )  # its recorded start has had that wait, beside other runs
        # A step that the recorded run was stopped before gets no chance to start sooner.
        stops = [time for time in self._recording.unstarted.get(place, ()) if time[0] >= self.clock.now]
        if times := [(at, seq + 1) for at, seq in stops[:1]] + ([following.started] if following else []):
            self.clock.at(min(times), partial(super().prepare, stream, effect))
        else:
            await super().prepare(stream, effect)

    def start_attempt(self, run: Run, step: Step, prepared: Prepared) -> None:
        place = place_of(step)
        following = self._answers.next_at(place)
        key = step.effect.key or (prepared.key and unused_key(run, step, prepared.key))
        if prepared.unmasked and not isinstance(prepared.outcome, Direct):
            # What a mask stands for is not known here, so an unchanged step does as it did.
            if following and self._is_unchanged(step, following):
                self._repeat(step, following, prepared)
                return
            if prepared.outcome and (prepared.computed or isinstance(prepared.outcome, Fail)):
                self.verdict.unanswered = Unanswered(place, step.attempts.count + 1, None, _BEHIND_A_MASK)
                return
        if not self._needs_answer(step, prepared, following):
            if following and (self._is_inline(step) or _failed_alike(following, prepared)):
                following.used = True
            super().start_attempt(run, step, prepared)
        elif answer := self._answer(place, step, request_of(step, prepared.config, key)):
            self._open[step.id] = answer
            call = prepared.outcome if isinstance(prepared.outcome, Call) else None
            # A call that a limit refused has no child whose end could be replayed.
            refused = call and answer.child is None and isinstance(answer.outcome, Fail)
            super().start_attempt(run, step, replace(prepared, outcome=answer.outcome if refused else call))

    def _is_unchanged(self, step: Step, recorded: Answer) -> bool:
        reads = compile_template(step.action.config).nodes  # None if it may read the output of any
        differing = {each.place.node for each in self.verdict.differences}
        unlisted = self.verdict.difference_count > len(self.verdict.differences)
        if (differing and reads is None) or (reads and (unlisted or reads & differing)):
            return False
        return recorded.given == given_to(step, self._run) and not (step.attempts.tries and recorded.resumed)

    def _repeat(self, step: Step, answer: Answer, prepared: Prepared) -> None:
        answer.used = True
        self._open[step.id], sent = answer, answer.request
        call = prepared.outcome if answer.child and isinstance(prepared.outcome, Call) else None
        prepared = replace(prepared, config=sent.config, key=sent.key, outcome=call)
        super().start_attempt(self._run, step, prepared)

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
            self.verdict.unanswered = Unanswered(place, step.attempts.count + 1, None, why)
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
            self.verdict.unanswered = Unanswered(place, step.attempts.count + 1, request, match.why)
        else:
            answer.used = True
        return answer

    def _due(self, answer: Answer) -> Time:
        return max(answer.ended, (self.clock.now + answer.ended[0] - answer.started[0], answer.ended[1]))

    def execute(self, stream: str, effect: d.Execute) -> None:
        answer = self._open[effect.step]
        outcome: Outcome | None = answer.outcome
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

    def _answer_with(self, effect: d.Execute, outcome: Outcome, answer: Answer) -> None:
        if self.step(self._run.id, effect) is None:
            return
        # A crash loses its attempts all at once, before any of them can stop the others.
        if answer.lost and outcome is answer.outcome:
            running = {s.id: self._open[s.id] for s in self._run.open.values() if s.state is RUNNING}
            alive = {s for s, other in running.items() if not other.lost or other.ended[0] != answer.ended[0]}
            self.decide(self._run.id, d.Recover(alive))
        else:
            self.end(self._run.id, effect.step, outcome)

    def _give_up_at(self, due: Time, step: Step, answer: Answer) -> None:
        def give_up(ticket: int) -> None:
            if self._run.steps.get(step.id) is step and step.ticket == ticket:
                place = place_of(step)
                self.verdict.unanswered = Unanswered(place, step.attempts.count, answer.request, _CANCELLED)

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


def _failed_alike(recorded: Answer, prepared: Prepared) -> bool:
    was, now = recorded.outcome, prepared.outcome
    return isinstance(was, Fail) and isinstance(now, Fail) and was.error.code == now.error.code
