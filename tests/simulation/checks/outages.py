"""Invariants 19 and 20: the life of an outage, and the records that go again when it is over."""

from mulligan.core import events as e
from mulligan.core.clock import after
from mulligan.core.far_sides import state
from mulligan.core.ids import FAR_SIDES
from mulligan.core.run.resume.reopening import ENGINE
from tests.simulation.checks.calls import STOPS, caller_of, calls_in, name_of

_RESUMED_SECONDS = 8


def outages_begin_and_end_once(simulation):
    open_at, known, standings = {}, set(), {}
    for entry in simulation.replay.streams.get(FAR_SIDES, ()):
        where = f"event {entry.event.seq} of the far sides"
        match body := entry.body:
            case e.OutageBegan():
                # After a clock has jumped, what is still held seems to have had no traffic.
                cause = (
                    body.caller,
                    body.began_at if entry.time < simulation.world.steady_until else entry.time,
                )
                if body.far_side in open_at or {body.outage, cause} & known:
                    yield f"{where} begins an outage of {body.far_side} once more"
                known |= {body.outage, cause}
                open_at[body.far_side], standings[body.outage] = body.outage, {}
            case e.NodeJudged() if open_at.get(body.standing.caller.far_side) != body.outage:
                yield f"{where} judges a node outside its outage"
            case e.NodeJudged():
                standings[body.outage][body.standing.caller] = body.standing
            case e.OutageEnded() if open_at.pop(body.far_side, None) != body.outage:
                yield f"{where} ends an outage that is not open"
            case e.OutageEnded():
                for each in standings[body.outage].values():
                    quiet_seconds = state.SILENCE_SECONDS if each.held else state.CALM_SECONDS
                    if entry.event.at < after(each.changed_at, quiet_seconds):
                        yield f"{where} ends an outage too soon after '{each.caller.node}' was held"


def outages_have_grounds(simulation):
    timed_out = [call for call in calls_in(simulation.replay) if call.error and call.error.code == "TIMEOUT"]
    troubles = [(call.start.decided, call.caller) for call in timed_out]
    visits = simulation.far_side.requests
    troubles += [(visit.time, visit.caller) for visit in visits if visit.unavailable or visit.overslept]
    for entry in simulation.replay.of(e.NodeJudged, FAR_SIDES):
        caller = caller_of(entry.body.standing.caller)
        if not any(time <= entry.time and each == caller for time, each in troubles):
            yield f"event {entry.event.seq} of the far sides holds {caller}, which has always been answered"


def outages_are_over(simulation):
    yield from (f"the outage of {far_side} has not ended" for far_side in simulation.replay.far_sides.outages)


def _is_after_an_outage(body):
    return isinstance(body, e.RunResumed) and body.actor == ENGINE and "answers again" in (body.reason or "")


def only_untouched_records_go_again(simulation):
    """Those that their far side has parked, on their own revision. One in doubt only asks."""
    replay = simulation.replay
    for run in replay.runs:
        history, last, resumed = replay.streams[run], {}, None
        for entry in history:
            body = entry.body
            if isinstance(body, e.RunResumed):
                resumed = entry if _is_after_an_outage(body) else None
                if resumed and (body.force or body.previous_revision != entry.event.revision):
                    yield f"{name_of(entry)} resumes with force, or on another revision"
            elif isinstance(body, e.StepReopened) and resumed and resumed.decided == entry.decided:
                parked = last[body.step]
                asks = any(
                    isinstance(each.body, e.QuestionScheduled) for each in history[entry.event.seq :][:1]
                )
                if not isinstance(parked, e.StepParked):
                    yield f"{name_of(entry)} reopens a step after its {type(parked).__name__}"
                elif parked.needs_force and not asks:
                    yield f"{name_of(entry)} reopens a step that needs force"
                elif not (parked.error.unavailable or asks):
                    yield f"{name_of(entry)} reopens a step that no outage has parked"
            if isinstance(body, e.StepEvent):
                last[body.step] = body


def parked_records_go_again(simulation):
    """If no fault is about when their node is released, and nothing else has happened to their run."""
    replay, world = simulation.replay, simulation.world
    for release in replay.of(e.NodeJudged, FAR_SIDES):
        standing, until = release.body.standing, release.time + _RESUMED_SECONDS
        if standing.held or until >= world.steady_until or not world.is_untroubled(release.time, until):
            continue
        caller = standing.caller
        for run in (run for run in replay.runs.values() if run.workflow == caller.workflow):
            history = [entry for entry in replay.streams[run.id] if entry.time < until]
            if run.start.parent or run.start.retry_of or any(map(_complicates, history)):
                continue
            last = {entry.body.step: entry for entry in history if isinstance(entry.body, e.StepEvent)}
            for entry in (entry for entry in last.values() if isinstance(entry.body, e.StepParked)):
                body = entry.body
                is_its = (body.node, body.phase, body.waits_for) == (
                    caller.node,
                    caller.phase,
                    caller.far_side,
                )
                if is_its and standing.opened_at <= entry.event.at < standing.changed_at:
                    yield f"the record of {name_of(entry)} stays after the release {release.event.seq}"


def _complicates(entry):
    body = entry.body
    is_edit = isinstance(body, e.StepReopened) and body.item is not None
    is_parked_undo = isinstance(body, e.StepParked) and body.phase != "main"
    return is_edit or is_parked_undo or isinstance(body, STOPS | e.RunRetried | e.IncompleteDiscarded)
