"""The company's last 24 hours, executed by an engine whose clock is set forward half an hour at a time."""

import asyncio
from collections.abc import Callable
from importlib.resources import files
from itertools import count

from ....client import Client, Service, Settings
from ....client.filters import RunFilter
from ....core.clock import SECOND, Instant, to_datetime
from ....core.ids import firing_id
from ....log.clock import wall_clock
from ....nodes.compiler import Compiled
from .services import Services

_HALF_HOUR = 1800 * SECOND
_TURNS = 46
# A turn is a half hour, counted from the first.
_NIGHTLY = {"marketplace-import": 31, "supplier-feed": 33}
_DOWNTIME = range(25, 27)
_TROUBLES = {
    "/cache": (8, 9, 39),
    "/marketplace/orders": (31,),
    "/rates": (31,),
    "/bookings": (31,),
    "/invoices": (31,),
    "/supplier/prices": (33,),
    "/crm/contacts": range(36, _TURNS),
    "/shipments": (43,),
}
_ORDERS = "3546758976867564534232211111211121121213243523"
"""How many orders come in at each turn. An order also makes the engine look at its clock."""


class _Clock:
    def __init__(self, at: Instant) -> None:
        self.set(at)

    def set(self, at: Instant) -> None:
        self._behind = wall_clock() - at

    def __call__(self) -> Instant:
        return wall_clock() - self._behind


async def live_through(settings: Settings, services: Services, progress: Callable[[int, int], None]) -> None:
    """Afterwards every service is well again, so that what failed can be resumed."""
    first = ((wall_clock() - 60 * SECOND) // _HALF_HOUR - _TURNS + 1) * _HALF_HOUR
    clock, numbers = _Clock(first - _HALF_HOUR // 2), count(7001)
    async with Service(settings, clock=clock) as service:
        client = service.client.acting_as("demo")
        await client.workflows.deploy(await _definitions(client, services, first))
        await service.webhooks.hooks.refresh()
        for turn in range(_TURNS):
            if turn in _DOWNTIME:
                continue
            services.troubled = {path for path, turns in _TROUBLES.items() if turn in turns}
            clock.set(at := first + turn * _HALF_HOUR)
            orders = [
                {"body": {"order": f"A-{next(numbers)}", "sku": "TEA-1", "cents": 1250}}
                for _ in range(int(_ORDERS[turn]))
            ]
            runs = await asyncio.gather(*(service.webhooks.fire("order-saga", "checkout", o) for o in orders))
            await _settle(service, [*runs, firing_id("stock-sync", "half-hourly", at)])
            progress(turn + 1, _TURNS)
    services.troubled = set()


async def _settle(service: Service, runs: list[str]) -> None:
    projections = service.store.projections

    async def all_ended() -> bool | None:
        if len(await projections.runs.statuses(runs)) < len(runs):
            return None
        return not await projections.runs.counts(RunFilter(statuses=("queued", "running"))) or None

    await projections.until(all_ended)


async def _definitions(client: Client, services: Services, first: Instant) -> list[Compiled]:
    """With the services' port, and with the nightly jobs at a time of day that makes it morning now."""
    definitions = []
    for file in files(__package__).iterdir():
        if file.name.endswith(".yaml"):
            source = file.read_text(encoding="utf-8").replace("http://127.0.0.1:8080", services.url)
            due = to_datetime(first + _NIGHTLY.get(file.name.removesuffix(".yaml"), 0) * _HALF_HOUR)
            source = source.replace("0 2 * * *", f"{due.minute} {due.hour} * * *")
            definitions.append(await client.compile_text(source, file.name))
    return definitions
