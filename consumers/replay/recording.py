"""What the world did to a run: the far sides' answers and the operators' orders, each with its time."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from ...core import events as e
from ...core.attempts import LOST, Emit, Fail, FanOut, Outcome, Respond, Sleep, TimedOut, timed_out
from ...core.attempts import Answer as Finding
from ...core.clock import Instant
from ...core.connection import Connection
from ...core.machine import State
from ...core.plan import Action
from ...core.policy import reason_not_to_retry
from ...core.run.holds import FAR_SIDE_DOWN, waits_out_outages
from ...core.run.resume.reopening import ENGINE
from ...core.run.state import Run, Step
from ...core.run.step_state import Ready
from ...core.values import Inline, Value
from ...expressions.template import compile_template
from ...log.histories import Histories
from ...nodes.catalog import uses_input
from ...runtime.memory.clock import Time
from ...runtime.secrets.concealment import without_passwords
from .claims import ClaimAnswers
from .comparison import Ending, Endings, Place, Request, next_place, place_of
from .connections import Connections
from .delays import Delays
from .holds import Holds


@lru_cache(maxsize=4096)
def secrets_in(template: str) -> tuple[str, ...]:
    return tuple(sorted(compile_template(template).secrets))


def given_to(step: Step) -> tuple[object, ...]:
    """What a step's expressions work on, apart from variables and other nodes' outputs."""
    action = step.next_action
    own = action.slug, action.config, action.connection, action.idempotency_key
    return *own, step.input, step.frame.item


def templates_of(action: Action, connection: Connection | None) -> tuple[str, ...]:
    """What its config is made from."""
    return (action.config, connection.config) if connection else (action.config,)


def weighs_secret(template: str) -> bool:
    return "secrets" in compile_template(template).weighed


def decided_by_secret(action: Action, connection: Connection | None) -> bool:
    """If so, a stand-in may lead to another result than the secret did, and no mask would show that."""
    if action.slug in ("check", "switch"):
        return bool(secrets_in(action.config))
    return any(map(weighs_secret, templates_of(action, connection)))


def request_of(step: Step, config: Value | None, key: str | None, connection: Connection | None) -> Request:
    action = step.next_action
    # A recorded config masks its credentials, so a change to them shows only in the definition.
    templates = templates_of(action, connection)
    secrets = sorted({name for each in templates for name in secrets_in(each)})
    passwords = [password for each in templates for password in without_passwords(each)[1]]
    given, memo = step.input if uses_input(action) else None, None if step.question else step.attempts.memo
    return Request(action.slug, config, key, given, memo, (*secrets, *passwords))


@dataclass(slots=True, eq=False)
class Answer:
    """One recorded attempt or question. It has no `outcome` if it was cancelled before it got one."""

    request: Request
    action: Action  # the step's, which has its `reconcile`
    given: tuple[object, ...]
    vars: str
    item: Value | None
    timeout_seconds: float
    per_second: float | None
    opens_set: bool  # it was no retry
    resumed: bool  # it was the first attempt after a resume
    started: Time
    ended: Time
    far_side: str | None
    connection: Connection | None
    probe: bool
    held: bool  # still, as it started
    waits_out: bool  # an outage would have held it
    outcome: Outcome | None = None
    child: e.ChildReturned | None = None
    stopping: bool = False  # the run was stopping, or the child overdue, when it ended
    lost: bool = False
    used: bool = False


@dataclass(slots=True)
class Intervention:
    """What an operator, a link, a parent, an outage's end or a restore did: an event, and its subjects."""

    event: e.Event
    after_end: bool
    steps: list[e.StepEvent] = field(default_factory=list)
    recomputed: list[e.OutputRecomputed] = field(default_factory=list)
    undone_keys: tuple[e.UndoneKey, ...] = ()  # taken over from relatives
    held_back: bool = False  # a discard that ended the run, as a relative had done the rest

    @property
    def follows_outage(self) -> bool:
        body = self.event.body
        return isinstance(body, e.RunResumed) and _is_automatic(body)


class Recording:
    run: Run
    last_at: Instant
    _started_at: Instant

    def __init__(self, connections: Connections) -> None:
        self.connections = connections
        self.holds = Holds()
        self.claims = ClaimAnswers()
        self.delays = Delays()
        self.undone_keys: tuple[e.UndoneKey, ...] = ()
        self.began_set_back = False
        self.answers: defaultdict[Place, list[Answer]] = defaultdict(list)
        self.endings: defaultdict[Place, deque[Ending]] = defaultdict(deque)
        self.unstarted: defaultdict[Place, list[Time]] = defaultdict(list)
        """When the run stopped with a step that had yet to start its next attempt."""
        self.interventions: list[Intervention] = []
        self.overruled: dict[tuple[str, e.Phase], Instant] = {}
        """Since when the attempts of each node and phase ran once against their plan."""
        self.statuses: list[e.RunStatus] = []
        self._endings = Endings()
        self._latest: dict[int, Answer] = {}
        self._reopened: set[int] = set()
        self._was_finished = self._was_stopping = False
        self._collecting: Intervention | None = None
        self._automatic: Intervention | None = None

    @classmethod
    async def of(
        cls,
        histories: Histories,
        run: str,
        connections: Connections | None = None,
        until_seq: int | None = None,
    ) -> "Recording":
        recording = cls(connections or Connections())
        recording.run = await histories.run(run, until_seq=until_seq, watch=recording._note)
        return recording

    def item_at(self, place: Place) -> Value | None:
        """The item of that bundle, as its first attempt there saw it."""
        return next((answer.item for answer in self.answers.get(place, ())), None)

    def rename(self, nodes: Mapping[str, str]) -> None:
        """Have what the run got, and was told, count for these nodes under their new ids."""
        records: list[dict[Place, Any]] = [self.answers, self.unstarted]
        for by_place in records:
            for place in [place for place in by_place if place.node in nodes]:
                by_place[place._replace(node=nodes[place.node])] = by_place.pop(place)
        for order in self.interventions:
            order.steps = [replace(each, node=nodes.get(each.node, each.node)) for each in order.steps]

    def _note(self, event: e.Event, run: State) -> None:
        assert isinstance(run, Run)
        body, self.last_at = event.body, event.at
        self._note_intervention(event)
        self.delays.note(event, run)
        if isinstance(body, e.StepEvent):
            self._note_step(event, body, run)
            if step := run.steps.get(body.step):
                self.holds.note(event, body, step)
            if ending := self._endings.of(event):
                self.endings[place_of(body)].append(ending)
        elif isinstance(body, e.UndoneKeysInherited) and self._collecting:
            self._collecting.undone_keys += body.keys
        elif isinstance(body, e.UndoneKeysInherited):
            self.undone_keys += body.keys
        elif isinstance(body, e.ClaimChanging | e.ClaimAnswered):
            self.claims.note(event, body)
        elif isinstance(body, e.RunFinished):
            self.statuses.append(body.status)
        if run.stop is not None and not self._was_stopping:
            for step in run.open.values():
                if isinstance(step.state, Ready) and step.question is None:
                    self.unstarted[place_of(step)].append((event.at, event.seq))
        self._was_finished, self._was_stopping = run.finished, run.stop is not None

    def _note_start(self, event: e.Event, body: e.AttemptStarted | e.QuestionAsked, run: Run) -> None:
        step, now = run.steps[body.step], (event.at, event.seq)
        key = revision = None
        first, resumed = step.tally.tries == 1, body.step in self._reopened
        if isinstance(body, e.AttemptStarted):
            key, revision = body.idempotency_key, body.connection_revision
            self._reopened.discard(body.step)
            if body.overruled:
                self.overruled.setdefault((body.node, body.phase), event.at)
        else:
            resumed &= first
        connection = self.connections.find(step.next_action.connection, event.at, revision)
        self._latest[body.step] = Answer(
            request_of(step, body.config, key, connection),
            step.action,
            given_to(step),
            run.plan.vars,
            step.frame.item,
            body.timeout_seconds,
            step.node.per_second,
            first,
            resumed,
            now,
            now,
            body.far_side,
            connection,
            body.probe,
            step.held is not None,
            waits_out_outages(run, step),
        )
        self.answers[next_place(step)].append(self._latest[body.step])

    def _note_step(self, event: e.Event, body: e.StepEvent, run: Run) -> None:
        now = event.at, event.seq
        if isinstance(body, e.AttemptStarted | e.QuestionAsked):
            self._note_start(event, body, run)
            return
        if isinstance(body, e.StepReopened):
            self._reopened.add(body.step)
            self._latest.pop(body.step, None)
        answer = self._latest.get(body.step)
        if answer is None:
            return
        if isinstance(body, e.AttemptEnded | e.QuestionAnswered | e.QuestionFailed):
            answer.ended = now
            answer.stopping |= run.stop is not None
        match body:
            case e.Responded():
                answer.outcome = Respond(body.response)
            case e.AttemptSucceeded() if isinstance(answer.outcome, Respond):
                pass
            case e.AttemptSucceeded() if body.port is not None and body.output is not None:
                answer.outcome = Emit(body.output, body.port)
            case e.AttemptSucceeded() if body.phase != "main":
                answer.outcome = Emit(Inline("null"))
            case e.LoopStarted():
                settings = body.concurrency, body.batch_size, body.collect, body.wait_for_parked
                answer.outcome = FanOut(body.items, *settings, body.memo)
            case e.WaitStarted() if body.memo is not None:
                answer.outcome = Sleep(body.due_at, body.memo)
            case e.WaitStarted():
                answer.outcome, answer.ended = Sleep(body.due_at), now
                del self._latest[body.step]
            case e.AttemptTimedOut():
                answer.outcome = TimedOut()
            case e.AttemptFailed() | e.AttemptLost():
                error = body.error if answer.child else replace(body.error, cause=None)
                answer.lost = isinstance(body, e.AttemptLost)
                # Every other failure is followed by a decision about a retry.
                answer.outcome = Fail(error, getattr(body, "retry_after_seconds", None), stops_run=True)
            case e.QuestionAnswered():
                answer.outcome = Finding(body.result, body.output)
            case e.QuestionFailed():
                answer.lost = body.error.code == LOST.code
                expired = body.error.message == timed_out(run.steps[body.step].next_action).message
                answer.outcome = TimedOut() if expired else Fail(body.error)
            case e.RetryScheduled() | e.QuestionScheduled() if isinstance(answer.outcome, Fail):
                answer.outcome = replace(answer.outcome, stops_run=False, excuse=body.excuse)
            case e.RetryScheduled() | e.QuestionScheduled() if isinstance(answer.outcome, TimedOut):
                answer.outcome = TimedOut(body.excuse)
            case e.RetryDeclined() if isinstance(answer.outcome, Fail):
                final = _was_final(run.steps[body.step], answer.outcome, body.why)
                expected = body.why == "expected"
                answer.outcome = replace(answer.outcome, stops_run=False, final=final, expected=expected)
            case e.ChildOverdue():
                answer.stopping = True
            case e.ChildReturned():
                answer.child = body

    def _note_intervention(self, event: e.Event) -> None:
        body, collecting = event.body, self._collecting
        same_order = collecting is not None and collecting.event.at == event.at
        match body:
            case e.RunStarted():
                self._started_at = event.at
            case e.RunResumed() if _is_automatic(body):
                self._automatic = Intervention(event, self._was_finished)
            case e.LogSetBack() if event.seq == 2 and event.at == self._started_at:
                self.began_set_back = True
            case e.RunResumed() | e.SignalReceived() | e.LogSetBack():
                self._begin(event)
            # An automatic completion comes of the definition, but the end of an outage comes from outside.
            case e.StepReopened(automatic=False) if self._automatic and body.record:
                self._collecting, self._automatic = self._automatic, None
                self._collecting.steps.append(body)
                self.interventions.append(self._collecting)
            case e.CancelRequested() if collecting and same_order and _ends_a_discard(collecting, body):
                collecting.held_back = True
            case e.CancelRequested():
                if collecting and same_order and _only_opens_a_pass(collecting):
                    self.interventions.pop()
                    self._was_finished = collecting.after_end
                self._begin(event)
            case e.IncompleteDiscarded() if body.choice != "superseded":
                if not (collecting and same_order and _only_discards(collecting)):
                    collecting = self._begin(event)
                collecting.steps.append(body)
            case e.StepReopened(automatic=False) | e.OutputSupplied() | e.EditDeferred() if (
                collecting and same_order
            ):
                collecting.steps.append(body)
            case e.OutputRecomputed() if collecting:
                collecting.recomputed.append(body)

    def _begin(self, event: e.Event) -> Intervention:
        self._collecting, self._automatic = Intervention(event, self._was_finished), None
        self.interventions.append(self._collecting)
        return self._collecting


def _was_final(step: Step, fail: Fail, why: e.Why) -> bool:
    """Whether the failure itself ruled out another try, which no event says."""
    action, tally = step.next_action, step.tally
    if fail.error.code == FAR_SIDE_DOWN:
        return True
    if step.question:
        return reason_not_to_retry(action, tally.tries, tally.losses, fail) is None
    return why == "exhausted" and tally.tries - tally.losses < action.retry.max_attempts


def _is_automatic(resumed: e.RunResumed) -> bool:
    return resumed.actor == ENGINE and resumed.parent_attempt is None


def _only_opens_a_pass(intervention: Intervention) -> bool:
    body = intervention.event.body
    return isinstance(body, e.RunResumed) and body.scope == "records" and not intervention.steps


def _ends_a_discard(intervention: Intervention, cancel: e.CancelRequested) -> bool:
    by_itself = cancel.actor == ENGINE and intervention.after_end
    return by_itself and bool(intervention.steps) and _only_discards(intervention)


def _only_discards(intervention: Intervention) -> bool:
    steps = intervention.steps
    return _only_opens_a_pass(intervention) or (bool(steps) and isinstance(steps[0], e.IncompleteDiscarded))
