"""Writes chosen events to a real log, as an engine would, and projects them."""

import asyncio
from collections import defaultdict
from contextlib import aclosing, suppress
from dataclasses import replace

import pytest

from mulligan.consumers.projector.projector import Projector
from mulligan.core import events as e
from mulligan.core.clock import SECOND
from mulligan.core.failure import Failure
from mulligan.core.ids import record_id, revision_stream, workflow_stream
from mulligan.core.plan import Action, Node, Plan
from mulligan.core.values import NULL, Inline
from mulligan.log.interface import Commit, Record
from mulligan.projections.layout import tables
from mulligan.projections.statements import Statement
from mulligan.schemas.codec import digest, encode_event

START = 1_767_225_600 * SECOND
DOWN = Failure("server", "HTTP_503", "the shop is down", "unknown", 503)
BAD_ROW = Failure("data", "HTTP_422", "the price is missing", "none", 422)

on_both_back_ends = pytest.mark.parametrize("bench", ["sqlite", "kafka"], indirect=True)


class Bench:
    def __init__(self, log, place, stack):
        self.log, self.place, self._stack = log, place, stack
        self.projector = self.another_projector()
        self.read = self.projector.projections
        self.now = START
        self.unwritten = []
        self._heads = defaultdict(lambda: (0, b""))
        self._leases = {}

    def another_projector(self):
        """With connections of its own, like one in another process."""
        projections = self.place.open()
        self._stack.push_async_callback(projections.close)
        return Projector(self.log, projections)

    def in_background(self, work):
        task = asyncio.create_task(work)

        async def stop():
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

        self._stack.push_async_callback(stop)
        return task

    def add(self, stream, *bodies, workflow="orders", revision="rev1", pass_=1):
        """Each event is a second after the one before."""
        for body in bodies:
            seq, previous = self._heads[stream]
            self.now += SECOND
            event = e.Event(stream, seq + 1, self.now, workflow, revision, pass_, body)
            data = encode_event(event, previous)
            self._heads[stream] = seq + 1, digest(data)
            self.unwritten.append((event, Record(stream, seq + 1, type(body).__name__, data)))

    def deploy(self, workflow, revision, alerts=()):
        about = {"workflow": workflow, "revision": revision, "pass_": 0}
        if revision_stream(revision) not in self._heads:
            plan = Plan(workflow, revision, {"push": Node("push", Action("set"))}, ("push",), triggers=alerts)
            self.add(revision_stream(revision), e.RevisionRecorded(f"name: {workflow}", plan), **about)
        self.add(workflow_stream(workflow), e.WorkflowDeployed(True, "ops", None), **about)

    async def lease(self, partition):
        if partition not in self._leases:
            self._leases[partition] = await self.log.lease(partition, serving=True)
        return self._leases[partition]

    async def commit(self, consumed=()):
        """Return the last batch."""
        by_partition, batch = defaultdict(list), None
        for event, record in self.unwritten:
            by_partition[self.log.partition_of(event.workflow)].append(record)
        self.unwritten = []
        for partition, records in by_partition.items():
            batch = await (await self.lease(partition)).commit(Commit(records, list(consumed)))
        return batch

    async def project(self):
        await self.commit()
        await self.projector.catch_up()

    async def project_one_by_one(self):
        for each in self.unwritten:
            self.unwritten = [each]
            await self.project()

    async def sql(self, text):
        return [tuple(row) for row in await self.read.database.fetch(Statement(text, {}))]

    async def change(self, text):
        await self.read.database.write([], [Statement(text, {})])

    async def contents(self):
        names = tables().keys() - {"partition_checkpoints"}
        return {name: sorted(await self.sql(f"SELECT * FROM {name}"), key=repr) for name in names}

    async def seen(self, run):
        async with asyncio.timeout(30), aclosing(self.read.changes()) as changes:
            while True:
                await anext(changes)
                if found := await self.read.runs.get(run):
                    return found


def started(**changes):
    plain = e.RunStarted(NULL, "{}", False, None, None, None, "open", False, None, None, False, None, None)
    return replace(plain, **changes)


def finished(status="succeeded", **changes):
    return replace(e.RunFinished(status, None, Inline("{}"), 0, 0, (), False), **changes)


def resumed(**changes):
    return replace(e.RunResumed("run", "rev1", None, False, False, None, "ops", None), **changes)


def missed(name, at=START, count=1, **changes):
    through = at + (count - 1) * SECOND
    return replace(e.RunMissed(name, "f", "nightly", at, through, count, "downtime", NULL, False), **changes)


class StepEvents:
    """Makes the events of one step."""

    def __init__(self, step, node="push", bundle=(), phase="main"):
        self.id = step
        self.where = step, node, bundle, phase

    def begin(self, attempt=1, label=None):
        return e.AttemptStarted(*self.where, attempt, NULL, None, None, 60.0, label)

    def succeed(self, attempt=1, output="1", port="out", seconds=0.5):
        return e.AttemptSucceeded(*self.where, attempt, seconds, port, port and Inline(output), None)

    def fail(self, attempt=1, error=DOWN, seconds=0.5):
        return e.AttemptFailed(*self.where, attempt, seconds, error, None)

    def retry(self, attempt=1, seconds=2.0):
        return e.RetryScheduled(*self.where, attempt, seconds, START)

    def park(self, run, error=BAD_ROW, labels=(), next_at=None, needs_force=False):
        values = Inline('"input"'), Inline('"item"'), Inline('"config"')
        return e.StepParked(
            *self.where, error, 0, record_id(run, self.id), *values, labels, needs_force, next_at
        )

    def parked(self, run, **details):
        return self.begin(), self.fail(error=details.get("error", BAD_ROW)), self.park(run, **details)

    def reopen(self, record=None, restart=False, handled=0):
        return e.StepReopened(*self.where, restart, False, None, None, True, record, handled)
