"""A run's steps as of an event are what the tables held when that event was the last."""

import asyncio
from collections import Counter
from dataclasses import replace
from itertools import zip_longest

from mulligan.core import events as e
from mulligan.core.ids import record_id
from mulligan.core.values import NULL
from tests.projections.random_runs import random_runs
from tests.support.bench import StepEvents, started


async def states_now(bench, runs):
    found = {run: Counter() for run in runs}
    for run, *key, steps in await bench.sql(
        "SELECT run, node, phase, state, count(*) FROM steps GROUP BY 1, 2, 3, 4"
    ):
        if run in found:
            found[run][tuple(key)] = steps
    return found


async def states_then(bench, run, seq):
    found = Counter()
    for count in await bench.read.moments.node_counts(run, seq):
        found[count["node"], count["phase"], count["state"]] += count["steps"]
    return found


async def test_the_counts_at_each_pause_of_random_runs_can_be_had_afterwards(bench):
    seen, seqs = {}, Counter()
    for pauses in zip_longest(*await asyncio.to_thread(random_runs)):
        present = {f"run{number}": pause[0] for number, pause in enumerate(pauses) if pause}
        for name, events in present.items():
            for body in (event.body for event in events):
                has_record = getattr(body, "record", None)
                bench.add(name, replace(body, record=record_id(name, body.step)) if has_record else body)
            seqs[name] += len(events)
        await bench.project()
        seen |= {(name, seqs[name]): states for name, states in (await states_now(bench, present)).items()}
    for (name, seq), states in seen.items():
        assert await states_then(bench, name, seq) == states, (name, seq)
    compared = {key[2] for states in seen.values() for key in states}
    assert compared >= {"running", "retrying", "succeeded", "failed", "parked", "cancelled", "undone"}
    assert compared >= {"held", "asking"}


async def test_an_edit_that_waits_for_a_later_step_leaves_this_one_as_it_was(bench):
    step = StepEvents(1)
    bench.add("run", started(), *step.parked("run"), e.EditDeferred(*step.where, NULL, None, None, None))
    bench.add("run", step.reopen(record_id("run", step.id)))
    await bench.project()
    assert await states_then(bench, "run", 5) == {("push", "main", "parked"): 1}


async def test_a_step_is_followed_across_the_whole_of_a_long_history(bench):
    early, late = StepEvents(1, "early"), StepEvents(2, "late")
    bench.add("run", started(), *early.parked("run"))
    for number in range(3, 603):
        bench.add("run", StepEvents(number).begin(), StepEvents(number).succeed())
    bench.add("run", *late.parked("run"))
    for step in (early, late):
        bench.add("run", step.reopen(record_id("run", step.id)), step.begin(2), step.succeed(2))
    await bench.project()

    assert await states_then(bench, "run", 1207) == {
        ("early", "main", "parked"): 1,
        ("late", "main", "parked"): 1,
        ("push", "main", "succeeded"): 600,
    }
    assert (await states_then(bench, "run", 1209))["early", "main", "running"] == 1
    assert [mark.seq for mark in await bench.read.moments.marks("run", [1], 100)] == [
        2,
        3,
        4,
        1208,
        1209,
        1210,
    ]
    assert [mark.seq for mark in await bench.read.moments.marks("run", [1, 2], 2)] == [2, 3, 1205, 1206]
    latest = await bench.read.moments.last_events("run", 1, 2, through=1208)
    assert [type(event.body) for event in latest] == [e.StepParked, e.StepReopened]
