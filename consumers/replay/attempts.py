"""The attempts of a trial, each ended by a recorded answer.

Nodes are only ever prepared, which runs those that have no side effect. Nothing happens earlier than it did
in the recorded run, so that races end as they did, and an unchanged definition shows no difference.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...core import commands as c
from ...core import decision as d
from ...core.attempts import Call, Direct, Emit, Fail, Outcome, Sleep, TimedOut
from ...core.clock import after
from ...core.run.state import Step
from ...core.run.tasks import may_start, task_for, unused_key
from ...core.values import NULL
from ...nodes.catalog import Catalog
from ...nodes.runner import Prepared, Runner
from .agenda import LAST, Agenda
from .answers import Answers
from .comparison import Difference, Place, Request
from .recording import Answer, Recording, Time, decided_by_secret, given_to, nodes_in, request_of, secrets_in
from .sandbox import Overlay, StandIns
from .verdict import Unanswered, Verdict

_BEHIND_A_MASK = "it has changed, and depends on data that is masked for a secret"
_CANCELLED = "the recorded attempt was cancelled before it had one"


class Attempts:
    """Carries out the core's effects that concern attempts. Where it has no answer, it tells the verdict."""

    def __init__(
        self,
        recording: Recording,
        verdict: Verdict,
        agenda: Agenda,
        decide: Callable[[c.Command | d.Signal], None],
        catalog: Catalog,
        payloads: Overlay,
        *,
        assuming: bool,
    ) -> None:
        self._recording = recording
        self._run = verdict.run
        self._verdict = verdict
        self._agenda = agenda
        self._decide = decide
        self._catalog = catalog
        self._assuming = assuming
        self._runner = Runner(catalog, payloads, StandIns(), clock=lambda: agenda.now)
        self._answers = Answers(recording)
        self._open: dict[int, Answer] = {}  # by step: the answer to its latest attempt
        self._asked: set[tuple[int, int, bool]] = set()
        self._changed: set[Place] = set()

    async def aclose(self) -> None:
        await self._runner.close()

    async def evaluate(self, effect: d.Evaluate) -> None:
        if step := self._current(effect.step, effect.ticket):
            outcome = await self._runner.substitute(task_for(self._run, step), effect.template)
            self._decide(d.Substitute(step.id, effect.ticket, outcome))

    async def prepare(self, effect: d.Prepare, patient: bool = True) -> None:
        run, step = self._run, self._current(effect.step, effect.ticket)
        if step is None or not may_start(run, step):
            return
        place = Place(*step.where[1:])
        following = self._answers.next_at(place)
        if patient:
            # A step that the recorded run was stopped before gets no chance to start sooner.
            stops = [time for time in self._recording.unstarted.get(place, ()) if time[0] >= self._agenda.now]
            times = [(at, seq + 1) for at, seq in stops[:1]] + ([following.started] if following else [])
            if times:
                self._agenda.at(min(times), partial(self.prepare, effect, patient=False))
                return
        task = task_for(run, step)
        prepared = self._runner.prepare_now(task) or await self._runner.prepare(task)
        key = step.key or (prepared.key and unused_key(run, step, prepared.key))
        start = d.StartAttempt(step.id, step.ticket, prepared.config, prepared.key, prepared.label)
        if prepared.unmasked and not isinstance(prepared.outcome, Direct):
            # What a mask stands for is not known here, so an unchanged step does as it did.
            if following and self._is_unchanged(step, following):
                self._repeat(step, following, start, prepared.outcome)
                return
            if prepared.outcome and (prepared.computed or isinstance(prepared.outcome, Fail)):
                self._verdict.unanswered = Unanswered(place, step.attempts + 1, None, _BEHIND_A_MASK)
                return
        if not self._needs_answer(step, prepared, following):
            if following and (self._is_inline(step) or _failed_alike(following, prepared)):
                following.used = True
            self._decide(replace(start, outcome=prepared.outcome))
        elif answer := self._answer(place, step, request_of(step, prepared.config, key)):
            self._open[step.id] = answer
            call = prepared.outcome if isinstance(prepared.outcome, Call) else None
            # A call that a limit refused has no child whose end could be replayed.
            refused = call and answer.child is None and isinstance(answer.outcome, Fail)
            self._decide(replace(start, outcome=answer.outcome if refused else call))

    def _is_unchanged(self, step: Step, recorded: Answer) -> bool:
        reads = nodes_in(step.action.config)
        differing = {each.place.node for each in self._verdict.differences}
        unlisted = self._verdict.difference_count > len(self._verdict.differences)
        if (differing and reads is None) or (reads and (unlisted or reads & differing)):
            return False
        return recorded.given == given_to(step, self._run) and not (step.tries and recorded.resumed)

    def _repeat(self, step: Step, answer: Answer, start: d.StartAttempt, outcome: Outcome | None) -> None:
        answer.used = True
        self._open[step.id] = answer
        call = outcome if answer.child and isinstance(outcome, Call) else None
        self._decide(replace(start, config=answer.request.config, key=answer.request.key, outcome=call))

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
                self._verdict.differ(Difference("request", place, match.instead.request, request))
            if self._assuming:
                answer = match.instead
                self._verdict.assumed += 1
        if answer is None:
            self._verdict.unanswered = Unanswered(place, step.attempts + 1, request, match.why)
        else:
            answer.used = True
        return answer

    def _due(self, answer: Answer) -> Time:
        return max(answer.ended, (self._agenda.now + answer.ended[0] - answer.started[0], answer.ended[1]))

    def execute(self, effect: d.Execute) -> None:
        answer = self._open[effect.step]
        outcome: Outcome | None = answer.outcome
        due = self._due(answer)
        limit = after(answer.started[0], effect.timeout_seconds)
        if effect.timeout_seconds < answer.timeout_seconds and answer.ended[0] > limit:
            outcome, due = TimedOut(), (after(self._agenda.now, effect.timeout_seconds), 0)
        elif isinstance(outcome, Sleep):
            outcome = replace(outcome, until=outcome.until + due[0] - answer.ended[0])
        if outcome is None:
            self._give_up_at(due, effect.step, effect.ticket, answer)
        else:
            self._agenda.at(
                due, partial(self._end, d.EndAttempt(effect.step, effect.ticket, outcome), answer)
            )

    def _end(self, ending: d.EndAttempt, answer: Answer) -> None:
        if self._current(ending.step, ending.ticket) is None:
            return
        # A crash loses its attempts all at once, before any of them can stop the others.
        if answer.lost and ending.outcome is answer.outcome:
            running = {s.id: self._open[s.id] for s in self._run.open.values() if s.status == "running"}
            alive = {s for s, other in running.items() if not other.lost or other.ended[0] != answer.ended[0]}
            self._decide(d.Recover(alive))
        else:
            self._decide(ending)

    def _give_up_at(self, due: Time, step_id: int, ticket: int, answer: Answer) -> None:
        def give_up() -> None:
            if step := self._current(step_id, ticket):
                place = Place(*step.where[1:])
                self._verdict.unanswered = Unanswered(place, step.attempts, answer.request, _CANCELLED)

        self._agenda.at((due[0], LAST), give_up)

    def call(self, call: c.CallChild) -> None:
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
            self._agenda.soon(partial(self._decide, replace(ended, status="cancelled", error=None)))
        elif call.cancel and cut_short:
            self._agenda.at(answer.ended, partial(self._decide, ended))
        elif cut_short:
            self._give_up_at(self._due(answer), step_id, step.ticket, answer)
        elif not call.cancel:
            self._agenda.at(self._due(answer), partial(self._decide, ended))

    def _current(self, step_id: int, ticket: int) -> Step | None:
        step = self._run.steps.get(step_id)
        return step if step is not None and step.ticket == ticket else None


def _failed_alike(recorded: Answer, prepared: Prepared) -> bool:
    was, now = recorded.outcome, prepared.outcome
    return isinstance(was, Fail) and isinstance(now, Fail) and was.error.code == now.error.code
