"""Events of the rollback and commit phases."""

from collections import deque
from itertools import islice

from ... import events as e
from .. import ledger, tree
from ..state import Entry, Run, Step
from ..step_state import DROPPED, IGNORED, SUCCEEDED, WAITING, Ready
from .registry import run_event


@run_event(e.RollbackStarted)
def _rollback_started(run: Run, body: e.RollbackStarted, event: e.Event) -> None:
    run.ledger.phase, run.ledger.to_settle = body.scope, deque()
    for entry in ledger.to_roll_back(run, body.scope, body.by_bundle):
        if body.scope == "discarded" and entry.node.undo and entry.step.entry is entry:
            for given_up in filter(None, (frame.given_up for frame in entry.step.frame.outwards())):
                given_up.rolled_back |= given_up.with_rollback
        if entry.node.undo:
            run.ledger.to_settle.append(entry)
        else:
            tree.release(run, entry)


@run_event(e.CommitStarted)
def _commit_started(run: Run, body: e.CommitStarted, event: e.Event) -> None:
    if run.stop is not None:
        _drop_the_rest(run)
    run.ledger.phase, run.ledger.to_settle = "commit", deque()
    for entry in ledger.to_commit(run):
        if entry.node.confirm:
            run.ledger.to_settle.append(entry)
        else:
            tree.release(run, entry)


def _drop_the_rest(run: Run) -> None:
    """After `commit`, only parked steps are left to do, and the merges that wait for them."""
    run.stop, run.cut_short = None, True
    for step in list(run.open.values()):
        if step.state is WAITING and any(step.node.id in s.node.merges for s in step.frame.recorded):
            continue
        tree.move(run, step, IGNORED)
        if step.loop is not None:
            step.loop.total = step.loop.cursor
    run.touched += run.everything_open()


@run_event(e.UndoRequested, e.ConfirmRequested)
def _settling_requested(run: Run, body: e.StepEvent, event: e.Event) -> None:
    assert run.ledger.to_settle
    entry = run.ledger.to_settle.popleft()
    entry.taken_by = run.ledger.phase
    step = Step(body.step, entry.node, entry.step.frame, entry.output, entry.step, entry.step.origin)
    step.phase, step.entry = body.phase, entry
    tree.add_step(run, step)


def next_in_line(run: Run) -> None:
    """The next undo or confirm or, after the last, the steps that orders have set going meanwhile."""
    run.touched += islice((step for step in run.ledger.settling.values() if type(step.state) is Ready), 1)
    if not run.ledger.in_phase:
        run.touched += run.open.values()


def settled(run: Run, step: Step) -> None:
    """An undo or a confirm has been done, or given up."""
    entry, done = step.entry, step.state is SUCCEEDED
    assert entry is not None
    next_in_line(run)
    if not step.record:
        del run.steps[step.id]
    if step.phase == "undo":
        if done:
            _undone(run, step, entry)
    elif (done or step.effect.spent) and not (step.action.repeatable or step.node.on_route):
        run.effects.confirmed_once.add(step.node.id)
    tree.release(run, entry)


def _undone(run: Run, undo: Step, entry: Entry) -> None:
    target, node = entry.step, undo.node.id
    # The undo's own key is used up as well, or the far side would drop the next undo as a repeat.
    keys: dict[e.Phase, str | None] = {"main": entry.key, "undo": undo.effect.key}
    run.effects.undone_keys.update(e.UndoneKey(node, phase, key) for phase, key in keys.items() if key)
    if target.entry is entry or target.state is DROPPED:
        tree.set_spent(run, target, False)
        target.effect.unknown, target.effect.key = False, None
    target.effect.forget_one()
    if target.entry is entry and entry.taken_by != "discarded":
        target.effect.undone = True
        tree.pin(run, target.frame, 1)
