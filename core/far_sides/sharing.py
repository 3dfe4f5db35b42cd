"""How engines share a limit: each books its turns, and claims its places, in one book that all of them keep.

An entry of the book is a short text. These rules take the entry and the book's own time, and give its next
text. Whoever keeps the book applies them one at a time. To lose it costs no more than one burst.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

from ..clock import SECOND, Instant, after

PLACES_LAPSE_SECONDS = 5.0
"""So long after its last claim an engine is taken for dead."""

Result = TypeVar("Result")
Rule = Callable[[str | None, Instant], tuple[str, Result]]


@dataclass(frozen=True, slots=True)
class Book:
    """Book so many evenly spaced turns."""

    key: str
    per_second: float
    turns: int
    of_workflow: bool  # only an engine that has the workflow ever books it

    def apply(self, entry: str | None, now: Instant) -> tuple[str, list[Instant]]:
        """Time in which nobody waited is not saved up."""
        first = max(now, int(entry or 0))
        *turns, free_at = (after(first, turn / self.per_second) for turn in range(self.turns + 1))
        return str(free_at), turns


@dataclass(frozen=True, slots=True)
class Claim:
    """Claim a fair share of the `most` places. Those that the engine `keeps` go to no other for now."""

    key: str
    most: int
    wanted: int
    keeps: int

    def apply(self, engine: str, entry: str | None, now: Instant) -> tuple[str, int]:
        """How many it may fill."""
        claims = {name: claim for name, claim in json.loads(entry or "{}").items() if claim["until"] > now}
        claims[engine] = {"wanted": self.wanted, "kept": 0, "until": after(now, PLACES_LAPSE_SECONDS)}
        wishes = {name: claim["wanted"] for name, claim in claims.items()}
        free = self.most - sum(claim["kept"] for claim in claims.values())
        places = max(0, min(_shares(wishes, self.most, now)[engine], free))
        claims[engine]["kept"] = max(places, self.keeps)
        return json.dumps(
            {name: each for name, each in claims.items() if each["wanted"] or each["kept"]}
        ), places


def _shares(wishes: dict[str, int], most: int, now: Instant) -> dict[str, int]:
    """The places are dealt out one by one. Who comes first changes, or one place would never move."""
    names = sorted(wishes)
    first = now // (2 * SECOND) % len(names)
    shares, left = dict.fromkeys(names[first:] + names[:first], 0), min(most, sum(wishes.values()))
    for dealt in count():
        for name in [name for name in shares if wishes[name] > dealt][:left]:
            shares[name] += 1
            left -= 1
        if not left:
            break
    return shares
