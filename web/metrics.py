"""`/metrics`. What comes from the projections is the same in every process, and survives restarts."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..core.errors import MulliganError
from ..core.events import RunStatus
from ..operations.nouns import Operations
from .far_side_metrics import far_side_metrics
from .health import Readiness

_REST_FACTOR = 20
"""After a query, its answer is reused for this many times as long as it took."""
_NEGLIGIBLE_SECONDS = 0.1
_QUERY_SECONDS = 8.0

router = APIRouter(include_in_schema=False)


class _Reading:
    """Figures whose cost may grow with the history. They never take over a twentieth of the time."""

    def __init__(self, read: Callable[[], Awaitable[list[Metric]]]) -> None:
        self._read = read
        self._reading = asyncio.Lock()
        self._metrics: list[Metric] = []
        self._good_until = 0.0

    async def metrics(self) -> list[Metric]:
        async with self._reading:
            if (began_at := time.monotonic()) >= self._good_until:
                self._metrics = []
                # Absent rather than stale or zero; `mulligan_ready` says which service is down.
                with suppress(MulliganError, TimeoutError):
                    async with asyncio.timeout(_QUERY_SECONDS):
                        self._metrics = await self._read()
                    if (seconds := time.monotonic() - began_at) > _NEGLIGIBLE_SECONDS:
                        self._good_until = time.monotonic() + seconds * _REST_FACTOR
            return self._metrics


class _Collected(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


class Metrics:
    def __init__(self, client: Operations, readiness: Readiness, webhook_answers: Counter[int]) -> None:
        self._client = client
        self._readiness = readiness
        self._webhook_answers = webhook_answers
        reads = self._runs, self._attempts, self._queues, partial(far_side_metrics, client), self._lag
        self._readings = [_Reading(read) for read in reads]

    async def text(self) -> bytes:
        parts, readings = await asyncio.gather(
            self._readiness.parts(), asyncio.gather(*(reading.metrics() for reading in self._readings))
        )
        answers = CounterMetricFamily("mulligan_webhooks", "Answers by this process.", labels=["status"])
        for status, count in sorted(self._webhook_answers.items()):
            answers.add_metric([str(status)], count)
        metrics = [metric for reading in readings for metric in reading]
        metrics += [_gauge("ready", "1 if the part is ready.", "part", parts), answers]
        return generate_latest(_Collected([*metrics, *PROCESS_COLLECTOR.collect()]))

    async def _runs(self) -> list[Metric]:
        counts = await self._client.runs.counts()
        runs = GaugeMetricFamily("mulligan_runs", "Runs by their status now.", labels=["workflow", "status"])
        # With zeros, so that the first failure is an increase.
        for workflow in sorted(counts):
            for status in get_args(RunStatus):
                runs.add_metric([workflow, status], counts[workflow].get(status, 0))
        return [runs]

    async def _attempts(self) -> list[Metric]:
        labels = ["workflow", "node", "outcome"]
        attempts = CounterMetricFamily("mulligan_attempts", "Attempts that have ended.", labels=labels)
        for each in await self._client.analytics.attempts():
            attempts.add_metric([each["workflow"], each["node"], each["outcome"]], each["attempts"])
        return [attempts]

    async def _queues(self) -> list[Metric]:
        states = await self._client.workflows.states()
        active = {name: each["active"] for name, each in states.items() if each}
        none = dict.fromkeys(active, 0)
        records, missed = Counter(none), Counter(none)
        for cause in await self._client.incomplete.groups():
            records[cause["workflow"]] += cause["count"]
        for group in await self._client.missed.groups():
            missed[group["workflow"]] += group["firings"]
        labels = ["workflow", "trigger", "cause"]
        refused = CounterMetricFamily("mulligan_webhook_refusals", "Refused requests.", labels=labels)
        for name, state in states.items():
            for each in state["refusals"] if state else ():
                refused.add_metric([name, each["trigger"] or "", each["cause"]], each["requests"])
        return [
            refused,
            _gauge("incomplete_executions", "Open incomplete executions.", "workflow", records),
            _gauge("missed_runs", "Missed firings that wait for a decision.", "workflow", missed),
            _gauge("workflow_active", "1 if the workflow's triggers start runs.", "workflow", active),
        ]

    async def _lag(self) -> list[Metric]:
        lag = await self._client.system.lag()
        return [_gauge("projection_lag", "Offsets of the log not yet projected.", "partition", lag)]


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    gauge = GaugeMetricFamily(f"mulligan_{name}", meaning, labels=[label])
    for key, value in sorted(values.items()):
        gauge.add_metric([key], int(value))
    return gauge


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    return Response(await request.app.state.metrics.text(), media_type="text/plain; version=0.0.4")
