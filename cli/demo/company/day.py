"""The company's last 24 hours, executed by an engine whose clock is set forward half an hour at a time."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.resources import files
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from ....client import Client, Settings
from ....client.filters import RunFilter
from ....compiler.workflow import Compiled
from ....core.clock import SECOND, Instant, to_datetime, to_instant
from ....core.ids import firing_id
from ....service.service import Service
from ....web.logs import configure_logs
from ....web.server import listen
from ....web.webhooks import firing
from ... import terminal
from ...commands.serve import run_service
from ..shop import Shop

_HOST = "127.0.0.1"
_HALF_HOUR = 1800 * SECOND
_TURNS = 46
_LOOK_SECONDS = 0.02
# A turn is a half hour, counted from the first.
_NIGHTLY = {"marketplace-import": 31, "supplier-feed": 33}
_DOWNTIME = range(25, 27)
_TROUBLES = {
    "/cache": (8, 9, 39),
    "/rates": (31,),
    "/bookings": (31,),
    "/invoices": (31,),
    "/supplier/prices": (33,),
    "/crm/contacts": range(36, _TURNS),
    "/shipments": (43,),
}
_ORDERS = "3546758976867564534232211111211121121213243523"
"""How many orders come in at each turn. An order also makes the engine look at its clock."""


def serve_demo(port: int) -> None:
    listen(_HOST, port).close()  # a port that is taken is refused before the wait, not after it
    with TemporaryDirectory(prefix="mulligan-demo-") as home, Shop() as shop:
        settings = Settings(home=Path(home))
        configure_logs(terminal.out.as_json or not terminal.messages.is_terminal, settings, ())
        terminal.messages.line("Running a small company's last 24 hours, on a clock that is set forward.")
        with terminal.progress() as progress:
            uvloop.run(_live_through(settings, shop, progress.count))
        terminal.messages.line("It was a bad night. The services are well again, so all can be put right.")
        run_service(Service(settings), _HOST, port)


def _now() -> Instant:
    return to_instant(datetime.now(UTC))


async def _live_through(settings: Settings, shop: Shop, progress: Callable[[int, int], None]) -> None:
    """Afterwards the shop is well again, so that what failed can be resumed."""
    first = ((_now() - 60 * SECOND) // _HALF_HOUR - _TURNS + 1) * _HALF_HOUR
    behind, numbers = _now() - (first - _HALF_HOUR // 2), count(7001)
    shop.flaky = {"/marketplace/orders"}
    async with Service(settings, clock=lambda: _now() - behind) as service:
        client = Client(actor="demo", session=service.session)
        await client.workflows.deploy(await _definitions(client, shop, first))
        await service.webhooks.refresh()
        for turn in range(_TURNS):
            if turn in _DOWNTIME:
                continue
            shop.troubled = {path for path, turns in _TROUBLES.items() if turn in turns}
            at = first + turn * _HALF_HOUR
            behind = _now() - at
            orders = [
                {"body": {"order": f"A-{next(numbers)}", "sku": "TEA-1", "cents": 1250}}
                for _ in range(int(_ORDERS[turn]))
            ]
            runs = await asyncio.gather(*(firing.fire(service, "order-saga", "checkout", o) for o in orders))
            await _settle(client, (*runs, firing_id("stock-sync", "half-hourly", at)))
            progress(turn + 1, _TURNS)
    shop.flaky = shop.troubled = set()


async def _settle(client: Client, runs: tuple[str, ...]) -> None:
    """Until these runs exist, and every run has ended."""
    born, unfinished = RunFilter(ids=runs), RunFilter(statuses=("queued", "running"))
    while len((await client.runs.list(born))["items"]) < len(runs):
        await asyncio.sleep(_LOOK_SECONDS)
    while found := (await client.runs.list(unfinished))["items"]:
        await client.runs.wait(found[0]["id"])


async def _definitions(client: Client, shop: Shop, first: Instant) -> list[Compiled]:
    """With the shop's port, and with the nightly jobs at a time of day that makes it morning now."""
    definitions = []
    for file in files(__package__).iterdir():
        if file.name.endswith(".yaml"):
            source = file.read_text(encoding="utf-8").replace("http://127.0.0.1:8080", shop.url)
            due = to_datetime(first + _NIGHTLY.get(file.name.removesuffix(".yaml"), 0) * _HALF_HOUR)
            source = source.replace("0 2 * * *", f"{due.minute} {due.hour} * * *")
            definitions.append(await client.compile_text(source, file.name))
    return definitions
