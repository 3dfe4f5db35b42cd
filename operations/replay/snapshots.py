"""A run as it was just after one of its events."""

from operator import itemgetter
from typing import TYPE_CHECKING, Annotated, Any

from typing_extensions import TypedDict

from ...core.clock import optional_rfc3339, rfc3339
from ...core.errors import RefusedError
from ...core.events import OutputSupplied, RunStatus
from ...projections.database import shaped
from ...projections.steps import BundleTally, NodeCount, plain_status
from ..answers.events import Event, shown_event
from ..answers.failures import Failure, optional_failure
from ..answers.rows import Time, shown_outputs, view
from ..answers.values import Values, shown
from ..arguments.keys import Number
from ..declaration.operation import Noun, operation
from ..declaration.parameters import Key
from ..runs.steps import Held, StepBasics, Supplier

if TYPE_CHECKING:
    from ...consumers.replay.snapshot import SeenStep, Snapshot
    from ...core.run.state import Step

_TALLIED = itemgetter("total", "succeeded", "failed", "parked")
_TIMED = ("retrying", "waiting", "asking", "parked")
_Seq = Annotated[Number | None, Key("The `seq` of an event; by default the last.", name="at")]


class StepThen(StepBasics):
    """A step at some event. `status` and `state` are a step's usual words, or `ready` before an attempt."""

    dueAt: Time | None
    held: Held | None
    supplied: Supplier | None


class RunThen(TypedDict):
    """A run just after its `event` number `seq`. `nodes` counts every step, also the `stepsLeftOut`."""

    id: str
    workflow: str
    revision: str
    seq: int
    lastSeq: int
    at: Time
    status: RunStatus
    reason: Failure | None
    handledErrors: int
    incomplete: int
    passes: int
    outputs: dict[str, Any]
    event: Event
    nodes: list[NodeCount]
    bundles: list[BundleTally]
    steps: list[StepThen]
    stepsLeftOut: int


class Snapshots(Noun):
    tag = "log"

    @operation("replay_run_to_event", "GET /runs/{run}/replay", "viewer")
    async def at(self, run: str, seq: _Seq = None) -> RunThen:
        """The run just after its event `seq`, by default the last."""
        from ...consumers.replay.snapshot import snapshot

        store = await self._store()
        run = await store.projections.runs.resolve(run)
        last_seq = await store.projections.events.last_seq(run)
        if seq is not None and not 1 <= seq <= last_seq:
            raise RefusedError(f"Run {run} has the events 1 to {last_seq}, so there is no {seq}.", "bad-seq")
        found = await snapshot(store.histories(), run, seq or last_seq)
        return await shown(store.payloads, lambda values: run_then(found, last_seq, values))


def run_then(snapshot: "Snapshot", last_seq: int, values: Values) -> RunThen:
    run = snapshot.run
    return {
        "id": run.id,
        "workflow": run.workflow,
        "revision": run.plan.revision,
        "seq": run.seq,
        "lastSeq": last_seq,
        "at": rfc3339(snapshot.event.at),
        "status": run.status,
        "reason": optional_failure(run.error if run.finished else None, values),
        "handledErrors": run.handled_errors,
        "incomplete": len(run.records),
        "passes": run.passes,
        "outputs": shown_outputs(run.outputs, values) if run.finished else {},
        "event": shown_event(snapshot.event, values),
        "nodes": [shaped(NodeCount, *place, steps) for place, steps in snapshot.counts.items()],
        "bundles": [shaped(BundleTally, node, *_TALLIED(tally)) for node, tally in snapshot.bundles.items()],
        "steps": [_step(seen, values) for seen in snapshot.steps],
        "stepsLeftOut": snapshot.counts.total() - len(snapshot.steps),
    }


def _step(seen: "SeenStep", values: Values) -> StepThen:
    step, state = seen.step, seen.state
    return {
        "id": step.id,
        "node": step.node.id,
        "bundle": list(step.frame.bundle),
        "status": plain_status(state),
        "attempts": step.attempts.count,
        "port": seen.port,
        "output": values.data(step.output),
        "error": optional_failure(step.error, values),
        "state": state,
        "phase": step.phase,
        "dueAt": optional_rfc3339(step.due_at if state in _TIMED else None),
        "held": _held(step),
        "supplied": view(Supplier, seen.last) if isinstance(seen.last, OutputSupplied) else None,
    }


def _held(step: "Step") -> Held | None:
    if (held := step.held) is None:
        return None
    connection = step.next_action.connection
    return {"farSide": held.far_side, "connection": connection, "why": held.why, "since": rfc3339(held.since)}
