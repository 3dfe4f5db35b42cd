"""The tables say what the core's own fold says, at every pause of random runs."""

import asyncio
from dataclasses import replace
from functools import cache
from itertools import zip_longest

from hypothesis.stateful import invariant

from mulligan.core.ids import record_id
from mulligan.projections.incomplete import IncompleteFilter
from tests.core.test_properties import Operated
from tests.histories.states import status_of
from tests.support.properties import run_seeded
from tests.support.story import definition

SHOWN_AS = {
    "running": {"running"},
    "waiting": {"retrying", "waiting"},
    "succeeded": {"succeeded", "skipped", "undone"},
    "routed": {"routed"},
    "failed": {"failed"},
    "parked": {"parked"},
    "cancelled": {"cancelled"},
    "discarded": {"discarded"},
}


@cache
def random_runs():
    """For each run, its pauses: the events since the last one, and what the fold then said."""
    runs = []

    class Watched(Operated):
        def __init__(self):
            super().__init__()
            self.pauses, self.told, self.begun = [], 0, set()
            runs.append(self.pauses)

        @invariant()
        def note(self):
            run, events = self.run, self.story.histories["run"][self.told :]
            self.told += len(events)
            summary = run.status, run.finished, run.passes, run.handled_errors, len(run.records)
            steps = {
                step.id: (status_of(step), step.attempts.count, step.effect.undone)
                for step in run.steps.values()
            }
            if events:
                self.begun |= {each.body.step for each in events if getattr(each.body, "phase", "") == "main"}
                standing = self.story.replay("run", keeps_bundles=True).steps
                steps |= dict.fromkeys(self.begun - standing.keys(), ("dropped", None, False))
                self.pauses.append((events, summary, set(run.records), steps))

    run_seeded(Watched, max_examples=80, stateful_step_count=20)
    # Chance seldom gets as far as a finished rollback and its resume.
    saga = Watched()
    saga.start(
        definition({"pay": {"undo": {"nodeSlug": "test:work"}}, "ship": None}, "pay > ship"), opening=0
    )
    for how in ("ok", "data", "ok"):
        saga.end_attempts([(0, how)])
        saga.note()
    saga.resume(pick=24, force=False, edit=9)
    saga.note()
    backoff = Watched()
    backoff.start(definition({"call": None}), opening=0)
    backoff.end_attempts([(0, "server")])
    backoff.note()
    return runs


async def test_runs_steps_and_records_equal_the_fold(bench):
    compared = set()
    for pauses in zip_longest(*await asyncio.to_thread(random_runs)):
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
            for step in (await bench.read.steps.page(name, limit=1000))["items"]:
                status, attempts, undone = steps.get(step.id, (None, step.attempts, False))
                if status == "dropped":
                    assert step.error is None or step.state in ("superseded", "undone", "discarded"), (
                        name,
                        step,
                    )
                    compared.add(step.state)
                    continue
                assert step.attempts == attempts
                assert step.state != "superseded", (name, step)
                if status in SHOWN_AS:
                    assert step.state in ({"undone"} if undone else SHOWN_AS[status]), (name, step)
                    compared.add(step.state)
    assert compared >= {"running", "retrying", "succeeded", "failed", "parked", "cancelled", "undone"}
    assert "superseded" in compared
