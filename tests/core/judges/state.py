"""State comes only from an operator or a run that has succeeded, and never goes back."""

import json
from collections import defaultdict

from mulligan.core import events as e
from mulligan.core.values import joined
from tests.core.judges import name_of


def _has_committed(events):
    """Whether a pass was cut short by `commit`."""
    stopped = False
    for body in (event.body for event in events):
        if isinstance(body, e.RunFinished):
            if stopped and body.status in ("succeeded", "warning"):
                return True
            stopped = False
        stopped |= isinstance(body, e.ErrorCommitted)
    return False


def state_is_from_runs_that_succeeded(log):
    pasts = defaultdict(list)
    for event in log.events:
        pasts[event.stream].append(event)
        if not isinstance(body := event.body, e.StateWritten) or (run := body.by_run) is None:
            continue
        ends = [each.body for each in pasts[run] if isinstance(each.body, e.RunFinished)]
        staged = [item for each in log.of(e.StateStaged, run) for item in each.body.values.items()]
        if not ends or ends[-1].status != "succeeded" or ends[-1].incomplete or _has_committed(pasts[run]):
            yield f"{name_of(event)} takes values from run {run}, which has not done all its work"
        elif not log.speaks_for_workflow(run) or any(item not in staged for item in body.values.items()):
            yield f"{name_of(event)} takes values that run {run} has not set, or may not"


def no_state_is_lost(log):
    """Only once all messages have arrived."""
    writers = {event.body.by_run for event in log.of(e.StateWritten)}
    for end in log.of(e.RunFinished):
        run = end.stream
        is_plain = end.pass_ == 1 and not log.of(e.ErrorCommitted | e.StepParked | e.ErrorRouted, run)
        has_set = log.of(e.StateStaged, run) and log.speaks_for_workflow(run)
        if end.body.status == "succeeded" and is_plain and has_set and run not in writers:
            yield f"run {run} has succeeded, and its values were neither taken nor dropped"


def state_never_goes_back(log):
    """A run is given the state between its workflow's first word to go and its own hearing of one."""
    since, until, writers, states = {}, {}, {}, defaultdict(lambda: [(-1, {})])
    for position, event in enumerate(log.events):
        body, history = event.body, states[event.workflow]
        if isinstance(body, e.SeatTaken) and body.seat.state == "admitted":
            since.setdefault(body.seat.run, position)
        elif isinstance(body, e.RunAdmitted) and body.state is not None:
            until[event.stream] = position
            first = max(n for n, (at, _) in enumerate(history) if at < since[event.stream])
            if _plain(body.state) not in [state for _, state in history[first:]]:
                yield f"{name_of(event)} gives a state that the workflow did not have then"
        elif isinstance(body, e.StateWritten):
            own = (since[body.by_run], until[body.by_run]) if body.by_run else (position, position)
            for name in body.dropped:
                if writers.get((event.workflow, name), (-1, -1))[1] < own[0]:
                    yield f"{name_of(event)} drops {name}, which nobody later has written"
            for name in body.values:
                if own[1] < writers.get((event.workflow, name), own)[0]:
                    yield f"{name_of(event)} sets {name} back to the value of an earlier run"
                writers[event.workflow, name] = own
            written = {name: _plain(value) for name, value in body.values.items()}
            history.append((position, history[-1][1] | written))


def _plain(value):
    return json.loads(joined(value).json)
