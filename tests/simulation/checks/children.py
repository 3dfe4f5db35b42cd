"""A child run answers to the attempt that called it, however late or often the messages between them come."""

from collections import defaultdict

from mulligan.core import events as e
from mulligan.core.run.resume.reopening import ENGINE


def _cancelled_after_a_declined_call(replay):
    """The cancel of an overdue call may cross the answer that declines it. It makes a run with no step."""
    stopping, declined, found = set(), set(), set()
    for entry in replay.entries:
        run, body = entry.event.stream, entry.body
        if isinstance(body, e.ChildOverdue | e.CancelRequested | e.StepFailed | e.ErrorCommitted):
            stopping.add(run)
        if isinstance(body, e.ChildReturned) and run in stopping:
            declined.add(body.child)
        elif isinstance(body, e.RunStarted) and run in declined:
            second = replay.streams[run][1:2]
            if second and isinstance(second[0].body, e.CancelRequested) and second[0].body.actor == ENGINE:
                found.add(run)
    return found


def children_follow_their_parents(simulation):
    replay, calls, stops, by_hand = simulation.replay, {}, {}, {}
    empty = _cancelled_after_a_declined_call(replay)
    for entry in replay.entries:
        event, body = entry.event, entry.body
        if event.stream in empty and event.seq <= 2:
            continue
        if isinstance(body, e.ChildRequested):
            calls[body.child] = entry
        elif isinstance(body, e.ChildReturned):
            calls.pop(body.child, None)
        elif isinstance(body, e.RunResumed) and body.scope == "run":
            stops.pop(event.stream, None)
        elif isinstance(body, e.ChildOverdue | e.CancelRequested | e.StepFailed | e.ErrorCommitted):
            stops[event.stream] = entry
        by_parent = isinstance(body, e.RunResumed) and body.parent_attempt is not None
        if isinstance(body, e.RunResumed):
            # The child cannot know whether its last answer arrived, so a late cancel may stop this pass.
            by_hand[event.stream] = not by_parent
        if (by_parent or (isinstance(body, e.RunStarted) and body.parent)) and event.stream not in calls:
            yield f"event {event.seq} of run {event.stream} begins a pass that its parent does not wait for"
        elif isinstance(body, e.CancelRequested) and body.actor == ENGINE and not by_hand.get(event.stream):
            call = calls.get(event.stream)
            stop = call and stops.get(call.event.stream)
            if not stop or stop.event.seq < call.event.seq:
                yield f"event {event.seq} of run {event.stream} cancels it, though its parent has not stopped"


def no_step_starts_below_a_cancelled_run(simulation):
    """Exactly so within a partition. Another engine hears of the cancel a little later."""
    if simulation.world.faults["deciding raises"]:
        return  # a run that has been harmed holds nothing until it is loaded again
    replay, above, calls, cancelled = simulation.replay, {}, defaultdict(set), {}
    for entry in replay.entries:
        run, body = entry.event.stream, entry.body
        if isinstance(body, e.RunStarted):
            above[run] = body.parent.above if body.parent else ()
        elif isinstance(body, e.RunResumed) and body.parent_attempt is None:
            above[run] = ()
        elif isinstance(body, e.ChildRequested) and body.phase == "main":
            calls[run].add(body.step)
        elif isinstance(body, e.ChildReturned):
            calls[run].discard(body.step)
        elif isinstance(body, e.CancelRequested) and not body.gentle:
            cancelled[run] = entry.partition
        elif isinstance(body, e.RunFinished):
            cancelled.pop(run, None)
        elif isinstance(body, e.AttemptStarted) and body.phase == "main":
            for other in above[run]:
                if calls[other] and cancelled.get(other) == entry.partition:
                    yield f"event {entry.event.seq} of run {run} starts a step, though {other} is cancelled"
