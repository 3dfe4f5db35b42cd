"""Invariants 5 and 6: what engines hold in memory, and what the tables hold, against a fold of the log."""

from mulligan.core.ids import record_id
from mulligan.core.run.state import Run
from mulligan.core.run.step_state import FAILED
from mulligan.core.workflow.missed import Missed
from mulligan.core.workflow.state import Workflow
from mulligan.projections.changes import Changes
from mulligan.projections.layout import tables
from mulligan.projections.mapping import Logged, project
from tests.simulation.stores import Client, Server
from tests.support.story import snapshot


def live_state_equals_a_replay(simulation):
    """Engines recover all the time, from summaries and through the index, so this judges recovery too."""
    replay = simulation.replay
    for host in simulation.cluster.hosts:
        for stream, loaded in (item for owner in host.owners() for item in owner.streams.items()):
            if loaded.gone or loaded.digest != replay.last_digest(stream):
                continue
            replayed = replay.states[stream]
            if isinstance(replayed, Run) and replayed.keeps_bundles != loaded.state.keeps_bundles:
                replayed = replay.fold(replay.streams[stream], loaded.state.keeps_bundles)
            if snapshot(loaded.state) != snapshot(replayed):
                yield f"{host.name} has {stream} in a state that its {loaded.state.seq} events do not fold to"


def _projected(simulation):
    checkpoints = dict(
        simulation.database.rows("SELECT log_partition, next_offset FROM partition_checkpoints")
    )
    return [
        entry for entry in simulation.replay.entries if entry.offset < checkpoints.get(entry.partition, 0)
    ]


def _differences(what, found, wanted):
    for row in sorted(set(found) ^ set(wanted), key=repr)[:2]:
        yield f"{what} {'have' if row in found else 'lack'} {row!r:.300}"


def projections_equal_the_fold(simulation):
    replay, rows, entries = simulation.replay, simulation.database.rows, _projected(simulation)
    stored = [(each.event.stream, each.event.seq, each.offset, each.data) for each in entries]
    yield from _differences("the events", rows("SELECT stream, seq, log_offset, data FROM events"), stored)
    runs, records, loops, missed, workflows, seats, waits, values = [], [], [], [], [], [], [], []
    for stream, seq in {entry.event.stream: entry.event.seq for entry in entries}.items():
        history = replay.streams[stream]
        state = replay.states[stream] if seq == len(history) else replay.fold(history[:seq])
        if isinstance(state, Workflow):
            seats += [(seat.run, seat.state) for seat in state.seats]
            values += [(state.name, name, each.written_seq) for name, each in state.remembered.items()]
        match state:
            case Run():
                waits += [(stream, s.id, s.due_at) for s in state.open.values() if s.awaits == "signal"]
                runs.append((stream, state.status, state.plan.revision, state.passes, state.handled_errors))
                if _ends_a_decision(history, seq):
                    records += [(record_id(stream, s.id), _record_status(s)) for s in state.records.values()]
                    loops += [_tallies(stream, step) for step in state.steps.values() if step.loop]
                else:
                    records += rows(f"{_OPEN_RECORDS} AND run = '{stream}'")
            case Missed():
                status = "discarded" if state.discarded else "missed" if state.remaining else "started"
                missed.append((state.firings.missed, status, state.remaining, state.next_at))
            case Workflow() if state.plan:
                standing = state.active, state.consecutive_errors, state.last_succeeded_at
                workflows.append((state.name, state.plan.revision, *standing))
    yield from _differences(
        "the runs", rows("SELECT id, status, revision, passes, handled_errors FROM runs"), runs
    )
    yield from _differences("the open records", rows(_OPEN_RECORDS), records)
    yield from _differences("the missed runs", rows(_MISSED), missed)
    yield from _differences("the workflows", rows(_WORKFLOWS), workflows)
    yield from _differences("the seats", rows("SELECT run, state FROM seats WHERE state IS NOT NULL"), seats)
    yield from _differences("the waits", rows(_WAITS), waits)
    yield from _differences(
        "the state's names", rows("SELECT workflow, name, written_seq FROM state"), values
    )
    # The tables also keep the loops that the fold has freed.
    known = {loop[:2] for loop in loops}
    yield from _differences("the loops", [row for row in rows(_LOOPS) if row[:2] in known], loops)


_OPEN_RECORDS = "SELECT id, status FROM incomplete WHERE status IN ('unresolved', 'scheduled', 'running')"
_WAITS = "SELECT run, step, due_at FROM steps WHERE state = 'waiting' AND signal IS NOT NULL"
_LOOPS = "SELECT run, step, succeeded, failed, parked FROM loops"
_WORKFLOWS = (
    "SELECT name, revision, active, consecutive_errors, last_succeeded_at FROM workflows "
    "WHERE revision IS NOT NULL"
)
_MISSED = (
    "SELECT id, status, iif(status = 'missed', firings, 0), "
    "iif(status = 'missed', scheduled_at, NULL) FROM missed"
)


def _ends_a_decision(history, seq):
    """Within one, a step may have ended while its record is yet to be closed."""
    return seq == len(history) or history[seq].commit != history[seq - 1].commit


def _record_status(step):
    if step.parked:
        return "unresolved" if step.due_at is None else "scheduled"
    return "unresolved" if step.state is FAILED else "running"


def _tallies(run, step):
    """Not the total: the table keeps counting the bundles that a `commit` has dropped."""
    return run, step.id, *(step.loop.tally[how] for how in ("succeeded", "failed", "parked"))


def projections_equal_a_rebuild(simulation):
    """However the log was cut into writes, and whoever made them, every table is as if made in one go."""
    changes, fresh = Changes(), Server("rebuilt")
    for entry in _projected(simulation):
        project(changes, Logged(entry.event, entry.partition, entry.offset, entry.data))
    changes.events.clear()
    changes.failures.clear()
    Client(simulation.world, fresh).write_now([], changes.work())
    for table in sorted(tables().keys() - {"partition_checkpoints", "events", "limits"}):
        query = f"SELECT * FROM {table}"
        yield from _differences(
            f"unlike a rebuild, the {table}", simulation.database.rows(query), fresh.rows(query)
        )
