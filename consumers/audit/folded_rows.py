"""What the core's own fold says of a stream, as columns of the projections.

The projector's rules keep no state, and the core keeps all of it, so here the one checks the other.
"""

from ...core.far_sides.state import FarSides
from ...core.ids import record_id
from ...core.machine import State
from ...core.run.state import Run, Step
from ...core.run.step_state import FAILED, Closed, InFlight, Parked, Ready, Stopped
from ...core.workflow.missed import Missed
from ...core.workflow.state import Workflow
from ...projections.changes import Changes
from ...projections.text import storable


def add_folded_rows(changes: Changes, state: State) -> None:
    if isinstance(state, Run):
        _run(changes, state)
    elif isinstance(state, Workflow) and state.plan is not None:
        changes.row("workflows", storable(state.name)).update(
            revision=state.plan.revision,
            active=state.active,
            consecutive_errors=state.consecutive_errors,
            last_succeeded_at=state.last_succeeded_at,
        )
        for name, entry in state.remembered.items():
            changes.row("state", storable(state.name), storable(name))["written_seq"] = entry.written_seq
        for seat in state.seats:
            changes.row("seats", storable(seat.run))["state"] = seat.state
    elif isinstance(state, Missed):
        row = changes.row("missed", storable(state.firings.missed))
        row["status"] = "discarded" if state.discarded else "missed" if state.remaining else "started"
        if state.remaining:
            row.update(firings=state.remaining, scheduled_at=state.next_at)
    elif isinstance(state, FarSides):
        _far_sides(changes, state)


def _far_sides(changes: Changes, state: FarSides) -> None:
    """The core has these from the last summary on, and the tables from every event but the summaries."""
    for name, connection in state.connections.items():
        changes.row("connections", storable(name))["revision"] = storable(connection.revision)
    for outage in state.outages.values():
        changes.row("outages", storable(outage.id)).update(ends_at=outage.ends_at, ended=None)
    for name, pace in state.paces.items():
        changes.row("paces", storable(name)).update(
            per_second=pace.per_second, paused_until=pace.paused_until
        )


def _run(changes: Changes, run: Run) -> None:
    name = storable(run.id)
    changes.row("runs", name).update(
        status=run.status,
        revision=run.plan.revision,
        passes=run.passes,
        handled_errors=run.handled_errors,
        started_at=run.started_at,
    )
    for step in run.steps.values():
        if step.held:
            changes.row("held_steps", name, step.id)["why"] = step.held.why
        if step.attempts.count:
            row = changes.row("steps", name, step.id)
            row["attempts"] = step.attempts.count
            if state := "undone" if step.effect.undone else _state(step):
                row["state"] = state
    for step in run.records.values():
        changes.row("incomplete", record_id(run.id, step.id))["status"] = _record_status(step)


def _state(step: Step) -> str | None:
    """For the core's other states the table has finer words, which depend on the event that led there."""
    match step.state:
        case InFlight("node"):
            return "running"
        case InFlight("signal"):
            return "waiting"
        case Ready() if step.held:
            return "held"
        case Parked():
            return "parked"
        case Stopped(how) | Closed("routed" | "discarded" as how):
            return how
    return None


def _record_status(step: Step) -> str:
    if step.parked and step.due_at is not None:
        return "scheduled"
    return "unresolved" if step.parked or step.state is FAILED else "running"
