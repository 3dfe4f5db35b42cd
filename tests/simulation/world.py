"""What all parts of one simulation share: the dice, the clock, and the tally of faults."""

import asyncio
import math
from bisect import bisect_left
from collections import Counter
from random import Random

from mulligan.core.clock import SECOND
from tests.simulation.loop import PROCESS, VirtualLoop

START = 1_800_000_000 * SECOND

# How likely each is at one opportunity. A seed leaves out some, and makes others more likely.
_ODDS = {
    "commit fails": 0.015,
    "commit only seems to fail": 0.01,
    "slow call": 0.005,
    "send fails": 0.03,
    "send only seems to fail": 0.03,
    "command repeated": 0.08,
    "read fails": 0.01,
    "read stops within a commit": 0.1,
    "projector lags": 0.03,
    "query fails": 0.01,
    "projection write only seems to fail": 0.02,
    "late result": 0.4,
    "deciding raises": 0.003,
    "large value": 0.02,
    "vague answer": 0.1,
}
_DELAY_NOTHING = (
    "far side",
    "large value",
    "vague answer",
    "late result",
    "command repeated",
    "garbage command",
    "webhook taken",
)
_AFTERMATH_SECONDS = 12  # the longest that a process is stopped or cut off, and its recovery


class World:
    def __init__(self, seed, verbose=False):
        self.chance = Random(seed)
        self.loop = VirtualLoop(lambda: self.chance.uniform(0.0005, 0.01))
        self.faults = Counter()
        self.story = [] if verbose else None
        self.calm = True
        # Runs get further in mild weather, and so meet the rarer rules of resuming.
        self.mild = self.chance.random() < 0.4
        factors = [0, 0, 0, 1] if self.mild else [0, 1, 1, 3]
        self._odds = {name: odds * self.chance.choice(factors) for name, odds in _ODDS.items()}
        self.latency_seconds = 0.005 if self.mild else self.chance.choice([0.005, 0.02, 0.02, 0.1])
        self._outages = {}
        self._troubles = []  # each with its time
        self.steady_until = math.inf  # when a clock first jumped

    def spare_the_engines(self):
        """Only the faults that delay nothing are left."""
        self._odds = {name: odds * name.startswith(_DELAY_NOTHING) for name, odds in self._odds.items()}

    def wall_clock(self, offset_seconds=0):
        return START + round((self.loop.now + offset_seconds) * SECOND)

    def tell(self, text):
        if self.story is not None:
            process = PROCESS.get()
            self.story.append(f"{self.loop.now:9.3f} {process.name if process else '':9} {text}")

    def count(self, fault, detail=""):
        self.faults[fault] += 1
        self.tell(f"! {fault} {detail}")
        if not fault.startswith(_DELAY_NOTHING):
            self._troubles.append((self.loop.now, fault))

    def is_untroubled(self, since, until):
        """Whether no fault can have delayed an engine in that time."""
        return not self.has_had("", since, until)

    def has_had(self, faults, since, until):
        """Whether one that begins like any of these can have been felt in that time."""
        first, end = (bisect_left(self._troubles, (time,)) for time in (since - _AFTERMATH_SECONDS, until))
        return any(fault.startswith(faults) for _, fault in self._troubles[first:end])

    def strikes(self, fault):
        if self.calm or self.chance.random() >= self._odds[fault]:
            return False
        self.count(fault)
        return True

    def begin_outage(self, service, seconds):
        self._outages[service] = self.loop.now + seconds
        self.count(f"{service} outage", f"for {seconds:.1f} s")

    def is_down(self, service):
        return not self.calm and self.loop.now < self._outages.get(service, 0)

    def latency(self):
        if self.strikes("slow call"):
            return self.chance.uniform(0.5, 3)
        return self.latency_seconds * (0.1 + self.chance.random())

    async def travel(self):
        """A message is under way, and its process may die meanwhile."""
        await asyncio.sleep(self.latency())
        if process := PROCESS.get():
            process.check_alive()

    def later(self, seconds, function, *arguments):
        """Something that happens whatever becomes of the calling process."""
        self.loop.call_outside(self.loop.call_later, seconds, function, *arguments)
