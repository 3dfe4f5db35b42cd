"""Firing webhooks, and waiting for the runs of those that are sync."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..consumers.letters import letter_for
from ..core import events as e
from ..core.commands import Fire
from ..core.errors import MulliganError
from ..core.failure import Failure
from ..core.ids import firing_id, missed_id, missed_stream
from ..core.plan import Webhook
from ..core.values import NULL, Value
from ..nodes.interface import VALUE_LIMIT_BYTES, NodeError
from ..nodes.masks import noted
from ..nodes.secrets import Secrets
from ..projections.runs import RunFilter
from . import inputs, views
from .hooks import Hooks
from .masks import masked_places
from .pages import chunks
from .session import Session, new_id
from .shapes import WebhookAnswer
from .store import Store
from .values import shown

if TYPE_CHECKING:
    from ..consumers.engine import Engine

SYNC_SECONDS = 30.0

_BURST = 16
"""Beyond this many async firings at once, senders wait only for Kafka, and the engine follows."""
_POLL_SECONDS = 0.25
_QUIET_SECONDS = 2.0
"""A run that this process's engine has not ended by then may have moved to another, and is polled too."""
_ENDED = ("succeeded", "warning", "failed", "cancelled")


class _Ending(NamedTuple):
    status: e.RunStatus | Literal["missed"]
    outputs: Value = NULL
    error: Failure | None = None


@dataclass(slots=True)
class _Wait:
    ending: asyncio.Future[_Ending]
    polled_from: float


class Webhooks:
    def __init__(self, session: Session, store: Store) -> None:
        self.engine: Engine | None = None
        self.hooks = Hooks(session)
        self._store = store
        self._secrets = Secrets(session.settings.secrets_folder)
        self._waits: dict[str, list[_Wait]] = {}
        self._poll_wanted = asyncio.Event()
        self._firing = 0
        self._embedded = session.settings.embedded

    async def find(self, workflow: str, trigger: str) -> Webhook:
        """The deployed webhook, or a refusal with the code `not-found`."""
        return await self.hooks.find(workflow, trigger)

    def secret_of(self, webhook: Webhook) -> str | None:
        """None if it is public, and also if its secret is not set here, in which case nobody may fire it."""
        try:
            return self._secrets.get(webhook.secret) or None if webhook.secret else None
        except NodeError:
            return None

    async def fire(
        self, workflow: str, trigger: str, payload: Any, key: str | None = None, *, proven: bool = False
    ) -> str:
        """Return the run's id once the firing is durable. A `key` that was used before gives the same run.

        The caller is `proven` if it has shown the webhook's secret.
        """
        run = _run_id(workflow, trigger, key)
        self._firing += 1
        try:
            offer = self._embedded or self._firing <= _BURST
            await self._fire(workflow, trigger, payload, run, proven=proven, offer=offer)
        finally:
            self._firing -= 1
        return run

    async def call(
        self,
        workflow: str,
        trigger: str,
        payload: Any,
        key: str | None = None,
        timeout_seconds: float = SYNC_SECONDS,
        *,
        proven: bool = False,
    ) -> WebhookAnswer:
        """Fire, and wait for the run's end. If time runs out, the run goes on."""
        run, loop = _run_id(workflow, trigger, key), asyncio.get_running_loop()
        wait = _Wait(loop.create_future(), time.monotonic() + _QUIET_SECONDS)
        self._waits.setdefault(run, []).append(wait)
        deadline = loop.call_later(timeout_seconds, _settle, wait, _Ending("running"))
        try:
            taken_here = await self._fire(workflow, trigger, payload, run, proven=proven, offer=True)
            # The run of a repeated key may have ended long ago.
            if (key or not taken_here) and not wait.ending.done():
                wait.polled_from = 0.0
                self._poll_wanted.set()
            status, outputs, error = await wait.ending
        finally:
            deadline.cancel()
            waits = self._waits[run] = [other for other in self._waits[run] if other is not wait]
            if not waits:
                del self._waits[run]
        data = await shown(self._store.payloads, lambda values: views.outputs(outputs, values), whole=True)
        answer = WebhookAnswer(id=run, status=status, outputs=data, reason=_for_outsiders(error))
        if places := await masked_places(outputs, self._store.payloads):
            answer["masked"] = places
        return answer

    async def _fire(
        self, workflow: str, trigger: str, payload: Any, run: str, *, proven: bool, offer: bool
    ) -> bool:
        """Make the firing durable, and say whether this process's engine took it."""
        # The body has its own limit, and grows when it is written as JSON.
        value = noted(payload, inputs.inline(payload, "the request", VALUE_LIMIT_BYTES).json)
        fire = Fire(
            id=run,
            workflow=workflow,
            run=run,
            trigger=trigger,
            payload=await inputs.stored(value, run, self._store.payloads),
            provenance="ordinary" if proven else "unproven",
        )
        # An engine on Kafka asks the database whether a firing is a repeat, and the log does not.
        engine = self.engine if offer and not self.hooks.database_down else None
        if engine is not None and await engine.offer(fire):
            return True
        await self._store.log.send([letter_for(fire)])
        return False

    def committed(self, events: Sequence[e.Event]) -> None:
        """Take note of what this process's engine has committed."""
        for event in events:
            body = event.body
            if type(body) is e.RunFinished:
                self._end(event.stream, _Ending(body.status, body.outputs, body.error))
            elif type(body) is e.RunMissed:
                self._end(body.firing, _Ending("missed"))
            elif type(body) is e.WorkflowDeployed:
                self.hooks.deployed(event.workflow, event.at)

    def give_up(self) -> None:
        """Answer every call that waits as if its time had run out."""
        for run in self._waits:
            self._end(run, _Ending("running"))

    def _end(self, run: str, ending: _Ending) -> None:
        for wait in self._waits.get(run, ()):
            _settle(wait, ending)

    async def poll_for_ever(self) -> None:
        """Find the ends of the runs that other processes execute, with one look for all who wait."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUIET_SECONDS / 2):
                    await self._poll_wanted.wait()
            self._poll_wanted.clear()
            if not self._polled():
                continue
            async with aclosing(self._store.projections.changes(_POLL_SECONDS)) as changes:
                async for _ in changes:
                    if not (runs := self._polled()):
                        break
                    with suppress(MulliganError):  # each waiter has its own deadline
                        await self._poll(runs)

    def _polled(self) -> list[str]:
        now = time.monotonic()
        return [
            run
            for run, waits in self._waits.items()
            if any(wait.polled_from <= now and not wait.ending.done() for wait in waits)
            and not self._will_hear(run, waits)
        ]

    def _will_hear(self, run: str, waits: Sequence[_Wait]) -> bool:
        begun_here = all(wait.polled_from for wait in waits)
        return begun_here and self.engine is not None and self.engine.holds(run)

    async def _poll(self, runs: Sequence[str]) -> None:
        projections = self._store.projections
        for some in chunks(runs):
            statuses = await projections.runs.statuses(some)
            if over := tuple(run for run, status in statuses.items() if status in _ENDED):
                found = await projections.runs.page(RunFilter(ids=over, statuses=_ENDED), limit=len(over))
                for row in found.items:
                    self._end(row.id, _Ending(row.status, row.outputs, row.reason))
            if absent := {missed_stream(missed_id(run)): run for run in some if run not in statuses}:
                for stream in await projections.events.firsts(absent):
                    self._end(absent[stream], _Ending("missed"))


def _run_id(workflow: str, trigger: str, key: str | None) -> str:
    return firing_id(workflow, trigger, f"key {key}") if key else new_id()


def _settle(wait: _Wait, ending: _Ending) -> None:
    if not wait.ending.done():
        wait.ending.set_result(ending)


def _for_outsiders(error: Failure | None) -> dict[str, str] | None:
    if error is None:
        return None
    return {"code": error.code, "message": error.message} if error.kind == "stopped" else {"code": error.code}
