"""Takes each attempt from its preparation to its ending, and across a commit that fails."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ...core.attempts import TOO_LATE, Task
from ...core.decision import EndAttempt, Evaluate, FindKey, Notice, Prepare, StartAttempt, Substitute
from ...core.far_sides.visits import Visit
from ...core.run.state import Run, Step
from ...core.run.step_state import RUNNING
from ...core.run.tasks import task_before_steps, task_for
from .admission import Admission
from .background import Background
from .backlog import Backlog, Ready, Startable
from .control import Control
from .detached import DetachedAttempts
from .gate import Gate
from .journal import Journal, Pending
from .launcher import Launcher
from .pacing import Pacing
from .shared import Shared
from .streams import Attempt, Stream


class Dispatcher:
    def __init__(
        self,
        shared: Shared,
        control: Control,
        journal: Journal,
        background: Background,
        notify_each: Callable[[Sequence[tuple[Stream, Notice]]], None],
        wake: Callable[[], None],
    ) -> None:
        self._runner = shared.runner
        self._descendants = shared.descendants
        self._journal = journal
        self._background = background
        self._notify_each = notify_each
        self.backlog = Backlog(shared.descendants, wake)
        # Two engines can decide the same start, even at the same time by their clocks.
        self._writer = 1 + int(shared.random() * 2**48)
        self._pacing = Pacing(self.backlog, journal, background, self._start_calls)
        self._admission = Admission(
            control,
            shared.runner,
            shared.clock,
            self.backlog,
            journal,
            background,
            self._start_in_turn,
            notify_each,
            wake,
        )
        self.gate = Gate(shared.gates, background, wake, self._connect)
        self.launcher = Launcher(
            shared.runner,
            shared.clock,
            shared.descendants,
            background,
            self._admission.seconds_to_departure,
            self.gate.launched,
            self._end,
        )

    # Before an attempt

    @property
    def can_start(self) -> bool:
        return not self.backlog.stopping and (self.backlog.can_start or self.gate.room > 0)

    def start_some(self) -> None:
        self.backlog.start_some(self._start_unless_paced)

    def _start_unless_paced(self, steps: Iterable[Startable]) -> None:
        starting = []
        for each in steps:
            if each[1].per_second is not None:
                self._admission.wait_for_turn(*each)
            elif not self._pacing.delays(*each):
                starting.append(self._claim(*each))
        self._start(starting)

    def _start_calls(self, steps: Sequence[Ready]) -> bool:
        starting = [(found, None) for each in steps if (found := self.backlog.startable(*each))]
        self._start_in_turn(starting)
        return bool(starting)

    def _start_in_turn(self, steps: Sequence[tuple[Startable, Visit | None]]) -> None:
        starting = [self._claim(*found) for found, _ in steps]
        for (attempt, _), (_, visit) in zip(starting, steps, strict=True):
            attempt.paced = True
            if visit is not None:
                self._admission.carries(attempt, visit)
                if not attempt.live:  # its step was in line twice
                    attempt.stop()
        self._start([each for each in starting if each[0].live])

    def _claim(self, stream: Stream, ready: Prepare, run: Run, step: Step) -> tuple[Attempt, Task]:
        if earlier := stream.attempts.get(step.id):
            self._forget(earlier)
        attempt = Attempt(stream, ready, step.id, step.ticket, ready.runs_once, step.effect.key is not None)
        if step.phase == "main" and not step.asks:
            attempt.above = run.above
        self.backlog.add(attempt)
        return attempt, task_for(run, step)

    def _start(self, starting: Iterable[tuple[Attempt, Task]]) -> None:
        runner, prepared = self._runner, []
        for attempt, task in starting:
            attempt.needs_worker = runner.needs_worker(task)
            is_known = self._admission.connect(task)
            attempt.prepared = runner.prepare_now(task) if is_known and not attempt.needs_worker else None
            if attempt.prepared is None:
                attempt.task = self._background.spawn(self._prepare(attempt, task))
            else:
                prepared.append(attempt)
        self._begin(prepared)

    async def _prepare(self, attempt: Attempt, task: Task) -> None:
        await self._admission.connected(task)
        if attempt.needs_worker:
            # Before the attempt starts, so that the wait can neither time out nor leave a step in doubt.
            await attempt.take_worker_place(self._runner.worker_places)
        attempt.prepared = self._runner.prepare_now(task) or await self._runner.prepare(task)
        attempt.task = None
        self._begin([attempt])

    async def _once_informed(self, go_on: Callable[..., None], attempts: Sequence[Attempt]) -> None:
        await self._admission.informed()
        go_on([attempt for attempt in attempts if attempt.live], informed=True)

    def _begin(self, attempts: Sequence[Attempt], *, informed: bool = False) -> None:
        free, uninformed = [], []
        for attempt in attempts:
            prepared = attempt.prepared
            assert prepared is not None
            if prepared.far_side is not None:
                if not (informed := informed or self._admission.is_informed):
                    uninformed.append(attempt)
                    continue
                if not self._admission.admits(attempt, prepared.far_side):
                    self._forget(attempt)
                    continue
            if not attempt.runs_once or prepared.outcome is not None or attempt.outcome is not None:
                free.append(attempt)
            elif prepared.connects_first and prepared.key is None and not attempt.has_key:
                self.gate.approach(attempt)
            else:
                self.gate.join(attempt)
        if uninformed:
            self._background.spawn(self._once_informed(self._begin, uninformed))
        self._record_starts(free + self.gate.admit(), informed=informed)

    def _connect(self, attempt: Attempt) -> None:
        self.launcher.approach(attempt, self.gate.join)

    def _record_starts(self, attempts: Sequence[Attempt], *, informed: bool = False) -> None:
        # A hold may have begun while they connected, or stood in line.
        calling = [] if informed else [each for each in attempts if each.visit and each.outcome is None]
        if calling and not self._admission.is_informed:
            self._background.spawn(self._once_informed(self._record_starts, calling))
            attempts = [each for each in attempts if each not in calling]
        if not attempts:
            return
        starting = [each for each in attempts if each.visit is None or self._admission.still_goes(each)]
        if self._descendants.cancelled:
            startable = self.backlog.startable
            starting = [each for each in starting if startable(each.stream, each.ready)]
        self._notify_each([(attempt.stream, _start_of(attempt, self._writer)) for attempt in starting])
        for attempt in attempts:
            run = attempt.stream.state
            step = run.steps.get(attempt.step) if type(run) is Run else None
            if step is None or step.state is not RUNNING or attempt.order is None:
                self._forget(attempt)
            else:
                attempt.start = step.attempts.count, step.attempts.began_at, step.attempts.writer

    # After an attempt

    def _end(self, attempts: Sequence[Attempt]) -> None:
        has_visits = any(attempt.visit for attempt in attempts)
        self._record_endings(
            self._admission.judge(attempts, self._record_endings) if has_visits else attempts
        )

    def _record_endings(self, attempts: Sequence[Attempt]) -> None:
        ended, unstarted = [], []
        for attempt in attempts:
            if attempt.order is None:
                unstarted.append(attempt)
            elif self._forget(attempt):
                ended.append(attempt)
        if ended:
            endings = [(a.stream, EndAttempt(a.step, a.ticket, a.outcome)) for a in ended if a.outcome]
            self._notify_each(endings)
            self._journal.open().endings += ended
        # One that ended as it got ready has sent nothing, so its start and its ending go together.
        self._record_starts([attempt for attempt in unstarted if attempt.live])

    def abort(self, stream: Stream, step: int, pending: Pending) -> None:
        """What has been sent goes on until its ending is durable, since that commit may fail."""
        if (attempt := stream.attempts.get(step)) is None:
            return
        if attempt.sent:
            pending.then.append(partial(self._forget, attempt))
        else:
            self._forget(attempt)
            pending.endings.append(attempt)

    def stop_starting(self, streams: Iterable[Stream]) -> None:
        """Steps that are only being prepared have no event yet, so the next owner simply starts them."""
        self.backlog.stopping = True
        for stream in streams:
            for attempt in [attempt for attempt in stream.attempts.values() if attempt.order is None]:
                self._forget(attempt)

    def abandon(self, stream: Stream) -> None:
        stream.ready = None
        for attempt in list(stream.attempts.values()):
            self._forget(attempt)

    def _forget(self, attempt: Attempt) -> bool:
        if not attempt.live:
            return False
        self.backlog.remove(attempt)
        attempt.stop()
        if attempt.runs_once:
            self.gate.leave(attempt)
        return True

    # Across a failed commit

    def close(self, streams: Iterable[Stream], detached: DetachedAttempts) -> None:
        """Attempts that have been sent go on, with nobody to tell of their ending for now."""
        self.backlog.stopping = True
        self.gate.close()
        detached.keep(self._journal.endings_in_doubt())
        for stream in streams:
            detached.keep(attempt for attempt in stream.attempts.values() if attempt.order is not None)
            for attempt in [each for each in stream.attempts.values() if each.sent and each.outcome is None]:
                del stream.attempts[attempt.step]
                attempt.tell = Attempt.stop
                self._background.spare(attempt.task)

    def take_back(self, stream: Stream, detached: DetachedAttempts) -> list[Attempt]:
        if type(run := stream.state) is not Run:
            return []
        alive = detached.take(run)
        for attempt in alive:
            attempt.stream, attempt.ticket = stream, run.steps[attempt.step].ticket
            self.backlog.add(attempt)
            if attempt.runs_once:
                self.gate.readmit(attempt)
        return alive

    def carry_on(self, alive: Sequence[Attempt]) -> None:
        for attempt in alive:
            if not attempt.sent and attempt.outcome is None and self._admission.has_lost_its_turn(attempt):
                attempt.outcome = TOO_LATE
        self._end([attempt for attempt in alive if attempt.outcome is not None])
        for attempt in [attempt for attempt in alive if attempt.live]:
            if attempt.sent:
                self.launcher.adopt(attempt)
            else:
                attempt.task = self._background.spawn(self._send_late(attempt))

    async def _send_late(self, attempt: Attempt) -> None:
        if attempt.needs_worker:
            await attempt.take_worker_place(self._runner.worker_places)
        attempt.task = None
        self._journal.open().attempts.append(attempt)

    # Expressions outside an attempt

    def evaluate(self, stream: Stream, order: Evaluate) -> None:
        assert isinstance(stream.state, Run)
        step = stream.state.steps.get(order.step)
        if step is not None and step.ticket == order.ticket:
            self._background.spawn(self._substitute(stream, order, task_for(stream.state, step)))

    async def _substitute(self, stream: Stream, order: Evaluate, task: Task) -> None:
        outcome = await self._runner.substitute(task, order.template)
        self._notify_each([(stream, Substitute(order.step, order.ticket, outcome))])

    def find_key(self, stream: Stream, order: FindKey) -> None:
        assert isinstance(stream.state, Run)
        self._background.spawn(self._find_key(stream, order, task_before_steps(stream.state)))

    async def _find_key(self, stream: Stream, order: FindKey, task: Task) -> None:
        self._notify_each([(stream, await self._runner.find_key(task, order.template))])


def _start_of(attempt: Attempt, writer: int) -> StartAttempt:
    its = attempt.prepared
    assert its is not None
    outcome = attempt.outcome or its.outcome
    request = its.config, its.key, its.label, outcome, writer
    target = its.far_side, its.connection_revision, attempt.visit is not None and attempt.visit.probe
    return StartAttempt(attempt.step, attempt.ticket, *request, *target, its.nodes)
