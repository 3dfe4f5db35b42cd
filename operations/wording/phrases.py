"""Figures, times and failures in a few words, alike in every front end."""

from datetime import UTC, datetime

from ...core import exact_json
from ...core.clock import SECOND, Instant, to_instant
from ...projections.causes import answer_in
from ..answers.failures import Failure
from .narration import duration


def instant(time: str | None) -> Instant:
    """What has not ended has lasted until now."""
    return to_instant(datetime.fromisoformat(time) if time else datetime.now(UTC))


def lasted(started_at: str, finished_at: str | None) -> str:
    return duration(max(0, instant(finished_at) - instant(started_at)) / SECOND)


def percentage(share: float) -> str:
    """Never rounded to none or to all."""
    if 0 < share < 0.001:
        return "< 0.1 %"
    return "> 99.9 %" if 0.999 < share < 1 else f"{share * 100:.1f} %"


def answer_of(failure: Failure) -> str:
    """What the far side said, on one line."""
    return answer_in(exact_json.dumps(failure["details"]))


def with_answer(failure: Failure) -> str:
    """What the far side said comes first, since a narrow terminal cuts the end of a line."""
    said = answer_of(failure)
    return f'"{said}": {failure["message"]}' if said else failure["message"]
