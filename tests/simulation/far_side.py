"""The nodes that have side effects, and the far side, which keeps its own ledger of what reached it."""

import asyncio
import contextvars
import re
from dataclasses import dataclass
from datetime import timedelta

from pydantic import BaseModel

from mulligan.nodes import Context, node
from mulligan.nodes.catalog import Catalog
from mulligan.nodes.interface import Bundles, Companion, NodeError, Pause, Transaction
from mulligan.runtime.secrets.sources import PREFIX, Secrets
from tests.simulation.loop import PROCESS

FAR_SIDE = contextvars.ContextVar("far side")
SECRET = "central-warehouse"

_RECEIPT = re.compile(r"work-\d+")
_PADDING = "." * 66_000


def secrets():
    return Secrets(environment={PREFIX + "SITE": SECRET})


def receipts_in(text):
    return _RECEIPT.findall(text)


@dataclass(slots=True)
class Visit:
    """One request. The `receipt` names its work, if it had an effect."""

    time: float
    run: str
    step: int
    attempt: int
    key: str | None
    receipt: str | None


class FarSide:
    def __init__(self, world):
        self.ledger = []
        self._world = world
        self._failure_odds = world.chance.choice([0.2, 0.35, 0.5])

    async def connect(self, context):
        world = self._world
        async with context.in_line("all connections"):
            await asyncio.sleep(world.chance.choice([0, 0.01, 0.5]))
        if not world.calm and world.chance.random() < 0.1:
            raise NodeError("connection", "REFUSED", "nobody listens", effect="none")
        await context.sending()

    async def visit(self, context):
        world, chance = self._world, self._world.chance
        PROCESS.get().check_alive()
        fate = "fine"
        if not world.calm and chance.random() < self._failure_odds:
            fate = chance.choice(
                ["data", "data", "auth", "connection", "rate-limit", "server", "bug", "hang"]
            )
        works = fate == "fine" or (fate in ("server", "bug", "hang") and chance.random() < 0.7)
        receipt = f"work-{len(self.ledger)}" if works else None
        attempt = context.run_id, context.step_id, context.attempt
        self.ledger.append(Visit(world.loop.now, *attempt, context.idempotency_key, receipt))
        world.tell(f"far side: {attempt[0][:8]} step {attempt[1]} #{attempt[2]} is {fate}, {receipt}")
        try:
            await asyncio.sleep(100 if fate == "hang" else chance.choice([0.01, 0.1, 0.3, 0.9]))
        except asyncio.CancelledError:
            if not PROCESS.get().alive or not world.strikes("late result"):
                raise
            await asyncio.sleep(chance.uniform(0, 4))
        if fate == "bug":
            raise ValueError("a bug in the node")
        if fate == "rate-limit":
            raise NodeError("rate-limit", "BUSY", "try later", retry_after_seconds=1)
        if fate not in ("fine", "hang"):
            effect = "unknown" if fate == "server" else "none"
            raise NodeError(fate, "REFUSED", "it broke", effect=effect, expected=chance.random() < 0.1)
        answer = f"{receipt} at {SECRET}" if len(self.ledger) % 3 == 0 else receipt
        return [answer, _PADDING] if world.strikes("large value") else answer


class Anything(BaseModel, extra="allow"):
    pass


@node("sim:work", repeatable=True, passes_key=True, expected_failures=True, timeout_seconds=3)
async def work(config: Anything, context: Context):
    return await FAR_SIDE.get().visit(context)


@node("sim:once", passes_key=True, timeout_seconds=3)
async def once(config: Anything, context: Context):
    return await FAR_SIDE.get().visit(context)


@node("sim:dial", connects_first=True, timeout_seconds=3)
async def dial(config: Anything, context: Context):
    await FAR_SIDE.get().connect(context)
    return await FAR_SIDE.get().visit(context)


_STAGING = Transaction(Companion("sim:work"), Companion("sim:work"), staged=True)


@node("sim:staged", repeatable=True, timeout_seconds=3, transaction=lambda config: _STAGING)
async def staged(config: Anything, context: Context):
    return await FAR_SIDE.get().visit(context)


@node("sim:poll", repeatable=True, timeout_seconds=3)
async def poll(config: Anything, context: Context):
    answer = await FAR_SIDE.get().visit(context)
    return answer if context.memo else Pause(context.now() + timedelta(seconds=1), memo="again")


@node("sim:pages", ports=("item", "done"), main_port="done", role="loop", repeatable=True, timeout_seconds=3)
async def pages(config: Anything, context: Context):
    await FAR_SIDE.get().visit(context)
    return Bundles(["last page"]) if context.memo else Bundles(["first page"], memo="more")


CATALOG = Catalog([work, once, dial, staged, poll, pages])
