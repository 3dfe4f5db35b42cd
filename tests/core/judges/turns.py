"""Runs with one key go one at a time, no more are at work than the cap, and none is queued for nothing."""

import json
from collections import defaultdict

from mulligan.core import events as e
from tests.core.judges import name_of
from tests.core.judges.keys import open_records

_PAUSES = e.AttemptEnded | e.QuestionAnswered | e.QuestionFailed


def _key(log, event):
    """None unless the run's revision orders it by a key of its payload."""
    if log.plans[event.revision].order_by is None:
        return None
    payload = json.loads(getattr(log.start(event.stream).payload, "json", "null"))
    order = payload.get("order") if isinstance(payload, dict) else None
    return order and (event.workflow, str(order))


def runs_of_a_key_go_in_order(log):
    """A run has its key from its first step until it has ended with no open record."""
    keys, accepted, begun = {}, defaultdict(list), defaultdict(set)
    for event in log.events:
        body, run = event.body, event.stream
        if isinstance(body, e.RunStarted) and (key := _key(log, event)):
            keys[run] = key
            accepted[key].append(run)
        elif (key := keys.get(run)) is None:
            continue
        elif isinstance(body, e.RunResumed) and _key(log, event) is None:
            begun[keys.pop(run)].discard(run)
        elif isinstance(body, e.AttemptStarted) and body.phase == "main":
            earlier = accepted[key][: accepted[key].index(run)] if run in accepted[key] else []
            if others := sorted({*earlier, *begun[key]} - {run}):
                yield f"{name_of(event)} starts a step, though it is the turn of {others[0]}"
            begun[key].add(run)
        elif isinstance(body, e.RunFinished | e.IncompleteDiscarded):
            past = log.streams[run][: event.seq]
            passes = (each.body for each in past if isinstance(each.body, e.RunResumed | e.RunFinished))
            if isinstance([None, *passes][-1], e.RunFinished):
                accepted[key] = [each for each in accepted[key] if each != run]
                if not open_records(past):
                    begun[key].discard(run)


def the_cap_holds(log):
    """By the highest that the workflow has had. A probe needs no place, nor an attempt that sends nothing."""
    caps, in_flight = defaultdict(int), defaultdict(set)
    for event in log.events:
        body, run, own = event.body, event.stream, in_flight[event.workflow]
        cap = event.revision in log.plans and log.plans[event.revision].concurrency
        caps[event.workflow] = max(caps[event.workflow], cap or 0)
        if isinstance(body, _PAUSES):
            own.discard((run, body.step))
        elif isinstance(body, e.AttemptStarted) and cap and not body.probe and _sends(log, event):
            own.add((run, body.step))
            if len(runs := {run for run, _ in own}) > caps[event.workflow]:
                yield f"{name_of(event)} makes {len(runs)} runs at work: {sorted(runs)}"


def _sends(log, start):
    following = log.streams[start.stream][start.seq : start.seq + 1]
    refused = any(
        isinstance(each.body, e.AttemptFailed) and each.body.error.code == "FAR_SIDE_DOWN"
        for each in following
    )
    return log.node(start).action.slug.startswith(("test:", "sim:")) and not refused


def queued_for_nothing(log, at_work):
    """Only once all messages have arrived. `at_work` are the runs that have more to do than wait."""
    turns = e.RunStarted | e.RunResumed | e.RunAdmitted | e.RunRequeued | e.RunFinished
    last, queued = {}, {}
    for event in log.of(turns | e.CancelRequested | e.RunKeyed):
        body, run = event.body, event.stream
        if not isinstance(body, e.RunKeyed) or body.error:
            last[run] = event
            queued[run] = isinstance(body, e.RunRequeued) or getattr(body, "queued", False)
    in_line = [
        event
        for run, event in last.items()
        if not isinstance(event.body, e.RunFinished) or open_records(log.streams[run])
    ]
    for event in (last[run] for run in last if queued[run]):
        others = [each for each in in_line if each.workflow == event.workflow and each is not event]
        if not _lacks_a_place(log, event, others, at_work) and not _lacks_its_turn(
            log, event, others, queued
        ):
            yield f"run {event.stream} is queued, and nothing is ahead of it"


def _lacks_a_place(log, event, others, at_work):
    deployed = [each for each in log.of(e.WorkflowDeployed) if each.workflow == event.workflow]
    own, *theirs = (log.plans[each.revision].concurrency for each in (event, *deployed[-1:]))
    taken = sum(each.stream in at_work and bool(log.plans[each.revision].concurrency) for each in others)
    return own is not None and taken >= next(filter(None, theirs), own)


def _lacks_its_turn(log, event, others, queued):
    """Two that are queued are no excuse for one another, so the later one must have the reason."""
    rules = {_rule(log, each) for each in log.events if each.stream == event.stream} - {None}
    joined = {each.body.seat.run: each.body.seat.since_seq for each in log.of(e.SeatTaken)}
    for other in others if rules else ():
        is_later = joined.get(other.stream, 0) > joined.get(event.stream, 0)
        if is_later and queued[other.stream] and not log.of(e.RunAdmitted, other.stream):
            continue
        theirs = {_rule(log, each) for each in log.streams[other.stream]} - {None}
        if theirs and (len(rules | theirs) > 1 or _key(log, other) in (None, _key(log, event))):
            return True
    return False


def _rule(log, event):
    plan = log.plans[event.revision]
    return plan.order_by or plan.sequential or (log.start(event.stream).gate == "trigger") or None
