"""How each status looks. It always has a word and a shape, so colour is never all that tells two apart."""

from typing import NamedTuple

ENDINGS = {
    "AttemptSucceeded": "succeeded",
    "AttemptFailed": "failed",
    "AttemptTimedOut": "timed-out",
    "AttemptLost": "lost",
    "AttemptCancelled": "cancelled",
}
"""The state of an attempt, by the type of the event that ended it."""


class Look(NamedTuple):
    word: str
    tone: str
    icon: str


_LOOKS = {
    # The states of steps come first, the one that most needs a person at the top.
    "failed": Look("failed", "bad", "cross"),
    "parked": Look("parked", "warn", "pause"),
    "held": Look("held", "warn", "hourglass"),
    "asking": Look("asking", "busy", "question"),
    "retrying": Look("retrying", "busy", "again"),
    "running": Look("running", "busy", "spin"),
    "waiting": Look("waiting", "busy", "clock"),
    "routed": Look("error routed", "handled", "detour"),
    "committed": Look("stopped here", "handled", "detour"),
    "substituted": Look("substituted", "handled", "detour"),
    "ignored": Look("ignored", "handled", "detour"),
    "cancelled": Look("cancelled", "quiet", "slash"),
    "undone": Look("undone", "quiet", "undo"),
    "succeeded": Look("succeeded", "good", "check"),
    "skipped": Look("output typed in", "handled", "detour"),
    "discarded": Look("discarded", "quiet", "slash"),
    "superseded": Look("superseded", "quiet", "undo"),
    "idle": Look("not reached", "idle", "ring"),
    "unused": Look("no attempts", "quiet", "ring"),
    "queued": Look("queued", "quiet", "clock"),
    "warning": Look("warning", "warn", "alert"),
    "handled": Look("handled errors", "handled", "detour"),
    "unresolved": Look("unresolved", "warn", "pause"),
    "scheduled": Look("scheduled", "busy", "clock"),
    "resolved": Look("resolved", "good", "check"),
    "missed": Look("missed", "warn", "clock"),
    "started": Look("started", "good", "check"),
    "active": Look("active", "good", "check"),
    "deactivated": Look("deactivated", "bad", "slash"),
    "timed-out": Look("timed out", "bad", "clock"),
    "lost": Look("lost", "bad", "alert"),
    "found": Look("found", "good", "check"),
    "not-found": Look("not found", "quiet", "slash"),
    "unanswered": Look("still in doubt", "bad", "question"),
    "ok": Look("ok", "good", "check"),
    "slowed": Look("slowed", "busy", "clock"),
    "down": Look("down", "bad", "cross"),
    "recovering": Look("recovering", "busy", "again"),
    "recovered": Look("recovered", "good", "check"),
    "no-traffic": Look("no traffic", "quiet", "slash"),
}
_URGENCY = {state: rank for rank, state in enumerate(_LOOKS)}


def look(state: str) -> Look:
    return _LOOKS[state]


def urgency(state: str) -> int:
    """The lower, the sooner a person should see it."""
    return _URGENCY[state]
