"""What the world did to a run: the far sides' answers and the operators' orders, each with its time."""

from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ...core import events as e
from ...core.attempts import Emit, Fail, FanOut, Outcome, Sleep, TimedOut
from ...core.clock import Instant
from ...core.machine import State
from ...core.plan import Action
from ...core.run.resume.reopening import ENGINE
from ...core.run.state import Run, Step
from ...core.run.step_state import Ready
from ...core.values import Inline, Value
from ...expressions.template import compile_template
from ...log.histories import Histories
from ...nodes.catalog import uses_input
from ...runtime.memory.clock import Time
from ...runtime.secrets.concealment import without_passwords
from .comparison import Ending, Endings, Place, Request, place_of


@lru_cache(maxsize=4096)
def secrets_in(template: str) -> tuple[str, ...]:
    return tuple(sorted(compile_template(template).secrets))


def given_to(step: Step, run: Run) -> tuple[object, ...]:
    """What a step's expressions work on, apart from other nodes' outputs."""
    action = step.action
    return action.slug, action.config, action.idempotency_key, run.plan.vars, step.input, step.frame.item


def decided_by_secret(action: Action) -> bool:
    """A condition that reads a secret cannot be evaluated again, so it is answered like a request."""
    return action.slug in ("check", "switch") and bool(secrets_in(action.config))


def request_of(step: Step, config: Value | None, key: str | None) -> Request:
    action = step.action
    reads_input = uses_input(action)
    if decided_by_secret(action):
        config, reads_input = Inline(action.config), True
    # A recorded config masks its credentials, so a change to them shows only in the definition.
    credentials = secrets_in(action.config) + without_passwords(action.config)[1]
    given = step.input if reads_input else None
    return Request(action.slug, config, key, given, step.attempts.memo, credentials)


@dataclass(slots=True, eq=False)
class Answer:
    """One recorded attempt. It has no `outcome` if it was cancelled before the far side answered."""

    request: Request
    template: str
    given: tuple[object, ...]
    timeout_seconds: float
    per_second: float | None
    opens_set: bool  # it was no retry
    resumed: bool  # it was the first attempt after a resume
    started: Time
    ended: Time
    outcome: Outcome | None = None
    child: e.ChildReturned | None = None
    stopping: bool = False  # the run was stopping, or the child overdue, when it ended
    lost: bool = False
    used: bool = False


@dataclass(slots=True)
class Intervention:
    """What an operator, or the run's parent, asked for: an event, and those that say what it was about."""

    event: e.Event
    after_end: bool
    steps: list[e.StepEvent] = field(default_factory=list)
    recomputed: list[e.OutputRecomputed] = field(default_factory=list)
    undone_keys: tuple[e.UndoneKey, ...] = ()  # taken over from relatives
    held_back: bool = False  # a discard that ended the run, as a relative had done the rest


class Recording:
    run: Run
    last_at: Instant

    def __init__(self) -> None:
        self.undone_keys: tuple[e.UndoneKey, ...] = ()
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

    @classmethod
    async def of(cls, histories: Histories, run: str) -> "Recording":
        recording = cls()
        recording.run = await histories.run(run, watch=recording._note)
        return recording

    def _note(self, event: e.Event, run: State) -> None:
        assert isinstance(run, Run)
        body, self.last_at = event.body, event.at
        self._note_intervention(event)
        if isinstance(body, e.StepEvent):
            self._note_step(event, body, run)
            if ending := self._endings.of(event):
                self.endings[place_of(body)].append(ending)
        elif isinstance(body, e.UndoneKeysInherited) and self._collecting:
            self._collecting.undone_keys += body.keys
        elif isinstance(body, e.UndoneKeysInherited):
            self.undone_keys += body.keys
        elif isinstance(body, e.RunFinished):
            self.statuses.append(body.status)
        if run.stop is not None and not self._was_stopping:
            for step in run.open.values():
                if isinstance(step.state, Ready):
                    self.unstarted[place_of(step)].append((event.at, event.seq))
        self._was_finished, self._was_stopping = run.finished, run.stop is not None

    def _note_step(self, event: e.Event, body: e.StepEvent, run: Run) -> None:
        now = event.at, event.seq
        if isinstance(body, e.AttemptStarted):
            step = run.steps[body.step]
            request = request_of(step, body.config, body.idempotency_key)
            if body.overruled:
                self.overruled.setdefault((body.node, body.phase), event.at)
            first, resumed = step.attempts.tries == 1, body.step in self._reopened
            self._reopened.discard(body.step)
            self._latest[body.step] = Answer(
                request,
                step.action.config,
                given_to(step, run),
                body.timeout_seconds,
                step.node.per_second,
                first,
                resumed,
                now,
                now,
            )
            self.answers[place_of(body)].append(self._latest[body.step])
            return
        if isinstance(body, e.StepReopened):
            self._reopened.add(body.step)
        answer = self._latest.get(body.step)
        if answer is None:
            return
        if isinstance(body, e.AttemptEnded):
            answer.ended = now
            answer.stopping |= run.stop is not None
        match body:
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
            case e.RetryScheduled() if isinstance(answer.outcome, Fail):
                answer.outcome = replace(answer.outcome, stops_run=False)
            case e.RetryDeclined() if isinstance(answer.outcome, Fail):
                step = run.steps[body.step]
                counted = step.attempts.tries - step.attempts.losses
                final = body.why == "exhausted" and counted < step.action.retry.max_attempts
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
            case e.RunResumed() if body.actor != ENGINE or body.parent_attempt is not None:
                self._begin(event)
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
        self._collecting = Intervention(event, self._was_finished)
        self.interventions.append(self._collecting)
        return self._collecting


def _only_opens_a_pass(intervention: Intervention) -> bool:
    body = intervention.event.body
    return isinstance(body, e.RunResumed) and body.scope == "records" and not intervention.steps


def _ends_a_discard(intervention: Intervention, cancel: e.CancelRequested) -> bool:
    by_itself = cancel.actor == ENGINE and intervention.after_end
    return by_itself and bool(intervention.steps) and _only_discards(intervention)


def _only_discards(intervention: Intervention) -> bool:
    steps = intervention.steps
    return _only_opens_a_pass(intervention) or (bool(steps) and isinstance(steps[0], e.IncompleteDiscarded))
