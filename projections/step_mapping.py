"""What the events of a step do to its row, its loop's tallies and its incomplete execution."""

from collections.abc import Callable
from typing import Any

from ..core import events as e
from ..core.events import Event
from ..core.ids import record_id
from .causes import cause_id, deepest_answer
from .changes import Changes, Columns, add, assign
from .text import storable

_SETTLED: dict[type, tuple[str, str | None]] = {
    e.StepFailed: ("failed", None),
    e.ErrorRouted: ("routed", "error"),
    e.ErrorIgnored: ("ignored", None),
    e.ErrorCommitted: ("committed", None),
    e.StepParked: ("parked", None),
}

StepRule = Callable[[Changes, Event, Any, Columns], None]
_STEP_RULES: dict[type, StepRule] = {}


def _on(*kinds: type) -> Callable[[StepRule], StepRule]:
    def register(rule: StepRule) -> StepRule:
        _STEP_RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


def step_rule(kind: type) -> StepRule | None:
    return next((_STEP_RULES[base] for base in kind.__mro__ if base in _STEP_RULES), None)


def _open(row: Columns, state: str, due_at: int | None = None) -> None:
    row["state"] = state
    row["port"] = row["output_seq"] = row["finished_at"] = None
    row["due_at"] = due_at


def _end(row: Columns, event: Event, state: str, port: str | None = None, *, output: bool = False) -> None:
    row["state"] = state
    row["port"] = port and storable(port)
    row["output_seq"] = event.seq if output else None
    row["finished_at"] = event.at
    row["due_at"] = None


def _label(changes: Changes, run: str, label: str, record: str = "") -> None:
    label = storable(label)
    changes.row("labels", label, storable(run), record)["folded"] = label.casefold()


def _count_handled(changes: Changes, event: Event, change: int) -> None:
    if change:
        add(changes.row("runs", storable(event.stream)), "handled_errors", change)


def _set_record(changes: Changes, record: str, status: str, closing: Event | None = None) -> Columns:
    row = changes.row("incomplete", storable(record))
    row.update(status=status, next_attempt_at=None)
    row.update(closed_at=closing and closing.at, closed_seq=closing and closing.seq)
    return row


@_on(e.AttemptStarted)
def _attempt_started(changes: Changes, event: Event, body: e.AttemptStarted, row: Columns) -> None:
    _open(row, "running")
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
    state = "skipped" if isinstance(body, e.OutputSupplied) else "succeeded"
    _end(row, event, state, body.port, output=body.output is not None)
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
    _end(row, event, "cancelled" if isinstance(body, e.AttemptCancelled) else "failed")
    row["error_seq"] = event.seq


@_on(e.RetryScheduled, e.WaitStarted)
def _sleeping(changes: Changes, event: Event, body: e.RetryScheduled | e.WaitStarted, row: Columns) -> None:
    _open(row, "retrying" if isinstance(body, e.RetryScheduled) else "waiting", body.due_at)


@_on(e.ChildRequested)
def _calling(changes: Changes, event: Event, body: e.ChildRequested, row: Columns) -> None:
    _open(row, "waiting", body.due_at)
    row["child"] = storable(body.child)


@_on(e.MergeReleased, e.PageRequested)
def _going_on(changes: Changes, event: Event, body: e.StepEvent, row: Columns) -> None:
    _open(row, "running")


def _loop(changes: Changes, event: Event, body: e.StepEvent) -> Columns:
    row = changes.row("loops", storable(event.stream), body.step)
    row["node"] = storable(body.node)
    return row


@_on(e.LoopStarted)
def _loop_started(changes: Changes, event: Event, body: e.LoopStarted, row: Columns) -> None:
    _open(row, "running")
    add(_loop(changes, event, body), "total", body.bundles)


@_on(e.BundleFinished)
def _bundle_finished(changes: Changes, event: Event, body: e.BundleFinished, row: Columns) -> None:
    loop = _loop(changes, event, body)
    for status in ("succeeded", "failed", "parked"):
        add(loop, status, (body.status == status) - (body.previous == status))


@_on(e.LoopFinished)
def _loop_finished(changes: Changes, event: Event, body: e.LoopFinished, row: Columns) -> None:
    _end(row, event, "succeeded", "done", output=True)
    row["error_seq"] = None
    tallies = {"succeeded": body.succeeded, "failed": body.failed, "parked": body.parked}
    assign(_loop(changes, event, body), total=body.total, **tallies)


@_on(e.ErrorSettled)
def _error_settled(changes: Changes, event: Event, body: e.ErrorSettled, row: Columns) -> None:
    if isinstance(body, e.OutputSubstituted):
        _end(row, event, "substituted", body.port, output=True)
    else:
        _end(row, event, *_SETTLED[type(body)])
    row["error_seq"] = event.seq
    _count_handled(changes, event, body.handled)
    if isinstance(body, e.StepParked):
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
        closed_at=None,
        closed_seq=None,
    )
    for label in body.labels:
        _label(changes, event.stream, label, storable(body.record))


@_on(e.StepCancelled)
def _step_cancelled(changes: Changes, event: Event, body: e.StepCancelled, row: Columns) -> None:
    _end(row, event, "parked" if body.record else "cancelled")
    if body.record:
        changes.unresolve(storable(body.record))


@_on(e.UndoRequested, e.ConfirmRequested)
def _companion(
    changes: Changes, event: Event, body: e.UndoRequested | e.ConfirmRequested, row: Columns
) -> None:
    _open(row, "running")
    row["target"] = body.target


@_on(e.StepReopened)
def _step_reopened(changes: Changes, event: Event, body: e.StepReopened, row: Columns) -> None:
    _open(row, "running")
    _count_handled(changes, event, body.handled)
    if body.restart or body.handled < 0:
        changes.row("runs", storable(event.stream))["redone_seq"] = event.seq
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
    _end(row, event, "superseded" if body.choice == "superseded" else "discarded")
    _count_handled(changes, event, body.handled)
    record = _set_record(changes, body.record, "discarded", event)
    record["ordered_pass"] = event.pass_ if body.choice == "superseded" else None
