"""Invariant 9: every firing is started or missed, once, and runs that must take turns do."""

from collections import Counter, defaultdict

from mulligan.core import events as e
from mulligan.core.clock import SECOND
from mulligan.core.ids import missed_id, missed_stream
from mulligan.core.workflow.schedule import schedules_of


def period_of(plan):
    """The generated workflows have at most one schedule, and their cron line fires each minute."""
    return next((round((each.every_seconds or 60) * SECOND) for each in schedules_of(plan)), None)


def firings_are_started_or_missed(simulation):
    replay = simulation.replay
    answered, due, periods = Counter(), set(), {}
    since = defaultdict(int)  # a schedule owes the firings after this
    late = {entry.body.started_run for entry in replay.of(e.MissedRunStarted)}
    for entry in replay.entries:
        body, name = entry.body, entry.event.workflow
        if isinstance(body, e.WorkflowDeployed):
            old, new, now = periods.get(name), period_of(replay.plans[entry.event.revision]), entry.event.at
            if old != new:
                if old:
                    due.update((name, at) for at in range((since[name] // old + 1) * old, now + 1, old))
                # After a clock was set back, times that have been dealt with are not owed again.
                dealt_with = (at for workflow, at in answered if workflow == name)
                periods[name], since[name] = new, max(since[name], now, *dealt_with)
        elif isinstance(body, e.RunMissed) and body.trigger == "timer":
            times = range(body.scheduled_at, body.through + 1, period_of(replay.plans[entry.event.revision]))
            answered.update((name, at) for at in times)
            if len(times) != body.count:
                yield f"missed run {body.missed} counts {body.count} firings, and spans {len(times)}"
        elif isinstance(body, e.RunStarted) and body.retry_of is None and entry.event.stream not in late:
            if body.trigger == "timer":
                answered[name, body.scheduled_at] += 1
            elif missed_stream(missed_id(entry.event.stream)) in replay.streams:
                yield f"the firing of run {entry.event.stream} was both started and missed"
    yield from (
        f"the firing of {name} at {at} was neither started nor missed"
        for name, at in sorted(due - answered.keys())
    )
    yield from (
        f"the firing of {name} at {at} was answered {n} times" for (name, at), n in answered.items() if n > 1
    )
    yield from (f"missed run {run} was to start, and did not" for run in sorted(late - replay.runs.keys()))


def runs_take_turns(simulation):
    """A run's line is its workflow if that is sequential, else its schedule if that forbids overlap."""
    replay = simulation.replay
    lines, active, holding, fresh = {}, set(), set(), defaultdict(list)
    for entry in replay.entries:
        event, body, run = entry.event, entry.body, entry.event.stream
        if isinstance(body, e.RunStarted | e.RunResumed):
            plan = replay.plans[event.revision]
            if plan.sequential:
                lines[run] = event.workflow
            elif isinstance(body, e.RunStarted) and body.gate == "trigger":
                lines[run] = event.workflow, body.trigger
            if isinstance(body, e.RunStarted) and run in lines:
                fresh[lines[run]].append(run)
        elif run not in lines:
            continue
        elif isinstance(body, e.RunAdmitted):
            line = lines[run]
            ahead = [*active, *(holding if run not in holding else ())]
            if run in fresh[line]:
                ahead += fresh[line][: fresh[line].index(run)]
                fresh[line].remove(run)
            if others := sorted(other for other in ahead if other != run and lines[other] == line):
                yield f"event {event.seq} admits run {run}, though it is the turn of {others[0]}"
            active.add(run)
        elif isinstance(body, e.AttemptStarted) and body.phase == "main" and run not in active:
            yield f"event {event.seq} of run {run} starts an attempt out of turn"
        elif isinstance(body, e.RunFinished):
            held = body.incomplete and lines[run] == event.workflow and (run in active or run in holding)
            (holding.add if held else holding.discard)(run)
            active.discard(run)
            fresh[lines[run]] = [other for other in fresh[lines[run]] if other != run]
        elif (
            isinstance(body, e.IncompleteDiscarded)
            and not replay.fold(replay.streams[run][: event.seq]).records
        ):
            holding.discard(run)
