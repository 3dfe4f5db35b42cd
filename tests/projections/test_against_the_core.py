"""The tables say what the core's own fold says, at every pause of random runs."""

import asyncio
from collections import Counter
from dataclasses import replace
from itertools import zip_longest

from mulligan.core.ids import record_id
from mulligan.projections.incomplete import IncompleteFilter
from mulligan.projections.signals import WaitFilter
from tests.projections.random_runs import Folded, random_runs, runs_in_crowds

SHOWN_AS = {
    "running": {"running"},
    "waiting": {"retrying", "waiting"},
    "signal": {"waiting"},
    "key": {"running"},
    "succeeded": {"succeeded", "skipped", "undone"},
    "routed": {"routed"},
    "failed": {"failed"},
    "parked": {"parked"},
    "cancelled": {"cancelled"},
    "discarded": {"discarded"},
}


def states_for(step):
    """The states in which the tables may show it. None for one that they have no word for."""
    if step.status in ("ready", "waiting") and step.held:
        return {"held"}
    if step.status == "waiting" and step.asks:
        return {"asking", "held"}
    return {"undone"} if step.undone else SHOWN_AS.get(step.status)


async def compare(bench, runs):
    """Gives the states that were compared, and the steps that are wrongly shown as dropped, or not."""
    compared, misjudged = set(), []
    for pauses in zip_longest(*await asyncio.to_thread(runs)):
        present = {f"run{number}": pause for number, pause in enumerate(pauses) if pause}
        for name, (events, *_) in present.items():
            for event in events:
                body = event.body
                if getattr(body, "record", None):
                    body = replace(body, record=record_id(name, body.step))
                bench.add(name, body, pass_=event.pass_)
        await bench.project()
        for name, (_, summary, records, steps) in present.items():
            run = await bench.read.runs.get(name)
            assert (run.status, run.finished, run.passes, run.handled_errors, run.incomplete) == summary
            still_open = (await bench.read.incomplete.page(IncompleteFilter(run=name), limit=1000))["items"]
            assert {record.step for record in still_open} == records
            assert not (run.finished and any(record.status == "running" for record in still_open))
            waits = (await bench.read.signals.page(WaitFilter(run=name), limit=1000))["items"]
            assert len(waits) == sum(step.status == "signal" for step in steps.values())
            held = Counter(step.held for step in steps.values() if step.held)
            assert {each.why: each.steps for each in run.held} == held
            for step in (await bench.read.steps.page(name, limit=1000))["items"]:
                folded = steps.get(step.id, Folded(None, step.attempts))
                assert (step.held and step.held.why) == folded.held, (name, step)
                if folded.status == "dropped":
                    gone = step.state in ("superseded", "undone", "discarded")
                    if not gone and (step.error is not None or step.state == "held"):
                        misjudged.append((name, step))
                    compared.add(step.state)
                    continue
                assert step.attempts == folded.attempts
                if step.state == "superseded":
                    misjudged.append((name, step))
                elif states := states_for(folded):
                    assert step.state in states, (name, step)
                    compared.update((step.state, folded.held, f"as {folded.status}"))
    return compared, misjudged


async def test_runs_steps_and_records_equal_the_fold(bench):
    compared, misjudged = await compare(bench, random_runs)
    assert misjudged == []
    assert compared >= {"running", "retrying", "succeeded", "failed", "parked", "cancelled", "undone"}
    assert compared >= {"superseded", "held", "asking", "outage", "maintenance"}


async def test_runs_with_signals_claims_and_caps_equal_the_fold(bench):
    compared, misjudged = await compare(bench, runs_in_crowds)
    assert compared >= {"as signal", "as key"}
    assert misjudged == []
