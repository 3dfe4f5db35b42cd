"""The operators who look after far sides: they deploy connections, and hold and release."""

import asyncio
import json
from itertools import count

from mulligan.core import commands as c
from mulligan.core.connection import Connection
from mulligan.core.ids import NO_WORKFLOW
from mulligan.core.plan import Action
from tests.simulation.far_side import TIMEOUT_SECONDS
from tests.simulation.feeds import CONNECTIONS
from tests.simulation.weather import SITES


def connection(name, revision, site, *, probes=False, **limits):
    """Its requests say which revision has sent them."""
    config = json.dumps({"url": site, "headers": {"connection": name, "revision": revision}})
    probe = Action("sim:health", '{"url": "/health"}', timeout_seconds=TIMEOUT_SECONDS, connection=name)
    return Connection(name, revision, site, config, probe=probe if probes else None, **limits)


class Keepers:
    def __init__(self, operators, replay, chance):
        self._operators, self._replay, self._chance = operators, replay, chance
        self._revisions = count(1)

    async def set_up(self):
        names = CONNECTIONS if self._chance.random() < 0.95 else CONNECTIONS[:1]
        await self._operators.deliver([self._deployment(names)])
        while not self._replay.far_sides.connections:
            await asyncio.sleep(0.5)

    async def work(self):
        chance, send = self._chance, self._operators.send
        pause_seconds = chance.choice([4, 12, 100])
        while True:
            held = list(self._replay.far_sides.maintenance)
            await asyncio.sleep(chance.expovariate(1 / (5 if held else pause_seconds)))
            name = chance.choice([*CONNECTIONS, *SITES])
            match chance.choice(["deploy", "hold", "hold", "release", *["release"] * 4 * len(held)]):
                case "deploy":
                    send(self._deployment([chance.choice(CONNECTIONS)]))
                case "hold":
                    send(self._set_held(name, True))
                case "release":
                    send(self._set_held(chance.choice(held or [name]), False))

    async def lift_holds(self):
        for name in list(self._replay.far_sides.maintenance):
            await self._operators.deliver([self._set_held(name, False)])

    def _set_held(self, name, held):
        return self._operators.order(c.SetHeld, NO_WORKFLOW, name=name, held=held)

    def _deployment(self, names):
        connections = tuple(map(self._connection, names))
        return self._operators.order(c.DeployConnections, NO_WORKFLOW, connections=connections)

    def _connection(self, name):
        chance = self._chance
        site = SITES[CONNECTIONS.index(name)] if chance.random() < 0.8 else chance.choice(SITES)
        return connection(
            name,
            f"{name}-{next(self._revisions)}",
            site,
            probes=chance.random() < 0.35,
            per_second=chance.choice([None, None, 1.0, 4.0]),
            concurrency=chance.choice([None, 1, 2, 3]),
            max_hold_seconds=chance.choice([6.0, 3600.0, 3600.0]),
        )
