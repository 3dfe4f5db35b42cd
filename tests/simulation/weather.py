"""The spells in which a far side is down or overloaded, as a whole or in part."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

SITES = ["https://north.example", "https://south.example"]
UNAVAILABLE = ["refused", "silent", "503", "503 after all"]

_KINDS = ["down"] * 4 + ["flapping", "one endpoint broken", "poison rows", "busy", "busy", "shut"]


@dataclass
class Spell:
    kind: str
    until: float
    fates: list[str]
    node: str = ""  # the broken one
    per_second: int = 0  # what it lets through when it is busy
    served: deque = field(default_factory=deque)

    def strikes(self, visit):
        match self.kind:
            case "flapping":
                return visit.time % 4 < 2.5
            case "one endpoint broken":
                return f"/{self.node}/" in visit.path and visit.kind != "question"
            case "poison rows":
                return visit.row is not None and visit.row % 3 == 0
            case "busy":
                while self.served and self.served[0] <= visit.time - 1:
                    self.served.popleft()
                if len(self.served) < self.per_second:
                    self.served.append(visit.time)
                    return False
        return True


class Weather:
    def __init__(self, world):
        self.spells = {}  # by site
        self._world = world

    async def change(self):
        chance = self._world.chance
        kinds, pause_seconds = chance.sample(_KINDS, chance.randint(1, 4)), chance.choice([3, 6, 15])
        while True:
            for site in chance.choice([SITES[:1], SITES[:1], SITES[1:], SITES]):
                self._begin(chance.choice(kinds), site)
            await asyncio.sleep(chance.expovariate(1 / pause_seconds))

    def _begin(self, kind, site):
        world, chance = self._world, self._world.chance
        seconds = chance.choice([2, 5, 10, 20, 60])
        fates = ["429"] if kind in ("busy", "shut") else chance.sample(UNAVAILABLE, chance.choice([1, 1, 3]))
        node, per_second = f"n{chance.randint(1, 2)}", chance.choice([1, 3])
        self.spells[site] = Spell(kind, world.loop.now + seconds, fates, node, per_second)
        world.count(f"far side: {kind}", f"{site} for {seconds} s, {fates}")

    def fate_of(self, visit):
        """None if it is spared."""
        world, spell = self._world, self.spells.get(visit.site)
        if spell and visit.time < spell.until and spell.strikes(visit):
            return world.chance.choice(spell.fates)
        return None
