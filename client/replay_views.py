"""Snapshots and trials in the shapes that front ends show."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..consumers.replay.comparison import Difference, Ending, Request
from ..consumers.replay.snapshot import SeenStep, Snapshot
from ..core.clock import optional_rfc3339, rfc3339
from ..core.failure import Failure
from ..core.run.state import Run
from ..projections.steps import plain_status
from . import replay_shapes as shapes
from . import views
from .shapes import Failure as ShownFailure
from .values import Values

if TYPE_CHECKING:
    from ..consumers.replay.recording import Recording
    from ..consumers.replay.verdict import Unanswered, Verdict

_ABSENT = object()


def run_then(snapshot: Snapshot, last_seq: int, values: Values) -> shapes.RunThen:
    run = snapshot.run
    return {
        "id": run.id,
        "workflow": run.workflow,
        "revision": run.plan.revision,
        "seq": run.seq,
        "lastSeq": last_seq,
        "at": rfc3339(snapshot.event.at),
        "status": run.status,
        "reason": _failure(run.error if run.finished else None, values),
        "handledErrors": run.handled_errors,
        "incomplete": len(run.records),
        "passes": run.passes,
        "outputs": views.outputs(run.outputs, values) if run.finished else {},
        "event": views.event(snapshot.event, values),
        "nodes": [
            {"node": node, "phase": phase, "state": state, "port": port, "steps": steps}
            for (node, phase, state, port), steps in snapshot.counts.items()
        ],
        "bundles": [
            {
                "node": node,
                "total": tally["total"],
                "succeeded": tally["succeeded"],
                "failed": tally["failed"],
                "parked": tally["parked"],
            }
            for node, tally in snapshot.bundles.items()
        ],
        "steps": [_step(seen, values) for seen in snapshot.steps],
        "stepsLeftOut": snapshot.counts.total() - len(snapshot.steps),
    }


def _step(seen: SeenStep, values: Values) -> shapes.StepThen:
    step, state = seen.step, seen.state
    return {
        "id": step.id,
        "node": step.node.id,
        "bundle": list(step.frame.bundle),
        "status": plain_status(state),
        "attempts": step.attempts,
        "port": seen.port,
        "output": values.data(step.output),
        "error": _failure(step.error, values),
        "state": state,
        "phase": step.phase,
        "dueAt": optional_rfc3339(step.due_at if state in ("retrying", "waiting", "parked") else None),
        "supplied": views.supplier(seen.last),
    }


def _failure(error: Failure | None, values: Values) -> ShownFailure | None:
    return views.failure(error, values) if error else None


def trial(recording: "Recording", verdict: "Verdict", values: Values) -> shapes.Trial:
    run, stop = verdict.run, verdict.unanswered
    return {
        "id": run.id,
        "workflow": run.workflow,
        "revision": run.plan.revision,
        "status": None if stop else run.status,
        "reason": None if stop else _failure(run.error, values),
        "handledErrors": run.handled_errors,
        "incomplete": len(run.records),
        "outputs": {} if stop else views.outputs(run.outputs, values),
        "passes": verdict.statuses,
        "recordedRevision": recording.run.plan.revision,
        "recordedStatus": recording.run.status,
        "recordedPasses": recording.statuses,
        "same": not stop and not verdict.difference_count and verdict.statuses == recording.statuses,
        "stopped": _stopped(stop, run, values) if stop else None,
        "differences": [_difference(each, values) for each in verdict.differences],
        "differenceCount": verdict.difference_count,
        "assumedAnswers": verdict.assumed,
        "orders": [
            {
                "order": each.verb,
                "seq": each.event.seq,
                "actor": getattr(each.event.body, "actor", None),
                "reason": getattr(each.event.body, "reason", None),
                "refusal": each.refusal,
            }
            for each in verdict.orders
        ],
    }


def _stopped(stop: "Unanswered", run: Run, values: Values) -> shapes.Unanswered:
    return {
        "node": stop.place.node,
        "bundle": list(stop.place.bundle),
        "phase": stop.place.phase,
        "attempt": stop.attempt,
        "request": _side(stop.request, values),
        "why": stop.why,
        "status": run.status,
        "stopping": run.stop.status if run.stop else None,
        "reason": _failure(run.stop.error if run.stop else None, values),
    }


def _difference(difference: Difference, values: Values) -> shapes.Difference:
    was, now = difference.recorded, difference.replayed
    recorded, replayed = _side(was, values), _side(now, values)
    changed = list(_changed_paths(recorded, replayed, "")) if recorded and replayed else []
    if isinstance(was, Request) and isinstance(now, Request):
        changed += ["credentials"] * (was.credentials != now.credentials) + ["page"] * (was.memo != now.memo)
    node, bundle, phase = difference.place
    return {
        "kind": difference.kind,
        "node": node,
        "bundle": list(bundle),
        "phase": phase,
        "changed": changed,
        "recorded": recorded,
        "replayed": replayed,
    }


def _side(side: Request | Ending | None, values: Values) -> dict[str, Any] | None:
    if side is None:
        return None
    if isinstance(side, Request):
        return {
            "nodeSlug": side.slug,
            "config": values.data(side.config),
            "idempotencyKey": side.key,
            "input": values.data(side.input),
        }
    return {
        "state": side.state,
        "attempts": side.attempts,
        "port": side.port,
        "output": values.data(side.output),
        "error": _failure(side.error, values),
    }


def _changed_paths(was: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            yield from _changed_paths(was.get(name, _ABSENT), now.get(name, _ABSENT), f"{path}{name}.")
    elif was != now or type(was) is not type(now):
        yield path.removesuffix(".")
