"""Carries alerts: shows the core each event with the deployments of the watchers, and sends its firings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import aclosing

from ...core.clock import Instant
from ...core.events import Event, RevisionRecorded, WorkflowDeployed
from ...core.plan import Trigger
from ...core.workflow.alerts import Deployment, alerts_of, firings, raises_alerts
from ...log.interface import Log
from ...log.messages import message_for
from ...log.reading import decode_at
from ...projections.checkpoints import read_checkpoints
from ...projections.mapping import Logged
from ...projections.store import Projections

_DEFINING = (RevisionRecorded.__name__, WorkflowDeployed.__name__)


class Alerts:
    def __init__(self, log: Log, projections: Projections, alerted: Mapping[int, int]) -> None:
        self._log = log
        self._projections = projections
        self._alerted = alerted
        self._informed = False
        self._alerts: dict[str, Sequence[Trigger]] = {}  # by revision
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
            if kind is RevisionRecorded or kind is WorkflowDeployed:
                await self._note(event)
            elif raises_alerts(event) and offset >= self._alerted.get(partition, 0):
                occasions.append(event)
        if not occasions:
            return
        if not self._informed:
            await self._read_unprojected()
        for each in await self._projections.workflows.deployments(alerting=True):
            self._watchers.add(each.workflow)
            self._deployments[each.workflow][each.seq] = (each.at, each.revision)
        messages = [
            message_for(firing, "holder")
            for watcher in sorted(self._watchers)
            for firing in firings(watcher, await self._deployments_of(watcher), occasions)
        ]
        if messages:
            await self._log.send(messages)

    async def _deployments_of(self, watcher: str) -> list[Deployment]:
        newest_first = sorted(self._deployments[watcher].items(), reverse=True)
        return [Deployment(at, await self._alerts_of(revision)) for _, (at, revision) in newest_first]

    async def _read_unprojected(self) -> None:
        """While the tables are being filled, a watcher's partition may be far behind that of an event."""
        checkpoints = await read_checkpoints(self._projections.database)
        ends = await self._log.ends()
        async with aclosing(self._log.read(checkpoints.offsets(ends), ends)) as batches:
            async for batch in batches:
                for offset, record in zip(batch.offsets, batch.records, strict=True):
                    if record.type in _DEFINING:
                        await self._note(decode_at(batch.partition, offset, record.data))
        self._informed = True

    async def _note(self, event: Event) -> None:
        if isinstance(event.body, RevisionRecorded):
            self._alerts[event.body.plan.revision] = alerts_of(event.body.plan)
        elif event.revision:
            self._deployments[event.workflow][event.seq] = (event.at, event.revision)
            if await self._alerts_of(event.revision):
                self._watchers.add(event.workflow)

    async def _alerts_of(self, revision: str) -> Sequence[Trigger]:
        if revision not in self._alerts and (found := await self._projections.workflows.revision(revision)):
            self._alerts[revision] = alerts_of(found.plan)
        return self._alerts.get(revision, ())
