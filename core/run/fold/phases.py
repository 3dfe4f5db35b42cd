"""Events of the rollback and commit phases."""

from collections import deque
from itertools import islice

from ... import events as e
from .. import ledger, tree
from ..state import Run, Step
from .registry import run_event


@run_event(e.RollbackStarted)
def _rollback_started(run: Run, body: e.RollbackStarted, event: e.Event) -> None:
    run.phase, run.to_settle = "undo", deque()
    for entry in ledger.to_roll_back(run, body.scope, body.by_bundle):
        entry.for_good = body.scope == "discarded"
        if entry.for_good and entry.node.undo and entry.step.entry is entry:
            for frame in entry.step.frame.outwards():
                frame.lost_work |= frame.forsaken
        if entry.node.undo:
            run.to_settle.append(entry)
        else:
            tree.release(run, entry)


@run_event(e.CommitStarted)
def _commit_started(run: Run, body: e.CommitStarted, event: e.Event) -> None:
    if run.stop is not None:
        _drop_the_rest(run)
    run.phase, run.to_settle = "confirm", deque()
    for entry in ledger.to_commit(run):
        if entry.node.confirm:
            run.to_settle.append(entry)
        else:
            tree.release(run, entry)


def _drop_the_rest(run: Run) -> None:
    """After `commit`, only parked steps are left to do, and the merges that wait for them."""
    run.stop = None
    for step in list(run.open.values()):
        if step.status == "gathering" and any(step.node.id in s.node.merges for s in step.frame.recorded):
            continue
        tree.set_status(run, step, "ignored")
        if step.loop is not None:
            step.loop.total = step.loop.cursor
    run.touched += run.everything_open()


@run_event(e.UndoRequested, e.ConfirmRequested)
def _settling_requested(run: Run, body: e.StepEvent, event: e.Event) -> None:
    assert run.to_settle
    entry = run.to_settle.popleft()
    entry.taken = True
    step = Step(body.step, entry.node, entry.step.frame, entry.output, entry.step, entry.step.origin)
    step.phase, step.entry = body.phase, entry
    tree.add_step(run, step)


def next_in_line(run: Run) -> None:
    """The next undo or confirm or, after the last, the steps that orders have set going meanwhile."""
    run.touched += islice((step for step in run.settling.values() if step.status == "ready"), 1)
    if not run.in_phase:
        run.touched += run.open.values()


def settled(run: Run, step: Step, done: bool) -> None:
    """An undo or a confirm has been done, or given up."""
    entry = step.entry
    assert entry is not None
    tree.set_status(run, step, "succeeded" if done else "discarded")
    next_in_line(run)
    if not step.recorded:
        del run.steps[step.id]
    target = entry.step
    if (
        step.phase == "confirm"
        and (done or step.spent)
        and not (step.action.repeatable or step.node.on_route)
    ):
        run.confirmed_once.add(step.node.id)
    if done and step.phase == "undo":
        # The undo's own key is used up as well, or the far side would drop the next undo as a repeat.
        keys: dict[e.Phase, str | None] = {"main": entry.key, "undo": step.key}
        run.undone_keys.update(e.UndoneKey(step.node.id, phase, key) for phase, key in keys.items() if key)
        if target.entry is entry or target.status == "dropped":
            tree.set_spent(run, target, False)
            target.unknown, target.key = False, None
        if target.entry is entry and not entry.for_good:
            target.undone = True
            tree.pin(run, target.frame, 1)
    tree.release(run, entry)
