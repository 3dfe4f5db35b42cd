"""The far sides, which keep their own ledger of what reached them."""

import asyncio
import math
import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from mulligan.core.clock import SECOND
from mulligan.nodes.interface import NodeError
from mulligan.runtime.secrets.sources import PREFIX, Secrets
from tests.simulation.loop import PROCESS, Process
from tests.simulation.weather import UNAVAILABLE, Weather

SECRET = "central-warehouse"
TIMEOUT_SECONDS = 3
AFTER_SECONDS = 2
"""A write shows at most this long after its answer, or after its deadline if it has had none."""

_RECEIPT = re.compile(r"work-\d+")
_PADDING = "." * 66_000
_MISHAPS = ["data", "data", "auth", "refused", "429", "server", "bug", "silent"]
_MAY_WORK = ("server", "bug", "silent", "503 after all")


def secrets():
    return Secrets(environment={PREFIX + "SITE": SECRET})


def receipts_in(text):
    return _RECEIPT.findall(text)


@dataclass(slots=True)
class Visit:
    """One request. The `receipt` names its work, if it had an effect."""

    kind: Literal["write", "question", "health", "connect"]
    time: float
    process: Process
    clock: int  # what its sender's showed
    site: str | None
    path: str  # /workflow/node/phase, and then /ask for a question
    connection: str | None
    revision: str | None
    run: str
    step: int
    attempt: int  # that it is, or asks about
    row: int | None
    key: str | None
    fate: str = "fine"
    receipt: str | None = None
    shows_at: float = 0
    until: float = math.inf  # when it was answered or given up
    returned: float = math.inf  # when its node returned, which a stopped process puts off
    overslept: bool = False  # its process was stopped when the answer came, so it may have timed out

    @property
    def unavailable(self):
        return self.fate in UNAVAILABLE

    @property
    def caller(self):
        return self.site, self.connection, self.path


class FarSide:
    def __init__(self, world, has_weather):
        self.requests = []
        self.ledger = []  # the writes among them
        self.weather = Weather(world)
        self._world = world
        self._failure_odds = world.chance.choice([0, 0.05, 0.2] if has_weather else [0.2, 0.35, 0.5])

    async def connect(self, config, context):
        world = self._world
        async with context.in_line("all connections"):
            await asyncio.sleep(world.chance.choice([0, 0.01, 0.5]))
        visit = self._visit("connect", config, context)
        spell = self.weather.spells.get(visit.site)
        is_down = spell and "refused" in spell.fates and self.weather.fate_of(visit)
        if is_down or (not world.calm and world.chance.random() < self._failure_odds / 3):
            visit.fate, visit.until, visit.returned = "refused", visit.time, visit.time
            self.requests.append(visit)
            self._fail(visit.fate)
        await context.sending()

    async def write(self, config, context):
        world, chance = self._world, self._world.chance
        visit = self._arrive("write", config, context)
        if visit.fate == "fine" or (visit.fate in _MAY_WORK and chance.random() < 0.7):
            visit.receipt = f"work-{len(self.ledger)}"
        if visit.fate != "fine":
            working_seconds = (context.deadline - visit.clock) / SECOND if visit.fate == "silent" else 0
            seconds = min(working_seconds, TIMEOUT_SECONDS) + AFTER_SECONDS
            visit.shows_at = visit.time + seconds * chance.choice([0, 0.5, 0.99])
        self.ledger.append(visit)
        await self._serve(visit)
        answer = f"{visit.receipt} at {SECRET}" if len(self.ledger) % 3 == 0 else visit.receipt
        return [answer, _PADDING] if world.strikes("large value") else answer

    async def look_up(self, config, context):
        visit = self._arrive("question", config, context)
        visit.attempt -= 1
        asked = visit.run, visit.step, visit.attempt
        writes = [each for each in self.ledger if (each.run, each.step, each.attempt) == asked]
        shown = [each.receipt for each in writes if each.receipt and each.shows_at <= visit.time]
        await self._serve(visit)
        return {"has": None if self._world.strikes("vague answer") else bool(shown), "receipts": shown}

    async def report_health(self, config, context):
        await self._serve(self._arrive("health", config, context))
        return "well"

    def _visit(self, kind, config, context):
        process, url = PROCESS.get(), urlsplit(config.url or "")
        sender = self._world.loop.now, process, process.clock()
        target = config.url and f"{url.scheme}://{url.netloc}", url.path
        via = config.headers.get("connection"), config.headers.get("revision")
        attempt = context.run_id, context.step_id, context.attempt, context.task.index
        return Visit(kind, *sender, *target, *via, *attempt, context.idempotency_key)

    def _arrive(self, kind, config, context):
        world, chance = self._world, self._world.chance
        PROCESS.get().check_alive()
        self.requests.append(visit := self._visit(kind, config, context))
        if fate := self.weather.fate_of(visit):
            visit.fate = fate
        elif not world.calm and chance.random() < self._failure_odds:
            visit.fate = chance.choice(_MISHAPS)
        return visit

    async def _serve(self, visit):
        world, chance = self._world, self._world.chance
        attempt = f"{visit.run[:8]} step {visit.step} #{visit.attempt}"
        world.tell(f"far side: {visit.kind} of {attempt} at {visit.site} is {visit.fate}, {visit.receipt}")
        seconds = 100 if visit.fate == "silent" else chance.choice([0.01, 0.1, 0.3, 0.9])
        due = world.loop.now + seconds + 0.001
        try:
            await asyncio.sleep(seconds)
            visit.until, visit.overslept = visit.time + seconds, world.loop.now > due
        except asyncio.CancelledError:
            visit.overslept = world.loop.now > due
            visit.until = min(world.loop.now, visit.time + seconds)
            if not visit.process.alive or not world.strikes("late result"):
                raise
            await asyncio.sleep(chance.uniform(0, 4))
            if (visit.kind, visit.fate) == ("health", "silent"):  # a probe's late answer counts
                visit.fate, visit.returned = "fine", world.loop.now
        else:
            visit.returned = world.loop.now
        if visit.fate not in ("fine", "silent"):
            self._fail(visit.fate)

    def _fail(self, fate):
        chance = self._world.chance
        match fate:
            case "bug":
                raise ValueError("a bug in the node")
            case "429":
                wait_seconds = chance.choice([None, 1, 1, 4])
                raise NodeError("rate-limit", "BUSY", "try later", retry_after_seconds=wait_seconds)
            case "refused":
                raise NodeError("connection", "REFUSED", "nobody listens", effect="none")
            case "503" | "503 after all":
                raise NodeError("server", "DOWN", "the gateway has no answer", status=503)
        effect = "unknown" if fate == "server" else "none"
        raise NodeError(fate, "REFUSED", "it broke", effect=effect, expected=chance.random() < 0.1)
