"""Invariant 16: which failures use up an attempt, and which do not."""

from collections import Counter

from mulligan.core import events as e
from mulligan.core.far_sides import state
from mulligan.core.ids import FAR_SIDES
from tests.simulation.checks.attempts import _runs_once
from tests.simulation.checks.calls import calls_in, is_question, name_of
from tests.simulation.checks.holds import all_clears

_SUCCESS_COUNTS_SECONDS = 60
_LOOKING_SECONDS = 12  # a success is stamped when its engine comes to it, which a fault may put off


def _is_harmless(replay, call):
    return is_question(call.start) or call.error.effect == "none" or not _runs_once(replay, call.start)


def excuses_have_grounds(simulation):
    replay, tried_at = simulation.replay, {}
    for call in calls_in(replay):
        last_try, tried_at[call.step] = tried_at.get(call.step, call.start.decided), call.start.decided
        if not call.excuse:
            continue
        where = name_of(call.then)
        if not _is_harmless(replay, call):
            yield f"{where} excuses an attempt that runs once and may have had its effect"
        elif call.excuse == "outage" and (not call.error.unavailable or call.waits_out is False):
            yield f"{where} blames an outage for a failure that is the step's own"
        elif call.excuse == "rate-limit" and not _is_busy(simulation, call, last_try):
            yield f"{where} excuses a rate limit, though nothing has got through"


def _is_busy(simulation, call, last_try):
    since = min(last_try, call.ending.decided - _SUCCESS_COUNTS_SECONDS - _LOOKING_SECONDS)
    if call.ending.decided >= simulation.world.steady_until:
        since = 0
    return call.error.kind == "rate-limit" and any(
        visit.site == call.caller[0]
        and visit.fate in ("fine", "silent")
        and visit.time <= call.ending.decided
        for visit in simulation.far_side.requests
        if visit.returned >= since
    )


def harmless_probes_use_no_attempt(simulation):
    """Unless its node was released while the probe waited or was at work, or its run is stopping."""
    replay = simulation.replay
    for call in calls_in(replay):
        failed = call.start.body.probe and call.was_let_go and call.error and call.error.unavailable
        why = call.then and getattr(call.then.body, "why", None)
        counted = call.then and not call.excuse and why != "stopping"
        # An undo or a confirm may be that of an earlier revision, in which it ran once.
        is_older = call.start.body.phase != "main" and why == "runs-once"
        if failed and counted and _is_harmless(replay, call) and not is_older:
            holds = replay.of(e.StepHeld, call.step[0])
            since = min(entry.decided for entry in holds if entry.body.step == call.step[1])
            clears = all_clears(simulation, call.ending.process, call.caller)
            if not any(since <= time <= call.ending.decided for time in clears):
                yield f"{name_of(call.then)} counts a probe against its step"


def steps_get_all_their_attempts(simulation):
    """And no more. Those that were excused or lost are not counted."""
    replay = simulation.replay
    for run in replay.runs:
        used = Counter()
        for entry in replay.of(e.StepEvent, run):
            body = entry.body
            if body.phase != "main":
                continue
            match body:
                case e.StepReopened() | e.WaitStarted() | e.LoopStarted() | e.AttemptSucceeded():
                    used[body.step] = 0
                case e.AttemptStarted():
                    retry = replay.plans[entry.event.revision].nodes[body.node].action.retry
                    if used[body.step] >= retry.max_attempts:
                        yield f"{name_of(entry)} goes past its {retry.max_attempts} attempts"
                case e.AttemptFailed() | e.AttemptTimedOut() | e.AttemptCancelled():
                    used[body.step] += 1
                case e.RetryScheduled():
                    used[body.step] -= body.excuse is not None
                case e.RetryDeclined(why="exhausted") if "used up" in body.message:
                    retry = replay.plans[entry.event.revision].nodes[body.node].action.retry
                    if used[body.step] < retry.max_attempts:
                        yield f"{name_of(entry)} gives up after {used[body.step]} of {retry.max_attempts}"


def retry_after_binds_its_step(simulation):
    free_at = {}
    for entry in simulation.replay.of(e.AttemptStarted | e.AttemptFailed | e.StepReopened):
        body, step = entry.body, (entry.event.stream, entry.body.step)
        due = free_at.pop(step, 0)
        if isinstance(body, e.AttemptFailed) and body.error.kind == "rate-limit":
            free_at[step] = entry.decided + (body.retry_after_seconds or 0)
        elif isinstance(body, e.AttemptStarted) and entry.decided < min(
            due - 0.001, simulation.world.steady_until
        ):
            yield f"{name_of(entry)} comes {due - entry.decided:.2f} s sooner than the far side has asked"


def steps_give_up_only_after_their_time(simulation):
    replay = simulation.replay
    deployed = [entry.body.definition for entry in replay.of(e.ConnectionDeployed, FAR_SIDES)]
    for call in calls_in(replay):
        if call.was_let_go or call.start.decided >= simulation.world.steady_until:
            continue
        limits = [each.max_hold_seconds for each in deployed if each.name == call.caller[1]]
        since = call.start.decided - min(limits, default=state.MAX_HOLD_SECONDS)
        troubles = [
            visit.time
            for visit in simulation.far_side.requests
            if visit.caller == call.caller and visit.unavailable
        ]
        troubles += [
            each.start.decided
            for each in calls_in(replay)
            if each.caller == call.caller and each.error and each.error.code == "TIMEOUT"
        ]
        if not troubles or min(troubles) > since:
            yield f"{name_of(call.ending)} gives up on a far side that has not been down for long"
