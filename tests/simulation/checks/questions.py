"""Invariants 21 and 22: a step in doubt asks and is told the truth, since nothing is sent late."""

from mulligan.core import events as e
from mulligan.core.clock import after
from tests.simulation.checks.attempts import _by_attempt, _runs_once
from tests.simulation.checks.calls import ENDINGS, STARTS, STOPS, name_of


def answers_agree_with_the_ledger(simulation):
    """A wrong no is a question that came too soon. Only clocks that disagree may cause one."""
    writes = {
        (each.run, each.step, each.attempt): each for each in simulation.far_side.ledger if each.receipt
    }
    for entry in simulation.replay.of(e.QuestionAnswered):
        write = writes.get((entry.event.stream, entry.body.step, entry.body.attempt))
        if entry.body.found and write is None:
            yield f"{name_of(entry)} finds a write that has not happened"
        elif write and not entry.body.found and entry.decided < simulation.world.steady_until:
            yield f"{name_of(entry)} denies {write.receipt}, which showed at {write.shows_at:.2f}"


def steps_in_doubt_ask(simulation):
    """Before anything else becomes of them."""
    replay = simulation.replay
    starts, doubtful = _by_attempt(replay, e.AttemptStarted), set()
    for entry in replay.of(e.StepEvent):
        body, step = entry.body, (entry.event.stream, entry.body.step)
        if step in doubtful and not isinstance(body, e.StepReleased):
            doubtful.remove(step)
            if not isinstance(body, e.QuestionScheduled):
                yield f"{name_of(entry)} is a {type(body).__name__} of a step that has yet to ask"
        if isinstance(body, ENDINGS) and body.phase == "main" and not isinstance(body, e.QuestionFailed):
            start, error = starts[*step, body.attempt], getattr(body, "error", None)
            action = replay.plans[start.event.revision].nodes[body.node].action
            if error and error.effect == "unknown" and action.reconcile and _runs_once(replay, start):
                doubtful.add(step)


def a_stopping_run_only_asks(simulation):
    for run in simulation.replay.runs:
        stopping = False
        for entry in simulation.replay.of(STOPS | e.RunResumed | e.AttemptStarted, run):
            if not isinstance(entry.body, e.AttemptStarted):
                stopping = isinstance(entry.body, e.CancelRequested | e.StepFailed)
            elif stopping and entry.body.phase == "main":
                yield f"{name_of(entry)} starts an attempt though the run is stopping"


def nothing_is_sent_after_its_deadline(simulation):
    """By the clock of the process that set the deadline."""
    deadlines = {}
    for entry in simulation.replay.of(STARTS):
        body, kind = entry.body, "write" if isinstance(entry.body, e.AttemptStarted) else "question"
        request = kind, entry.process, entry.event.stream, body.step, body.attempt
        deadlines.setdefault(request, []).append((entry.time, after(entry.event.at, body.timeout_seconds)))
    for visit in simulation.far_side.requests:
        starts = deadlines.get((visit.kind, visit.process, visit.run, visit.step, visit.attempt), ())
        if (own := [at for time, at in starts if time <= visit.time]) and visit.clock >= own[-1]:
            yield f"attempt {visit.attempt} of step {visit.step} of run {visit.run} sent a late {visit.kind}"
