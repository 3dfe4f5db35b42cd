"""Invariant 7. Each piece of work has a receipt of its own, which is the input of its undo or confirm."""

from mulligan.core import events as e
from mulligan.core.values import Inline
from mulligan.nodes.jsontext import encode
from mulligan.runtime.values.data import load
from tests.simulation.far_side import receipts_in

_DONE = e.AttemptSucceeded | e.QuestionAnswered


def _receipts(simulation, value):
    if isinstance(value, Inline):
        return receipts_in(value.json)
    return receipts_in(encode(load(value, simulation.payloads.durable)).decode())


def work_is_settled_once(simulation):
    made_by = {visit.receipt: (visit.run, visit.step) for visit in simulation.far_side.ledger}
    for run in simulation.replay.runs:
        targets, works, settled_by, ended, undone = {}, {}, {}, set(), set()
        for entry in simulation.replay.of(e.StepEvent, run):
            body, where = entry.body, f"event {entry.event.seq} of run {run}"
            if isinstance(body, e.UndoRequested | e.ConfirmRequested):
                targets[body.step] = body.target
            elif isinstance(body, e.AttemptStarted) and body.phase == "main":
                if undone and (used := undone.intersection(_receipts(simulation, body.input))):
                    yield f"{where} starts from {min(used)}, which has been undone"
            elif isinstance(body, e.AttemptStarted):
                if body.step in ended:
                    yield f"{where} starts a {body.phase} that has been done"
                for work in _receipts(simulation, body.input):
                    if made_by[work] == (run, targets[body.step]):
                        works[body.step] = work
                        if settled_by.setdefault(work, body.step) != body.step:
                            yield f"{where} is the second undo or confirm of {work}"
            elif isinstance(body, e.AttemptSucceeded) and body.phase != "main":
                ended.add(body.step)
                if body.phase == "undo" and body.step in works:
                    undone.add(works[body.step])


def no_work_is_left_unsettled(simulation):
    """A run with no open record has confirmed its work if it succeeded, and undone it if it failed."""
    replay = simulation.replay
    for run in replay.runs:
        unsettled, rolled_back = [], False
        earlier, optional = (
            [],
            [],
        )  # work from before a resume, which the same work done over may stand in for
        for entry in replay.streams[run]:
            body = entry.body
            if isinstance(body, _DONE) and body.phase == "main" and body.output is not None:
                node = replay.plans[entry.event.revision].nodes[body.node]
                if node.undo or node.confirm:
                    twins = [work for work in earlier if work[1].id == node.id and work[2] == body.bundle]
                    if node.action.repeatable or node.staged:
                        optional += twins
                    unsettled.append((body.step, node, body.bundle, entry.event.seq))
            elif isinstance(body, e.RunResumed) and body.scope == "run":
                earlier = list(unsettled)
                optional += [work for work in unsettled if not work[1].undo]
            elif isinstance(body, e.UndoRequested | e.ConfirmRequested):
                own = [work for work in unsettled if work[0] == body.target and getattr(work[1], body.phase)]
                own = [work for work in own if work not in optional] or own
                if own:
                    unsettled.remove(own[-1] if body.phase == "undo" else own[0])
                else:
                    yield f"event {entry.event.seq} of run {run} settles a step that has nothing to settle"
            elif isinstance(body, e.IncompleteDiscarded):
                rolled_back |= body.choice == "rollback"
            elif isinstance(body, e.RunFinished) and not body.incomplete:
                owed = [work[1] for work in unsettled if work not in optional]
                if body.status == "succeeded":
                    left = [node.id for node in owed if node.confirm and (node.undo or not rolled_back)]
                elif body.status == "failed" and not replay.of(e.CommitStarted | e.CancelRequested, run):
                    left = [node.id for node in owed if node.undo and not rolled_back]
                else:
                    left = []
                if left:
                    yield f"event {entry.event.seq} of run {run} ends it {body.status} with {left} unsettled"
