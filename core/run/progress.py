"""Moves a run on as far as it can go without a result, a timer or a person."""

from .. import events as e
from ..graph import merges_after_success
from ..values import Elements, Fields, literal
from . import claims, ending, failures, holds, questions, steps
from .decider import Decider
from .resume import corrections, given_up, reopening
from .state import Frame, Loop, Run, Step
from .step_state import DISCARDED, DROPPED, FAILING, IGNORED, ROUTED, WAITING, Failing, InFlight, Ready
from .tasks import may_start


def advance(decider: Decider) -> None:
    run, agenda = decider.run, decider.agenda
    if run.reopening and not reopening.reopen_some(decider):
        return
    while run.status == "running":
        if run.claims.to_regain and run.stop is None:
            claims.regain(decider)
            return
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
        if run.stop is not None and not run.ledger.in_phase:
            # An earlier decision may have had no room to halt them all.
            agenda.extend(step for step in run.open.values() if _is_to_be_halted(step))
            if not agenda and any(step.asks for step in run.open.values()):
                return
        if not agenda and not ending.conclude(decider):
            return


def _attend(decider: Decider, step: Step) -> None:
    run, state = decider.run, step.state
    if type(state) is Ready:
        if state.due_at is not None and state.due_at > decider.moment.now:
            decider.wake(step, state.due_at)
        elif may_start(run, step) and not (step.frame.deferred and corrections.apply_deferred(decider, step)):
            steps.prepare(decider, step)
    elif type(state) is InFlight:
        if state.awaits in ("timer", "signal"):
            decider.wake(step, state.due_at or 0)
        elif state.awaits == "child":
            steps.call_child(decider, step)
    elif state is FAILING:
        failures.request_substitute(decider, step)
    if step.loop is not None and step.frame.state == "running" and state is not DROPPED:
        _turn(decider, step.loop)


def _halt(decider: Decider, step: Step) -> None:
    """The run is stopping. A step that never began stays as it is, for a resume to start."""
    if step.awaits == "child":
        steps.call_child(decider, step)
    elif step.asks and questions.is_put_off(decider, step):
        steps.cancel(decider, step)
    elif step.asks:
        holds.release(decider, step, "goes-on")
        _attend(decider, step)
    elif _between_attempts(step) or (step.awaits and not steps.finishes_first(decider, step)):
        steps.cancel(decider, step)
    elif not step.awaits:
        holds.release(decider, step, "dropped")


def _between_attempts(step: Step) -> bool:
    begun = step.attempts.count > 0 and not step.asks
    return isinstance(step.state, (Ready, Failing)) and begun


def _is_to_be_halted(step: Step) -> bool:
    return _between_attempts(step) or (step.held is not None and step.phase == "main")


def _turn(decider: Decider, loop: Loop) -> None:
    """Start as many bundles as the loop may, those to be taken up again first; or go on past it."""
    step, page = loop.step, loop.page
    while holds.has_room(loop):
        if not decider.may_start_bundle:
            decider.wake(step, decider.moment.now)
            return
        decider.record(e.BundleStarted(*step.where, loop.queue[0] if loop.queue else loop.cursor))
    if step.state is not WAITING or loop.busy or loop.held_by_records:
        return
    if page.memo is not None:
        decider.record(e.PageRequested(*step.where))
        return
    tally = loop.tally
    counts = loop.total, tally["succeeded"], tally["failed"], tally["parked"]
    fields = dict(zip(("total", "succeeded", "failed", "parked"), map(literal, counts), strict=True))
    collected = sorted(loop.results.keys() - given_up.lost_results(loop))
    results = Elements(tuple(loop.results[index] for index in collected))
    output = decider.fitted(Fields({**fields, "results": results}))
    decider.record(e.LoopFinished(*step.where, *counts, output))


def _examine(decider: Decider, frame: Frame) -> None:
    """Close the frame's settled records, release its merges, and end it if nothing in it is active."""
    if frame.state != "running" or (frame.loop is not None and not frame.loop.alive):
        return
    for step in frame.recorded:
        if step.closed and not _routing(step):
            steps.resolve(decider, step)
    if frame.merges:
        _release_merges(decider, frame)
    if frame.loop is not None and frame.idle:
        status = _bundle_status(frame)
        decider.record(e.BundleFinished(*frame.loop.step.where, frame.bundle[-1], status, frame.status))


def _routing(step: Step) -> bool:
    """Whether the error route that the step began may still reach a directive."""
    if step.route is None or not step.route.undirected:
        return False
    return any(step.route in other.origins() for other in step.frame.open.values())


def _bundle_status(frame: Frame) -> e.BundleStatus:
    if frame.records:
        return "parked"
    for step in frame.steps.values():
        if step.state is ROUTED or step.state is IGNORED or step.state is DISCARDED:
            return "failed"
    return "succeeded"


def _release_merges(decider: Decider, frame: Frame) -> None:
    gathering = [merge for merge in frame.merges if merge.state is WAITING]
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
