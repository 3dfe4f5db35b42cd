"""How a rate limit that nobody has stated is found: slow down when told to, and speed up again with time."""

from ..clock import SECOND, Instant, after
from ..events import Pace

LONGEST_PAUSE_SECONDS = 60.0
"""How long one step's `Retry-After` binds the others."""
RECOVERY_SECONDS = 60.0

_SLOWEST_PER_SECOND = 1.0
_STILL_TOO_FAST_SECONDS = 2.0


def per_second_at(pace: Pace | None, now: Instant) -> float | None:
    """None once it has recovered. It lingers near the pace that was too fast, and then takes off."""
    if pace is None or (seconds := max(0, now - pace.paused_until) / SECOND) >= RECOVERY_SECONDS:
        return None
    return float(pace.per_second * 2 ** (seconds / 12 + (seconds / 20) ** 2))


def slowed(
    name: str, pace: Pace | None, now: Instant, per_second: float, wait_seconds: float, limit: float | None
) -> Pace:
    """`per_second` is how fast steps have been going. Under a stated `limit`, one refusal may be chance."""
    paused_until, cut = after(now, min(wait_seconds, LONGEST_PAUSE_SECONDS)), 0.75
    if pace is not None and (present := per_second_at(pace, now)) is not None:
        per_second, paused_until = min(per_second, present), max(paused_until, pace.paused_until)
        cut = 0.5 if now < after(pace.paused_until, _STILL_TOO_FAST_SECONDS) else cut
    if limit is not None and (per_second_at(pace, now) or limit) >= limit:
        cut = 0.9
    return Pace(name, round(max(per_second * cut, _SLOWEST_PER_SECOND), 3), now, paused_until)


def newer(one: Pace | None, other: Pace) -> Pace:
    """The later of two, with the longer pause."""
    if one is None:
        return other
    last = max(one, other, key=lambda pace: pace.slowed_at)
    return Pace(last.name, last.per_second, last.slowed_at, max(one.paused_until, other.paused_until))
