"""Invariants 15 and 17: what a held step may send, and what becomes of it."""

import math
from collections import defaultdict
from itertools import pairwise

from mulligan.core import events as e
from mulligan.core.far_sides import state, watch
from mulligan.core.ids import FAR_SIDES
from tests.simulation.checks.calls import (
    ENDINGS,
    STARTS,
    caller_of,
    calls_in,
    heard_at,
    name_of,
    waits_out,
)

_NOTICED_SECONDS = 0.05  # from a node's return until its engine has judged that
_WHILE_HELD = (STARTS, ENDINGS, e.RetryScheduled, e.QuestionScheduled, e.StepHeld, e.StepReleased)


def every_hold_is_closed(simulation):
    replay = simulation.replay
    for run in replay.runs:
        held = set()
        for entry in replay.streams[run]:
            match body := entry.body:
                case e.StepHeld():
                    held.add(body.step)
                case e.StepReleased() if body.step not in held:
                    yield f"{name_of(entry)} releases a step that is not held"
                case e.StepReleased():
                    held.remove(body.step)
                case e.RunFinished() if held:
                    yield f"{name_of(entry)} ends it while the steps {sorted(held)} are held"
                case e.StepEvent() if body.step in held and not isinstance(body, _WHILE_HELD):
                    yield f"{name_of(entry)} is a {type(body).__name__} of a held step"


def only_steps_that_can_wait_are_held(simulation):
    for entry in simulation.replay.of(e.StepHeld):
        if entry.body.why == "outage" and waits_out(simulation.replay, entry) is False:
            yield f"{name_of(entry)} holds a step that is to go on in an outage"


def loops_with_a_held_step_stand_still(simulation):
    """A bundle that is started for a probe does not come upon the end of another."""
    replay = simulation.replay
    for run in replay.runs:
        held, begun, bundles = {}, set(), defaultdict(set)
        for before, entry in pairwise(replay.streams[run]):
            match body := entry.body:
                case e.StepHeld(phase="main"):
                    held[body.step] = body.bundle
                case e.StepReleased():
                    held.pop(body.step, None)
                case e.BundleFinished():
                    bundles[body.step].discard(body.index)
                case e.BundleStarted():
                    is_next = isinstance(before.body, e.BundleFinished) and before.decided == entry.decided
                    # An event does not say which of two loops a bundle belongs to.
                    alone = not any(running for loop, running in bundles.items() if loop != body.step)
                    within = any((*body.bundle, index) in held.values() for index in bundles[body.step])
                    if is_next and alone and within and (body.step, body.index) not in begun:
                        yield f"{name_of(entry)} starts a bundle of a loop that has a held step"
                    begun.add((body.step, body.index))
                    bundles[body.step].add(body.index)


def all_clears(simulation, process, caller):
    """The times at which the process may have had cause to release the node."""
    _, connection, _ = caller
    for visit in simulation.far_side.requests:
        is_its = visit.caller == caller or (visit.kind == "health" and visit.connection == connection)
        if is_its and visit.process is process and not visit.unavailable:
            yield visit.returned + _NOTICED_SECONDS
    for call in calls_in(simulation.replay):
        if call.caller == caller and call.ending and not (call.error and call.error.unavailable):
            yield call.ending.decided
    for entry in simulation.replay.streams.get(FAR_SIDES, ()):
        match body := entry.body:
            case e.NodeJudged() if body.standing.held or caller_of(body.standing.caller) != caller:
                pass
            case e.ConnectionDeployed() if body.definition.name != connection:
                pass
            case e.NodeJudged() | e.HoldLifted() | e.ConnectionDeployed():
                if (time := heard_at(process, entry.event.seq)) is not None:
                    yield time
                    # What a new revision means may show only with the next probe.
                    if isinstance(body, e.ConnectionDeployed):
                        yield time + watch._LONGEST_INTERVAL_SECONDS


def _by_sender(simulation):
    found = defaultdict(list)
    for call in calls_in(simulation.replay):
        if call.was_let_go and call.start.decided < simulation.world.steady_until:
            found[call.start.process, call.caller].append(call)
    return found.items()


def _held_at(simulation):
    """When each process has held a step of each node for an outage."""
    times, asking = defaultdict(list), set()
    for entry in simulation.replay.of(e.StepEvent):
        event, body = entry.event, entry.body
        if isinstance(body, e.QuestionScheduled):
            asking.add((event.stream, body.step))
        elif isinstance(body, e.QuestionAnswered | e.StepReopened):
            asking.discard((event.stream, body.step))
        elif isinstance(body, e.StepHeld) and body.why == "outage":
            asks = (event.stream, body.step) in asking
            named = e.Caller(body.far_side, body.connection, event.workflow, body.node, body.phase, asks)
            times[entry.process, caller_of(named)].append(entry.decided)
    return times


def held_nodes_send_only_probes(simulation):
    """From a row of unavailable attempts on, or from the first held step, until there is an answer."""
    held_at = _held_at(simulation)
    for (process, caller), calls in _by_sender(simulation):
        clears = list(all_clears(simulation, process, caller))
        for call in (
            call for call in calls if call.waits_out and call.was_sent and not call.start.body.probe
        ):
            now = call.start.decided
            since = max(
                [now - state.SILENCE_SECONDS / 2, *(t for t in clears if t <= now + _NOTICED_SECONDS)]
            )
            row = [
                each.step
                for each in calls
                if each.waits_out and each.start.decided > since and _found_it_down(each, before=now)
                if not each.start.body.probe  # which was chosen before the release
            ]
            if any(since < time < now for time in held_at[process, caller]):
                yield f"{name_of(call.start)} is no probe, though its node is held"
            elif len(row) >= watch.FAILURES_IN_A_ROW and len(set(row)) > 1:
                yield f"{name_of(call.start)} is no probe, after {len(row)} unavailable attempts in a row"


def _found_it_down(call, before):
    is_own = call.ending and call.ending.process is call.start.process
    return (
        is_own and call.start.decided < call.ending.decided < before and call.error and call.error.unavailable
    )


def probes_go_one_at_a_time(simulation):
    """And a second apart, for as long as their node is held."""
    visits = defaultdict(list)
    for visit in simulation.far_side.requests:
        visits[visit.process, visit.caller, visit.run, visit.step].append(visit)
    for (process, caller), calls in _by_sender(simulation):
        clears = list(all_clears(simulation, process, caller))
        probes = sorted(
            (call for call in calls if call.was_sent and call.start.body.probe),
            key=lambda call: call.start.decided,
        )
        for one, other in pairwise(probes):
            began, then = one.start.decided, other.start.decided
            if any(began - 1 <= time <= then + _NOTICED_SECONDS for time in clears):
                continue
            sent = [visit for visit in visits[process, caller, *one.step] if began <= visit.time <= then]
            over = min((visit.until for visit in sent), default=began)
            if then < over + 0.99:
                yield f"{name_of(other.start)} probes within a second of the probe of {name_of(one.start)}"


def _maintenance(replay):
    """Each hold with the event that lifted it, if any."""
    placed = {}
    for entry in replay.of(e.HoldPlaced | e.HoldLifted, FAR_SIDES):
        if isinstance(entry.body, e.HoldPlaced):
            placed[entry.body.name] = entry
        elif entry.body.name in placed:
            yield placed.pop(entry.body.name), entry
    yield from ((entry, None) for entry in placed.values())


def nothing_starts_under_an_operators_hold(simulation):
    """Once its engine has heard of the hold. Where no fault delays it, that is soon."""
    world = simulation.world
    soon_seconds = 0.4 + 12 * world.latency_seconds + state.HEARD_SECONDS  # the first two are the projector's
    starts = [
        (call.start.process, call.start.decided, call.caller, name_of(call.start))
        for call in calls_in(simulation.replay)
        if call.was_sent
    ]
    starts += [
        (visit.process, visit.time - _NOTICED_SECONDS, visit.caller, f"a probe of {visit.connection}")
        for visit in simulation.far_side.requests
        if visit.kind == "health" and world.is_untroubled(visit.time, visit.time)
    ]
    for placed, lifted in _maintenance(simulation.replay):
        for process, time, (site, connection, _), name in starts:
            if placed.body.name in (site, connection) and placed.time < time < (
                lifted.time if lifted else math.inf
            ):
                if (heard_at(process, placed.event.seq) or math.inf) < time:
                    yield f"{name} starts though its engine knows of the hold on {placed.body.name}"
                elif time > placed.time + soon_seconds and world.is_untroubled(placed.time, time):
                    yield f"{name} starts {time - placed.time:.2f} s after the hold on {placed.body.name}"
