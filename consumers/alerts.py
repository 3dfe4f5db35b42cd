"""Turns the end of a run, a missed run or a deactivation into firings of the workflows that watch for it.

An event is matched against the deployments of its own time, and the firing's id derives from the event.
So projecting it a second time asks for the same runs, which the engine then finds to exist.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace

from ..core.clock import Instant, rfc3339
from ..core.commands import Fire
from ..core.events import (
    Event,
    RevisionRecorded,
    RunFinished,
    RunMissed,
    WorkflowDeactivated,
    WorkflowDeployed,
)
from ..core.failure import Failure
from ..core.ids import derived_id, firing_id
from ..core.plan import Alert
from ..core.values import NULL, Fields, Value, joined, literal
from ..log.interface import Log
from ..projections.checkpoints import read_checkpoints
from ..projections.mapping import Logged
from ..projections.store import Projections
from .letters import letter_for
from .reading import decode_at

_OCCASIONS: dict[type, str] = {
    RunFinished: "run-ended",
    RunMissed: "run-missed",
    WorkflowDeactivated: "workflow-deactivated",
}
_DEFINING = (RevisionRecorded.__name__, WorkflowDeployed.__name__)

_Period = tuple[Instant, tuple[Alert, ...]]
"""When a deployment began, and those of its alerts that the workflow still has."""


class Alerts:
    def __init__(self, log: Log, projections: Projections, alerted: Mapping[int, int]) -> None:
        self._log = log
        self._projections = projections
        self._alerted = alerted
        self._informed = False
        self._alerts: dict[str, tuple[Alert, ...]] = {}  # by revision
        self._deployments: defaultdict[str, dict[int, tuple[Instant, str]]] = defaultdict(dict)  # by seq
        self._watchers: set[str] = set()

    def doubt_projections(self) -> None:
        """The tables have gone back, so they may lack deployments that they had."""
        self._informed = False

    async def raise_for(self, events: Sequence[Logged]) -> None:
        """Return once the firings are durable."""
        occasions = []
        for event, partition, offset, _ in events:
            kind = type(event.body)
            if kind in _OCCASIONS:
                if not getattr(event.body, "alerting", False) and offset >= self._alerted.get(partition, 0):
                    occasions.append(event)
            elif kind is RevisionRecorded or kind is WorkflowDeployed:
                await self._note(event)
        if not occasions:
            return
        letters = [
            letter_for(firing, "holder")
            for watcher, periods in (await self._periods()).items()
            for event in occasions
            for firing in _firings(watcher, periods, event)
        ]
        if letters:
            await self._log.send(letters)

    async def _periods(self) -> dict[str, list[_Period]]:
        """The deployments of each workflow that has alerts, newest first."""
        if not self._informed:
            await self._read_unprojected()
        for each in await self._projections.workflows.deployments(alerting=True):
            self._watchers.add(each.workflow)
            self._deployments[each.workflow][each.seq] = (each.at, each.revision)
        periods: defaultdict[str, list[_Period]] = defaultdict(list)
        for watcher in sorted(self._watchers):
            kept: set[str] | None = None
            for _, (at, revision) in sorted(self._deployments[watcher].items(), reverse=True):
                alerts = tuple(
                    each for each in await self._alerts_of(revision) if kept is None or each.id in kept
                )
                if not alerts:
                    break
                kept = {each.id for each in alerts}
                periods[watcher].append((at, alerts))
        return periods

    async def _read_unprojected(self) -> None:
        """While the tables are being filled, a watcher's partition may be far behind that of an event."""
        checkpoints = await read_checkpoints(self._projections.database)
        ends = await self._log.ends()
        starts = {partition: checkpoints[partition].next_offset for partition in ends}
        async with aclosing(self._log.read(starts, ends)) as batches:
            async for batch in batches:
                for offset, record in zip(batch.offsets, batch.records, strict=True):
                    if record.type in _DEFINING:
                        await self._note(decode_at(batch.partition, offset, record.data))
        self._informed = True

    async def _note(self, event: Event) -> None:
        if isinstance(event.body, RevisionRecorded):
            self._alerts[event.body.plan.revision] = event.body.plan.alerts
        elif event.revision:
            self._deployments[event.workflow][event.seq] = (event.at, event.revision)
            if await self._alerts_of(event.revision):
                self._watchers.add(event.workflow)

    async def _alerts_of(self, revision: str) -> tuple[Alert, ...]:
        if revision not in self._alerts and (found := await self._projections.workflows.revision(revision)):
            self._alerts[revision] = found.plan.alerts
        return self._alerts.get(revision, ())


def _firings(watcher: str, periods: list[_Period], event: Event) -> Iterator[Fire]:
    if event.workflow == watcher:
        return
    for alert in next((alerts for since, alerts in periods if since <= event.at), ()):
        if _matches(alert, event):
            run = firing_id(watcher, alert.id, f"{event.stream}#{event.seq}")
            payload = _payload(event)
            yield Fire(
                workflow=watcher,
                id=derived_id("alert", run),
                run=run,
                trigger=alert.id,
                payload=payload,
                alerting=True,
                provenance="unproven" if _is_unproven(event) else "ordinary",
            )


def _is_unproven(event: Event) -> bool:
    return isinstance(event.body, RunFinished | RunMissed) and event.body.provenance == "unproven"


def _matches(alert: Alert, event: Event) -> bool:
    body = event.body
    return (
        alert.on == _OCCASIONS[type(body)]
        and (not alert.workflows or event.workflow in alert.workflows)
        and (not alert.statuses or not isinstance(body, RunFinished) or body.status in alert.statuses)
    )


def _payload(event: Event) -> Value:
    facts: dict[str, object] = {
        "event": _OCCASIONS[type(event.body)],
        "at": rfc3339(event.at),
        "workflow": event.workflow,
        "revision": event.revision,
    }
    values: dict[str, Value] = {}
    match event.body:
        case RunFinished() as body:
            facts |= {"id": event.stream, "run": event.stream, "status": body.status, "pass": event.pass_}
            facts |= {"handledErrors": body.handled_errors, "incomplete": body.incomplete}
            facts |= {"provenance": body.provenance}
            values["reason"] = _without_input(body.error).as_value() if body.error else NULL
        case RunMissed() as body:
            facts |= {"id": body.missed, "trigger": body.trigger, "scheduledAt": rfc3339(body.scheduled_at)}
            facts |= {"count": body.count, "reason": body.reason}
        case WorkflowDeactivated() as body:
            facts |= {"run": body.last_run, "actor": body.actor, "reason": body.reason}
    return joined(Fields({name: literal(fact) for name, fact in facts.items()} | values))


def _without_input(failure: Failure) -> Failure:
    """An input may be large, or be stored under another run. An alert is for people: its masks stay shut."""
    return replace(failure, input=None, masks=None, cause=failure.cause and _without_input(failure.cause))
