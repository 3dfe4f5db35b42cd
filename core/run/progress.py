"""Moves a run on as far as it can go without a result, a timer or a person."""

from .. import events as e
from ..decision import Prepare
from ..graph import merges_after_success
from ..values import Elements, Fields, literal
from . import ending, failures, reopening, steps
from .decider import Decider
from .fallout import withdrawn_results
from .state import CLOSED, Frame, Loop, Run, Step
from .tasks import may_start


def advance(decider: Decider) -> None:
    run, agenda = decider.run, decider.agenda
    if run.reopening and not reopening.reopen_some(decider):
        return
    while run.status == "running":
        while agenda:
            subject = agenda.popleft()
            if isinstance(subject, Frame):
                if run.stop is None:
                    _examine(decider, subject)
            elif run.stop is None or subject.phase != "main":
                _attend(decider, subject)
            elif decider.exhausted:
                decider.wake_run(decider.moment.now)
                return
            else:
                _halt(decider, subject)
        if run.in_flight:
            return
        if run.stop is not None and not run.in_phase:
            # An earlier decision may have had no room to halt them all.
            agenda.extend(step for step in run.open.values() if _between_attempts(step))
        if not agenda and not ending.conclude(decider):
            return


def _attend(decider: Decider, step: Step) -> None:
    run, status = decider.run, step.status
    if status == "ready" or (status == "waiting" and (step.due_at or 0) <= decider.moment.now):
        if may_start(run, step) and not (step.frame.deferred and reopening.apply_deferred(decider, step)):
            decider.decision.effects.append(Prepare(step.id, step.ticket))
    elif status in ("waiting", "sleeping"):
        decider.wake(step, step.due_at or 0)
    elif status == "calling":
        steps.call_child(decider, step)
    elif status == "failing":
        failures.request_substitute(decider, step)
    if step.loop is not None and step.frame.state == "running" and status != "dropped":
        _turn(decider, step.loop)


def _halt(decider: Decider, step: Step) -> None:
    """The run is stopping. A step that never began stays as it is, for a resume to start."""
    if step.status == "calling":
        steps.call_child(decider, step)
    elif step.status in ("running", "sleeping"):
        if not steps.finishes_first(decider, step):
            steps.cancel(decider, step)
    elif _between_attempts(step):
        steps.cancel(decider, step)


def _between_attempts(step: Step) -> bool:
    return step.status in ("waiting", "failing") or (step.status == "ready" and step.attempts > 0)


def _turn(decider: Decider, loop: Loop) -> None:
    """Start as many bundles as the loop may, those to be taken up again first; or go on past it."""
    step, page = loop.step, loop.page
    while loop.running < page.concurrency and (loop.queue or loop.cursor < loop.total):
        if not decider.may_start_bundle:
            decider.wake(step, decider.moment.now)
            return
        decider.record(e.BundleStarted(*step.where, loop.queue[0] if loop.queue else loop.cursor))
    if step.status != "looping" or loop.busy or loop.held_by_records:
        return
    if page.memo is not None:
        decider.record(e.PageRequested(*step.where))
        return
    tally = loop.tally
    counts = loop.total, tally["succeeded"], tally["failed"], tally["parked"]
    fields = dict(zip(("total", "succeeded", "failed", "parked"), map(literal, counts), strict=True))
    results = Elements(
        tuple(loop.results[index] for index in sorted(loop.results.keys() - withdrawn_results(loop)))
    )
    decider.record(
        e.LoopFinished(*step.where, *counts, decider.fitted(Fields({**fields, "results": results})))
    )


def _examine(decider: Decider, frame: Frame) -> None:
    """Close the frame's settled records, release its merges, and end it if nothing in it is active."""
    if frame.state != "running" or (frame.loop is not None and not _alive(frame.loop)):
        return
    for step in frame.recorded:
        if step.status in CLOSED and not _routing(step):
            steps.resolve(decider, step)
    if frame.merges:
        _release_merges(decider, frame)
    if frame.loop is not None and frame.idle:
        status = _bundle_status(frame)
        decider.record(e.BundleFinished(*frame.loop.step.where, frame.bundle[-1], status, frame.status))


def _alive(loop: Loop) -> bool:
    return loop.step.loop is loop and loop.step.status != "dropped"


def _routing(step: Step) -> bool:
    """Whether the error route that the step began may still reach a directive."""
    if step.route is None or not step.route.undirected:
        return False
    return any(step.route in other.origins() for other in step.frame.open.values())


def _bundle_status(frame: Frame) -> e.BundleStatus:
    if frame.records:
        return "parked"
    for step in frame.steps.values():
        if step.status in ("routed", "ignored", "discarded"):
            return "failed"
    return "succeeded"


def _release_merges(decider: Decider, frame: Frame) -> None:
    gathering = [merge for merge in frame.merges if merge.status == "gathering"]
    for merge in gathering:
        if not any(_can_reach(decider.run, step, merge) for step in frame.open.values()):
            decider.record(e.MergeReleased(*merge.where))
    if gathering and not frame.records and frame.idle:
        # They wait only for one another, through error routes, so the first in the graph goes.
        order = list(decider.run.plan.nodes)
        decider.record(e.MergeReleased(*min(gathering, key=lambda merge: order.index(merge.node.id)).where))


def _can_reach(run: Run, step: Step, merge: Step) -> bool:
    if step is merge:
        return False
    if merge.node.id in step.node.merges:
        return True
    # A directive at the end of an error route can still make the step that began it emit.
    origins = (origin.step for origin in step.origins() if origin.undirected)
    return any(
        s.frame is merge.frame and merge.node.id in merges_after_success(run.plan, s.node) for s in origins
    )
