"""What the ending of an attempt says about its far side, and whether the far side excuses it."""

from dataclasses import replace
from typing import Literal

from ..attempts import Fail, Outcome, TimedOut, timed_out
from ..clock import Instant, after
from ..failure import Failure
from ..policy import reason_not_to_retry
from ..run.holds import FAR_SIDE_DOWN
from .visits import Visit

SUCCESS_COUNTS_SECONDS = 60.0

Verdict = Literal["succeeded", "answered", "rate-limit", "unavailable", "none"]


def verdict_on(outcome: Outcome) -> Verdict:
    if not isinstance(outcome, Fail):
        return "unavailable" if isinstance(outcome, TimedOut) else "succeeded"
    if outcome.elsewhere:
        return "none"
    if outcome.error.unavailable:
        return "unavailable"
    if outcome.error.kind in ("connection", "timeout", "lost"):
        return "none"  # the trouble was on our side
    return "rate-limit" if outcome.error.kind == "rate-limit" else "answered"


def _failure(visit: Visit, outcome: Fail | TimedOut) -> Fail:
    return outcome if isinstance(outcome, Fail) else Fail(timed_out(visit.step.next_action))


def is_harmless(visit: Visit, outcome: Fail | TimedOut) -> bool:
    """Whether the step could be sent again without doing anything twice."""
    return not visit.ready.runs_once or _failure(visit, outcome).error.effect == "none"


def was_last_try(visit: Visit, outcome: Fail | TimedOut) -> bool:
    action, fail = visit.step.next_action, _failure(visit, outcome)
    if action.reconcile is not None:
        fail = replace(fail, error=replace(fail.error, effect="none"))
    return reason_not_to_retry(action, visit.tries, visit.step.tally.losses, fail) is not None


def success_needed_since(visit: Visit, fail: Fail, now: Instant, max_hold_seconds: float) -> Instant | None:
    """A rate limit is excused if any step has succeeded there since then. None if nothing would help."""
    limited_since = visit.step.tally.limited_since
    if (
        fail.final
        or "rate-limit" not in visit.step.next_action.retry.retry_on
        or not is_harmless(visit, fail)
    ):
        return None
    if limited_since is not None and now >= after(limited_since, max_hold_seconds):
        return None
    return min(after(now, -SUCCESS_COUNTS_SECONDS), visit.tried_at or now)


def far_side_down(far_side: str, max_hold_seconds: float) -> Fail:
    message = f"{far_side} has been unavailable for over {max_hold_seconds:g} s, so nothing was sent"
    return Fail(Failure("connection", FAR_SIDE_DOWN, message, "none", unavailable=True), final=True)
