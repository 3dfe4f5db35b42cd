"""Events and the rows of the projections, in the shapes that front ends show."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar, cast, get_args

from ..core import events as e
from ..core import exact_json
from ..core.clock import optional_rfc3339, rfc3339
from ..core.failure import Failure
from ..core.ids import is_run
from ..core.values import Value
from ..log.interface import Payloads
from ..projections import incomplete, missed, paging, runs, steps
from ..schemas.shapes import Array, Either, Map, Part, Scalar, Shape, members
from . import shapes
from .values import Values, shown

_Row = TypeVar("_Row")
_Convert = Callable[[Any, Values], Any]


async def page(
    payloads: Payloads,
    rows: paging.Page[_Row],
    view: Callable[[_Row, Values], shapes.Item],
    *,
    whole: bool = False,
) -> shapes.Page[shapes.Item]:
    items = await shown(payloads, lambda values: [view(row, values) for row in rows.items], whole=whole)
    return {"items": items, "cursor": rows.cursor}


def failure(error: Failure, values: Values) -> shapes.Failure:
    """An input is read by itself, so that a failure keeps its shape however deeply that is nested."""
    data: shapes.Failure = values.data(replace(error, input=None, cause=None).as_value())
    data["input"] = values.data(error.input)
    if error.cause:
        data["details"]["cause"] = failure(error.cause, values)
    return data


def outputs(value: Value, values: Values) -> dict[str, Any]:
    data: dict[str, Any] | None = values.data(value)
    return data or {}


def run(row: runs.Run, values: Values) -> shapes.Run:
    return {
        "id": row.id,
        "workflow": row.workflow,
        "revision": row.revision,
        "status": row.status,
        "reason": failure(row.reason, values) if row.reason else None,
        "handledErrors": row.handled_errors,
        "incomplete": row.incomplete,
        "passes": row.passes,
        "retryOf": row.retry_of,
        "startedAt": rfc3339(row.started_at),
        "finishedAt": optional_rfc3339(row.finished_at),
        "outputs": outputs(row.outputs, values),
        "label": row.label,
        "trigger": row.trigger,
        "scheduledAt": optional_rfc3339(row.scheduled_at),
        "parent": row.parent,
        "deployed": row.deployed,
        "seq": row.seq,
        "inconsistent": [
            {"step": each.step, "node": each.node, "bundle": list(each.bundle), "why": each.why}
            for each in row.inconsistent
        ],
        "supplied": list(row.supplied),
    }


def step(row: steps.Step, values: Values) -> shapes.Step:
    return {
        "id": row.id,
        "node": row.node,
        "bundle": list(row.bundle),
        "status": row.status,
        "attempts": row.attempts,
        "port": row.port,
        "output": values.data(row.output),
        "error": failure(row.error, values) if row.error else None,
        "state": row.state,
        "phase": row.phase,
        "label": row.label,
        "child": row.child,
        "startedAt": rfc3339(row.started_at),
        "finishedAt": optional_rfc3339(row.finished_at),
        "dueAt": optional_rfc3339(row.due_at),
        "supplied": supplier(row.supplied),
    }


def supplier(body: e.Body | None) -> shapes.Supplier | None:
    return {"actor": body.actor, "reason": body.reason} if isinstance(body, e.OutputSupplied) else None


def record(row: incomplete.Incomplete, values: Values) -> shapes.Incomplete:
    return {
        "id": row.id,
        "run": row.run,
        "workflow": row.workflow,
        "node": row.node,
        "bundle": list(row.bundle),
        "status": row.status,
        "error": failure(row.error, values),
        "input": values.data(row.input),
        "item": values.data(row.item),
        "config": values.data(row.config),
        "attempts": row.attempts,
        "nextAttemptAt": optional_rfc3339(row.next_attempt_at),
        "step": row.step,
        "phase": row.phase,
        "labels": list(row.labels),
        "needsForce": row.needs_force,
        "runStatus": row.run_status,
        "parkedAt": rfc3339(row.parked_at),
        "closedAt": optional_rfc3339(row.closed_at),
        "closure": _closure(row.closure) if row.closure else None,
        "cause": row.cause,
        "seq": row.seq,
    }


def _closure(row: incomplete.Closure) -> shapes.Closure:
    return {"actor": row.actor, "reason": row.reason, "choice": row.choice}


def resumption(row: incomplete.Resumption, values: Values) -> shapes.Resumption:
    edit = cast(shapes.Edit, {name: values.data(value) for name, value in row.edit.items()})
    return {
        "at": rfc3339(row.at),
        "actor": row.actor,
        "reason": row.reason,
        "forced": row.forced,
        "edit": edit,
    }


def cause(row: incomplete.CauseGroup) -> shapes.Cause:
    return {
        "cause": row.cause,
        "workflow": row.workflow,
        "node": row.node,
        "kind": row.kind,
        "code": row.code,
        "message": row.message,
        "answer": row.answer,
        "count": row.records,
        "runs": row.runs,
        "needingForce": row.needing_force,
        "firstAt": rfc3339(row.first_at),
        "lastAt": rfc3339(row.last_at),
    }


def missed_run(row: missed.Missed) -> shapes.Missed:
    return {
        "id": row.id,
        "workflow": row.workflow,
        "trigger": row.trigger,
        "scheduledAt": rfc3339(row.scheduled_at),
        "count": row.count,
        "reason": row.reason,
        "status": row.status,
        "run": row.run,
        "through": rfc3339(row.through),
        "started": row.started,
        "decision": _decision(row.decision) if row.decision else None,
        "seq": row.seq,
    }


def _decision(row: missed.Decision) -> shapes.Decision:
    return {"at": rfc3339(row.at), "actor": row.actor, "reason": row.reason}


def attempts(history: Iterable[e.Event], values: Values) -> list[shapes.Attempt]:
    """The attempts that the events of one step tell of."""
    found: list[shapes.Attempt] = []
    for each in history:
        match body := each.body:
            case e.AttemptStarted():
                found.append(
                    {
                        "attempt": body.attempt,
                        "startedAt": rfc3339(each.at),
                        "config": values.data(body.config),
                        "idempotencyKey": body.idempotency_key,
                        "ending": None,
                        "durationSeconds": None,
                        "error": None,
                        "delaySeconds": None,
                    }
                )
            case e.AttemptEnded():
                error: Failure | None = getattr(body, "error", None)
                found[-1]["ending"] = type(body).__name__
                found[-1]["durationSeconds"] = body.duration_seconds
                found[-1]["error"] = failure(error, values) if error else None
            case e.RetryScheduled():
                found[-1]["delaySeconds"] = body.delay_seconds
    return found


def event(logged: e.Event, values: Values) -> shapes.Event:
    kind: type = type(logged.body)
    return {
        "run": logged.stream if is_run(logged.stream) else None,
        "stream": logged.stream,
        "seq": logged.seq,
        "type": kind.__name__,
        "at": rfc3339(logged.at),
        "workflow": logged.workflow,
        "revision": logged.revision,
        "pass": logged.pass_,
        "step": None,
        "node": None,
        "bundle": None,
        "attempt": None,
        **_part(kind)(logged.body, values),
    }


@cache
def _part(kind: type) -> _Convert:
    if kind is Failure:
        return failure
    if kind in get_args(Value):
        return lambda value, values: values.data(value)
    fields = [
        (each.name, each.attribute, _parsed if each.name == "vars" else _converter(each.shape))
        for each in members(kind)
    ]
    return lambda part, values: {name: convert(getattr(part, key), values) for name, key, convert in fields}


def _parsed(text: str, values: Values) -> Any:
    return exact_json.loads(text)


def _converter(shape: Shape) -> _Convert:
    match shape:
        case Scalar(logical=None):
            return lambda value, values: value
        case Scalar():
            return lambda instant, values: rfc3339(instant)
        case Array(item):
            convert = _converter(item)
            return lambda items, values: [convert(each, values) for each in items]
        case Map(item):
            convert = _converter(item)
            return lambda items, values: {name: convert(each, values) for name, each in items.items()}
        case Part(kind):
            return _part(kind)
        case Either(branches):
            # Several branches are only ever the forms of a value, which all convert alike.
            convert = _converter(branches[0])
            return lambda value, values: None if value is None else convert(value, values)
