"""All the cases side by side on one installation, each with a far side of its own."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field

from tests.far_sides.cases import PostFeed, PutFeed, SharedLimit
from tests.far_sides.engines import Engines


@dataclass(frozen=True)
class Size:
    feed_rows: int
    outage_seconds: float
    limited_rows: int  # of each of the two workflows
    after_seconds: float  # of `reconcile`
    refused_percent: float  # on a connection, the 429s stay under this


FULL = Size(feed_rows=2000, outage_seconds=60, limited_rows=600, after_seconds=30, refused_percent=2)
_STANDSTILL_SECONDS = 150
"""Longer than the longest interval between probes, and than a question waits after a lost attempt."""


@dataclass
class Report:
    figures: dict = field(default_factory=dict)  # by case
    problems: list = field(default_factory=list)


def run_trial(command, size, number_of_engines):
    """Of two engines, the one that has the feeds is killed halfway through the outage."""
    with Engines(command, number_of_engines) as engines, ExitStack() as warehouses:
        feeds = [
            PutFeed(engines.name_on(0, "put"), size),
            PostFeed(engines.name_on(0, "post"), size, reconciles=False),
            PostFeed(engines.name_on(0, "reconciled"), size, reconciles=True),
        ]
        limits = [
            SharedLimit(
                [engines.name_on(0, f"{stem}-a"), engines.name_on(-1, f"{stem}-b")], size, declared=has
            )
            for stem, has in (("undeclared", False), ("declared", True))
        ]
        for case in feeds + limits:
            warehouses.enter_context(case.warehouse)
        _play(engines, size, feeds, limits)
        report = Report(problems=engines.tracebacks())
        for case in feeds + limits:
            report.figures[case.title], promises = case.judge(engines.api)
            report.problems += [
                f"{case.title}: not so: {what}" for what, kept in promises.items() if not kept
            ]
        return report


def _play(engines, size, feeds, limits):
    api, cases, failing = engines.api, feeds + limits, [case.warehouse for case in feeds]

    def wait_until(look, what):
        while not look():
            moved_at = max([began_at, *(each.at for case in cases for each in case.warehouse.arrivals[-1:])])
            assert time.monotonic() < moved_at + _STANDSTILL_SECONDS, f"stood still, waiting for {what}"
            time.sleep(0.25)

    def all_are_held():
        held = {outage["farSide"] for outage in api.items("outages") if outage["held"]}
        return held >= {warehouse.url for warehouse in failing}

    def has_ended(run):
        shown = api.get(f"runs/{run}")
        return shown["finishedAt"] and not api.items("incomplete", run=run, status="running")

    began_at = time.monotonic()
    for case in limits:
        case.start(engines)
    # So two engines share the limits for a good while, before one of them is killed.
    wait_until(lambda: all(len(case.warehouse.writes) >= size.limited_rows / 2 for case in limits), "rows")
    for case in feeds:
        case.start(engines)
    wait_until(all_are_held, "the outages")
    if len(engines.processes) > 1:
        time.sleep(max(0, failing[0].failed_at + size.outage_seconds / 2 - time.monotonic()))
        engines.processes[0].kill()
        killed_at = time.monotonic()
        wait_until(lambda: all(each.arrivals[-1].at > killed_at + 1 for each in failing), "the next probes")
    for warehouse in failing:
        warehouse.comes_back(size.outage_seconds)
    for run in (run for case in cases for run in case.runs):
        wait_until(lambda run=run: has_ended(run), f"the end of run {run}")
