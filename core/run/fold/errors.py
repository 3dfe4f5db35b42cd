"""Events that say what becomes of a failed step."""

import heapq

from ... import events as e
from ...plan import ERROR
from .. import tree
from ..state import Origin, Run, Step, Stop
from ..step_state import Record
from .phases import next_in_line
from .registry import step_event


def _count(run: Run, step: Step, body: e.ErrorSettled) -> None:
    step.error = body.error
    step.handled += body.handled
    run.handled_errors += body.handled


@step_event(e.StepFailed)
def _step_failed(run: Run, step: Step, body: e.StepFailed, event: e.Event) -> None:
    _count(run, step, body)
    if run.stop is None or run.stop.status == "succeeded":
        run.stop = Stop("failed", "run", body.error, step)
        run.touched += run.open.values()


@step_event(e.ErrorCommitted)
def _error_committed(run: Run, step: Step, body: e.ErrorCommitted, event: e.Event) -> None:
    _count(run, step, body)
    if run.stop is None:
        run.stop = Stop("succeeded", None)
        run.touched += run.open.values()


@step_event(e.ErrorRouted)
def _error_routed(run: Run, step: Step, body: e.ErrorRouted, event: e.Event) -> None:
    _count(run, step, body)
    step.route = Origin(step, body.error)
    tree.send(run, step, ERROR, body.error.as_value(), step.route)


@step_event(e.ErrorIgnored)
def _error_ignored(run: Run, step: Step, body: e.ErrorIgnored, event: e.Event) -> None:
    _count(run, step, body)
    run.touched.append(step.frame)


@step_event(e.OutputSubstituted)
def _output_substituted(run: Run, step: Step, body: e.OutputSubstituted, event: e.Event) -> None:
    _count(run, step, body)
    tree.emit(run, step, body.port, body.output)


@step_event(e.StepParked)
def _step_parked(run: Run, step: Step, body: e.StepParked, event: e.Event) -> None:
    _count(run, step, body)
    tree.set_record(run, step, Record(body.record, event.seq, event.seq, event.at, body.waits_for))
    step.attempts.outages += body.waits_for is not None
    if body.next_attempt_at is not None:
        heapq.heappush(run.completions, (body.next_attempt_at, step.id))
    if step.phase == "main":
        run.touched.append(step.frame)
        return
    if step.phase == "confirm":
        run.ledger.to_settle = None
    elif run.stop is None:
        run.stop = Stop("failed", None, body.error)
    else:
        run.stop.status, run.stop.error = "failed", run.stop.error or body.error
    next_in_line(run)
