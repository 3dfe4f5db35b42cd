"""Invariant 14: the attempts under a rate limit start no faster than it allows."""

from collections import defaultdict

from mulligan.core import events as e
from mulligan.core.clock import SECOND
from tests.simulation.checks.losses import _writer


def _limited_starts(replay, run):
    """Each with its rate, and the time before which its step cannot have asked for that turn."""
    entries, since = replay.streams[run], defaultdict(int)
    for entry in entries:
        event, body = entry.event, entry.body
        if isinstance(body, e.AttemptStarted) and body.phase == "main":
            if per_second := replay.plans[event.revision].nodes[body.node].per_second:
                asked_at = max(entries[0].event.at, since[body.step], since[body.bundle])
                yield entry, per_second, asked_at
        elif isinstance(body, e.AttemptEnded):
            since[body.step] = event.at
        elif isinstance(body, e.BundleStarted):
            since[*body.bundle, body.index] = event.at


def rate_limits_hold(simulation):
    """An attempt may start well after its turn, so it is the steps that asked from some time on that count.

    A new lease knows of no earlier turn.
    """
    faults = simulation.world.faults
    if faults["clock jumps ahead"] or faults["clock jumps back"]:
        return  # events are stamped by the clock that jumps, and turns are given by one that does not
    lines = defaultdict(list)
    for run in simulation.replay.runs:
        for entry, per_second, asked_at in _limited_starts(simulation.replay, run):
            line = _writer(simulation, entry).lease, entry.event.workflow, entry.body.node
            lines[line].append((asked_at, entry.event.at, per_second))
    for (_, workflow, node), starts in lines.items():
        for since, _, _ in starts:
            _, times, rates = zip(*(start for start in starts if start[0] >= since), strict=True)
            seconds = (max(times) - since) / SECOND
            if seconds + 0.001 < (len(times) - 1) / max(rates):
                yield f"{node} of {workflow} made {len(times)} attempts in {seconds:.3f} s"
                break
