"""What the events of a step do to its row, its loop's tallies and its incomplete execution."""

from collections.abc import Callable
from typing import Any

from ..core import events as e
from ..core.events import Event
from ..core.ids import record_id
from ..core.values import Value
from .causes import cause_id, deepest_answer
from .changes import Changes, Columns, add, assign
from .steps import StepState
from .text import optional, storable

_LEFT_BY: dict[StepState, list[type[e.StepEvent]]] = {
    "running": [
        e.AttemptStarted,
        e.MergeReleased,
        e.PageRequested,
        e.LoopStarted,
        e.UndoRequested,
        e.ConfirmRequested,
        e.StepReopened,
        e.StepReleased,
        e.QuestionAsked,
        e.ClaimRequested,
    ],
    "retrying": [e.RetryScheduled],
    "waiting": [e.WaitStarted, e.ChildRequested, e.SignalAwaited],
    "held": [e.StepHeld],
    "asking": [e.QuestionScheduled],
    "succeeded": [e.AttemptSucceeded, e.LoopFinished, e.QuestionAnswered],
    "failed": [e.AttemptFailed, e.AttemptTimedOut, e.AttemptLost, e.QuestionFailed, e.StepFailed],
    "cancelled": [e.AttemptCancelled, e.StepCancelled],
    "routed": [e.ErrorRouted],
    "ignored": [e.ErrorIgnored],
    "committed": [e.ErrorCommitted],
    "substituted": [e.OutputSubstituted],
    "skipped": [e.OutputSupplied],
    "parked": [e.StepParked],
    "discarded": [e.IncompleteDiscarded],
}
STATE_AFTER = {kind.__name__: state for state, kinds in _LEFT_BY.items() for kind in kinds}
"""The types of event that move their step, each with the usual state. `state_after` gives the exact one."""
STATE_BY_CONTENT: dict[str, Callable[[Any], StepState]] = {
    # A held step stays held through a probe that is excused, and no event says so again.
    "RetryScheduled": lambda body: "held" if body.excuse == "outage" else "retrying",
    "QuestionScheduled": lambda body: "held" if body.excuse == "outage" else "asking",
    "QuestionAnswered": lambda body: "succeeded" if body.found else "failed",
    "StepReleased": lambda body: "cancelled" if body.why == "dropped" else "running",
    "StepCancelled": lambda body: "parked" if body.record else "cancelled",
}
OPEN_STATES = ("running", "retrying", "waiting", "held", "asking")

StepRule = Callable[[Changes, Event, Any, Columns], None]
_STEP_RULES: dict[type, StepRule] = {}


def _on(*kinds: type) -> Callable[[StepRule], StepRule]:
    def register(rule: StepRule) -> StepRule:
        _STEP_RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


def step_rule(kind: type) -> StepRule | None:
    return next((_STEP_RULES[base] for base in kind.__mro__ if base in _STEP_RULES), None)


def state_after(body: e.Body) -> StepState | None:
    """None if the event leaves its step as it was."""
    name = type(body).__name__
    return STATE_BY_CONTENT[name](body) if name in STATE_BY_CONTENT else STATE_AFTER.get(name)


def enter_state(row: Columns, event: Event, state: StepState) -> None:
    """Comes before the event's rule, which adds what is particular to it."""
    row["state"] = state
    row["port"] = row["output_seq"] = row["due_at"] = None
    row["finished_at"] = None if state in OPEN_STATES else event.at


def _emit(row: Columns, event: Event, port: str | None, output: Value | None) -> None:
    row["port"] = port and storable(port)
    row["output_seq"] = None if output is None else event.seq


def _label(changes: Changes, run: str, label: str, record: str = "") -> None:
    label = storable(label)
    changes.row("labels", label, storable(run), record)["folded"] = label.casefold()


def _count_handled(changes: Changes, event: Event, change: int) -> None:
    if change:
        add(changes.row("runs", storable(event.stream)), "handled_errors", change)


def _set_record(changes: Changes, record: str, status: str, closing: Event | None = None) -> Columns:
    row = changes.row("incomplete", storable(record))
    row.update(status=status, next_attempt_at=None, waits_for=None)
    row.update(closed_at=closing and closing.at, closed_seq=closing and closing.seq)
    return row


@_on(e.AttemptStarted)
def _attempt_started(changes: Changes, event: Event, body: e.AttemptStarted, row: Columns) -> None:
    row["attempts"] = body.attempt
    if body.label:
        row["label"] = storable(body.label)
        _label(changes, event.stream, body.label)
        if not body.bundle:
            changes.row("runs", storable(event.stream)).setdefault("label?", row["label"])


@_on(e.AttemptSucceeded, e.OutputSupplied)
def _emitted(
    changes: Changes, event: Event, body: e.AttemptSucceeded | e.OutputSupplied, row: Columns
) -> None:
    _emit(row, event, body.port, body.output)
    row["error_seq"] = None
    if body.phase == "undo":
        changes.undo(event.stream, body.step)


@_on(e.OutputRecomputed)
def _recomputed(changes: Changes, event: Event, body: e.OutputRecomputed, row: Columns) -> None:
    row["output_seq"] = event.seq
    for step in body.feeds:
        changes.row("steps", storable(event.stream), step)["input_seq"] = event.seq


@_on(e.AttemptFailed, e.AttemptTimedOut, e.AttemptLost, e.AttemptCancelled)
def _attempt_failed(changes: Changes, event: Event, body: e.AttemptEnded, row: Columns) -> None:
    row["error_seq"] = event.seq


@_on(e.RetryScheduled, e.WaitStarted, e.QuestionScheduled)
def _sleeping(changes: Changes, event: Event, body: Any, row: Columns) -> None:
    if row["state"] != "held":
        row.update(due_at=body.due_at, signal=None)  # a new revision may have changed the node's type


@_on(e.SignalAwaited)
def _awaiting(changes: Changes, event: Event, body: e.SignalAwaited, row: Columns) -> None:
    row.update(due_at=body.due_at, signal=storable(body.signal))


@_on(e.QuestionAnswered)
def _answered(changes: Changes, event: Event, body: e.QuestionAnswered, row: Columns) -> None:
    if body.found:
        _emit(row, event, body.port, body.output)
        row["error_seq"] = event.seq
        if body.phase == "undo":
            changes.undo(event.stream, body.step)


@_on(e.StepHeld)
def _held(changes: Changes, event: Event, body: e.StepHeld, row: Columns) -> None:
    run, far_side = storable(event.stream), storable(body.far_side)
    changes.row("held_steps", run, body.step).update(
        workflow=storable(event.workflow),
        node=storable(body.node),
        far_side=far_side,
        connection=optional(body.connection),
        why=storable(body.why),
        since=event.at,
    )
    if body.why == "outage":
        changes.row("outage_steps", run, event.seq).update(step=body.step, far_side=far_side, at=event.at)


@_on(e.StepReleased)
def _released(changes: Changes, event: Event, body: e.StepReleased, row: Columns) -> None:
    changes.row("held_steps", storable(event.stream), body.step)["why"] = None


@_on(e.ChildRequested)
def _calling(changes: Changes, event: Event, body: e.ChildRequested, row: Columns) -> None:
    row.update(due_at=body.due_at, child=storable(body.child), signal=None)


def _loop(changes: Changes, event: Event, body: e.StepEvent) -> Columns:
    row = changes.row("loops", storable(event.stream), body.step)
    row["node"] = storable(body.node)
    return row


@_on(e.LoopStarted)
def _loop_started(changes: Changes, event: Event, body: e.LoopStarted, row: Columns) -> None:
    add(_loop(changes, event, body), "total", body.bundles)


@_on(e.BundleFinished)
def _bundle_finished(changes: Changes, event: Event, body: e.BundleFinished, row: Columns) -> None:
    loop = _loop(changes, event, body)
    for status in ("succeeded", "failed", "parked"):
        add(loop, status, (body.status == status) - (body.previous == status))


@_on(e.LoopFinished)
def _loop_finished(changes: Changes, event: Event, body: e.LoopFinished, row: Columns) -> None:
    _emit(row, event, "done", body.output)
    row["error_seq"] = None
    tallies = {"succeeded": body.succeeded, "failed": body.failed, "parked": body.parked}
    assign(_loop(changes, event, body), total=body.total, **tallies)


@_on(e.ErrorSettled)
def _error_settled(changes: Changes, event: Event, body: e.ErrorSettled, row: Columns) -> None:
    row["error_seq"] = event.seq
    _count_handled(changes, event, body.handled)
    if isinstance(body, e.OutputSubstituted):
        _emit(row, event, body.port, body.output)
    elif isinstance(body, e.ErrorRouted):
        row["port"] = "error"
    elif isinstance(body, e.StepParked):
        _park(changes, event, body)
    elif isinstance(body, e.StepFailed):
        changes.unresolve(record_id(event.stream, body.step))


def _bundle_order(body: e.StepEvent) -> str:
    return "".join(f"{position:016x}" for position in body.bundle)


def _park(changes: Changes, event: Event, body: e.StepParked) -> None:
    row = changes.row("incomplete", storable(body.record))
    row.setdefault("created_at?", event.at)
    row.update(
        run=storable(event.stream),
        step=body.step,
        workflow=storable(event.workflow),
        node=storable(body.node),
        bundle_order=_bundle_order(body),
        status="unresolved" if body.next_attempt_at is None else "scheduled",
        error_kind=storable(body.error.kind),
        error_code=storable(body.error.code),
        error_effect=storable(body.error.effect),
        error_message=storable(body.error.message),
        error_answer=storable(deepest_answer(body.error)),
        error_cause=cause_id(storable(event.workflow), storable(body.node), body.error),
        needs_force=body.needs_force,
        next_attempt_at=body.next_attempt_at,
        parked_at=event.at,
        parked_seq=event.seq,
        waits_for=optional(body.waits_for),
        closed_at=None,
        closed_seq=None,
    )
    for label in body.labels:
        _label(changes, event.stream, label, storable(body.record))


@_on(e.StepCancelled)
def _step_cancelled(changes: Changes, event: Event, body: e.StepCancelled, row: Columns) -> None:
    if body.record:
        changes.unresolve(storable(body.record))


@_on(e.UndoRequested, e.ConfirmRequested)
def _companion(
    changes: Changes, event: Event, body: e.UndoRequested | e.ConfirmRequested, row: Columns
) -> None:
    row["target"] = body.target


@_on(e.StepReopened)
def _step_reopened(changes: Changes, event: Event, body: e.StepReopened, row: Columns) -> None:
    _count_handled(changes, event, body.handled)
    if body.restart or body.handled < 0:
        run = changes.row("runs", storable(event.stream))
        run["redone_seq"] = event.seq
        if body.dropped_steps is None:
            run["guessed_seq"] = event.seq
    for step in body.dropped_steps or ():
        changes.row("steps", storable(event.stream), step)["dropped_seq"] = event.seq
    if body.item is not None:
        changes.row("corrected_items", storable(event.stream), _bundle_order(body))["seq"] = event.seq
    if body.restart:
        assign(_loop(changes, event, body), total=0, succeeded=0, failed=0, parked=0)
    if body.record:
        _set_record(changes, body.record, "running")["ordered_pass"] = None if body.automatic else event.pass_


@_on(e.IncompleteResolved)
def _resolved(changes: Changes, event: Event, body: e.IncompleteResolved, row: Columns) -> None:
    _set_record(changes, body.record, "resolved", event)


@_on(e.IncompleteDiscarded)
def _discarded(changes: Changes, event: Event, body: e.IncompleteDiscarded, row: Columns) -> None:
    if body.choice == "superseded":
        row["state"] = "superseded"
    _count_handled(changes, event, body.handled)
    record = _set_record(changes, body.record, "discarded", event)
    record["ordered_pass"] = event.pass_ if body.choice == "superseded" else None
