"""What a step's settings do about a failure, in words."""

from ...core.attempts import LOST, Fail
from ...core.plan import Action, Retry
from ...core.policy import retry_delay
from .narration.words import duration

DIRECTIVES = {
    "fail": "Fail the run, and roll back",
    "rollback": "Fail the run, and roll back",
    "route": "Leave by the error port",
    "commit": "Stop the run, and keep what it has done",
    "ignore": "Emit nothing, and let the rest go on",
    "resume": "Go on with a substitute output",
    "break": "Park the step as an incomplete execution",
}

_WAITS_NAMED = 6


def waits_of(retry: Retry) -> str:
    if retry.max_attempts == 1:
        return "One attempt."
    if not retry.retry_on:
        return "One attempt, since retryOn names no kind of failure."
    seconds = [retry_delay(retry, tries, Fail(LOST), random=0) for tries in range(1, retry.max_attempts)]
    attempts = f"Up to {retry.max_attempts} attempts"
    if not any(seconds):
        return f"{attempts}, with no wait between them."
    text = f"{attempts}. It waits {_listed(seconds)} between them"
    if retry.jitter and seconds[0] < retry.max_backoff_seconds:
        text += f", {'each ' * (len(seconds) > 1)}up to {retry.jitter * 100:g} % longer"
    return f"{text}: {duration(sum(seconds))} in all." if len(seconds) > 1 else f"{text}."


def _listed(seconds: list[float]) -> str:
    *earlier, last = map(duration, seconds)
    if seconds[0] == seconds[-1]:
        return last
    if len(seconds) > _WAITS_NAMED:
        return f"{', '.join(earlier[:3])} and so on up to {last}"
    return f"{', '.join(earlier)} and {last}"


def repeating_of(action: Action) -> str:
    if action.repeatable and action.idempotency_key:
        return "Safe to repeat, since the far side drops a repeat by its idempotency key."
    if action.repeatable:
        retry = action.retry
        if retry.max_attempts > 1 and {"timeout", LOST.kind} <= set(retry.retry_on):
            return "Safe to repeat, so it is also retried after a timeout or a crash."
        return "Safe to repeat."
    if action.reconcile and action.retry.max_attempts > 1:
        return (
            "Runs once. After an attempt of unknown effect it asks the far side, "
            "and tries again only if that has not got the write."
        )
    if action.reconcile:
        return "Runs once. After an attempt of unknown effect it asks the far side whether it has the write."
    if action.retry.max_attempts > 1:
        return (
            "Runs once. It is retried only after failures that provably had no effect, "
            "so not after a timeout, a 5xx or a crash."
        )
    return "Runs once, since a second attempt could do its work twice."
