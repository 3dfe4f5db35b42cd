"""What lists are filtered by. A word that could match nothing is refused, lest it read as "all is well"."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from ..core.clock import SECOND, Instant, to_instant
from ..core.errors import RefusedError
from ..log.clock import wall_clock
from ..projections.causes import CAUSE_DIGITS
from ..projections.incomplete import IncompleteFilter
from ..projections.missed import MissedFilter
from ..projections.runs import RunFilter
from ..projections.steps import StepFilter

__all__ = ["IncompleteFilter", "MissedFilter", "RunFilter", "StepFilter", "instant_of"]

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw]) ?")


def instant_of(text: str) -> Instant:
    """A while ago, such as `2h` or `1d12h`, or a date or a time, which is in UTC unless it has an offset."""
    text = text.strip()
    if text and not _AMOUNT.sub("", text):
        seconds = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in _AMOUNT.findall(text))
        return max(0, wall_clock() - round(seconds * SECOND))
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise RefusedError(
            f"{text[:80]!r} is neither a duration, such as 30m, 2h or 7d, "
            "nor a time, such as 2025-03-01 or 2025-03-01T08:00:00+01:00.",
            "bad-time",
        ) from None
    return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def check_words(noun: str, words: Iterable[str | None], choices: Collection[str]) -> None:
    for word in words:
        if word is not None and word not in choices:
            raise RefusedError(f"{word[:80]!r} is no {noun}. Choose from {', '.join(choices)}.", "bad-filter")


def check_cause(cause: str | None) -> None:
    if cause is not None and not re.fullmatch(f"[0-9a-f]{{{CAUSE_DIGITS}}}", cause):
        raise RefusedError(
            f"{cause[:80]!r} is no cause. A cause is the {CAUSE_DIGITS} characters that name its group.",
            "bad-filter",
        )


def check_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise RefusedError(f"The limit must be at least 1, not {limit}.", "bad-limit")
