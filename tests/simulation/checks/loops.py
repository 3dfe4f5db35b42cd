"""Invariant 8: loops, merges and the counts that a run reports."""

from collections import Counter
from dataclasses import dataclass, field

from mulligan.core import events as e


@dataclass
class _Loop:
    concurrency: int = 0
    total: int = 0
    running: set = field(default_factory=set)
    ended: dict = field(default_factory=dict)


def bundles_add_up(simulation):
    for run in simulation.replay.runs:
        loops, fired, has_held = {}, set(), False
        for entry in simulation.replay.streams[run]:
            body, where = entry.body, f"event {entry.event.seq} of run {run}"
            match body:
                case e.RunResumed(scope="run"):
                    fired.clear()
                case e.StepHeld():
                    has_held = True  # so a loop may start more bundles, for which see invariant 15
                case e.StepReopened(restart=True):
                    loops.pop(body.step, None)
                case e.LoopStarted():
                    loop = loops.setdefault(body.step, _Loop())
                    loop.concurrency, loop.total = body.concurrency, loop.total + body.bundles
                case e.BundleStarted():
                    loop = loops[body.step]
                    if body.index in loop.running or body.index >= loop.total:
                        yield f"{where} starts a bundle that is running or does not exist"
                    loop.running.add(body.index)
                    if len(loop.running) > loop.concurrency and not has_held:
                        yield f"{where} passes the loop's concurrency"
                case e.BundleFinished():
                    loop = loops[body.step]
                    if body.index not in loop.running or body.previous != loop.ended.get(body.index):
                        yield f"{where} ends a bundle that is not running, or misstates how it ended before"
                    loop.running.discard(body.index)
                    loop.ended[body.index] = body.status
                case e.LoopFinished():
                    loop = loops[body.step]
                    told = Counter(succeeded=body.succeeded, failed=body.failed, parked=body.parked)
                    if loop.running or told != Counter(loop.ended.values()) or told.total() != loop.total:
                        yield f"{where} reports {dict(told)} of {loop.total} bundles, not {loop.ended}"
            if isinstance(body, e.LoopFinished | e.MergeReleased):
                if body.step in fired:
                    yield f"{where} fires '{body.node}' again"
                fired.add(body.step)


def counts_add_up(simulation):
    for run in simulation.replay.runs:
        handled, records = 0, set()
        for entry in simulation.replay.streams[run]:
            body, where = entry.body, f"event {entry.event.seq} of run {run}"
            handled += getattr(body, "handled", 0)
            if handled < 0:
                yield f"{where} makes the count of handled errors negative"
            if isinstance(body, e.StepParked):
                records.add(body.record)
            elif isinstance(body, e.IncompleteResolved | e.IncompleteDiscarded):
                if body.record not in records:
                    yield f"{where} closes a record that is not open"
                records.discard(body.record)
            elif isinstance(body, e.RunFinished):
                if (body.handled_errors, body.incomplete) != (handled, len(records)):
                    yield f"{where} does not report {handled} handled errors and {len(records)} records"
                if body.status == "warning" and not records:
                    yield f"{where} warns of nothing"
