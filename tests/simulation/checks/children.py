"""A child run answers to the attempt that called it, however late or often the letters between them come."""

from mulligan.core import events as e
from mulligan.core.run.reopening import ENGINE


def children_follow_their_parents(simulation):
    replay, calls, stops, by_hand = simulation.replay, {}, {}, {}
    for entry in replay.entries:
        event, body = entry.event, entry.body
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
