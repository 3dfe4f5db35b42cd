"""Whether a failed attempt is tried again, and after how long."""

from .attempts import Fail
from .events import Why
from .limits import MAX_LOST_ATTEMPTS
from .plan import Action, AutoComplete, Retry, Strategy

_LONGEST_COMPLETION_SECONDS = 366 * 86_400.0


def _grown(base_seconds: float, strategy: Strategy, failures: int) -> float:
    if strategy == "fixed":
        return base_seconds
    return base_seconds * (failures if strategy == "linear" else 2.0 ** min(failures - 1, 200))


def retry_delay(retry: Retry, tries: int, fail: Fail, random: float) -> float:
    """The wait after the `tries`th failed attempt of a set. A rate limit's own wait is never cut."""
    own = _grown(retry.backoff_seconds, retry.strategy, tries) * (1 + retry.jitter * random)
    if fail.excuse in ("outage", "not-sent"):
        own = 0
    asked = fail.retry_after_seconds or 0
    in_full = asked if fail.error.kind == "rate-limit" else 0
    return round(max(min(max(own, asked), retry.max_backoff_seconds), in_full), 6)


def completion_delay(policy: AutoComplete, completions: int) -> float:
    """The wait before the next automatic resume, after that many of them."""
    return min(_grown(policy.interval_seconds, policy.strategy, completions + 1), _LONGEST_COMPLETION_SECONDS)


def reason_not_to_retry(action: Action, tries: int, losses: int, fail: Fail) -> tuple[Why, str] | None:
    """Of the `tries`, the `losses` say nothing about the step's work, and so are bounded apart."""
    retry, error = action.retry, fail.error
    if fail.excuse and losses < MAX_LOST_ATTEMPTS:
        return None
    if error.kind == "stopped" or error.kind not in retry.retry_on:
        return "kind", f"retryOn does not include the kind '{error.kind}'"
    if fail.final:
        return "exhausted", "another attempt could not end otherwise"
    if not action.repeatable and error.effect == "unknown":
        return "runs-once", (
            "the step runs once, and this attempt may have had its effect; "
            "an idempotencyKey, a `reconcile` or `repeatable: true` would allow a retry"
        )
    if not (action.repeatable or retry.stated or action.reconcile):
        return "runs-once", "the step runs once and has no retry block"
    if losses >= MAX_LOST_ATTEMPTS:
        message = f"{losses} of its attempts were lost with their engine, which the step may be killing"
        return "exhausted", message
    if (used := tries - losses) >= retry.max_attempts:
        return "exhausted", "its one attempt is used up" if used == 1 else f"all {used} attempts are used up"
    return None
