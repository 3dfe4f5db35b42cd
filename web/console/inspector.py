"""All about one step: its attempts, what went in and came out, and the settings that governed it."""

from dataclasses import dataclass
from typing import Any

from ...client import views
from ...client.narration import counted, duration
from ...client.shapes import Attempt
from ...client.values import shown
from ...core import events as e
from ...core.failure import Failure
from ...core.plan import Action, Node, OnError
from ...core.values import Value
from ...projections.moments import STATE_AFTER
from ...projections.steps import Step
from . import payloads
from .payloads import Payload
from .states import ENDINGS
from .visit import Visit

_EVENTS = 60
_AFTER_FAILURE = {
    "rollback": "Fail the run, and roll back",
    "route": "Leave by the error port",
    "commit": "Stop the run, and keep what it has done",
    "resume": "Go on with a substitute output",
    "ignore": "Emit nothing, and let the rest go on",
    "break": "Park the step as an incomplete execution",
}


@dataclass(frozen=True, slots=True)
class Inspection:
    """`attempts` are the latest, each with its state. `declined` says why none followed the last."""

    step: Step
    state: str
    attempts: list[tuple[Attempt, str]]
    declined: str | None
    error: Failure | None
    record: str | None
    values: dict[str, Payload]
    supplied: e.OutputSupplied | None
    substituted: bool
    settings: list[tuple[str, str]]


async def inspect(visit: Visit, run: str, step: Step, through: int | None = None) -> Inspection | None:
    """None if the step had not begun by event `through`."""
    events = await visit.projections.moments.last_events(run, step.id, _EVENTS, through)
    if not events:
        return None
    state: str = step.state
    error = declined = record = emitted = None
    values: dict[str, Value | None] = {"input": None, "config": None, "output": None}
    for event in events:
        body: Any = event.body
        if through is not None:
            state = STATE_AFTER.get(type(body).__name__, state)
        if isinstance(body, e.AttemptStarted):
            values, declined = {"input": body.input, "config": body.config, "output": None}, None
        elif isinstance(body, e.OutputRecomputed):
            values = {"input": body.input}
        elif isinstance(body, e.RetryDeclined):
            declined = body.message
        elif isinstance(body, e.AttemptSucceeded | e.OutputSupplied | e.LoopFinished):
            error = None
        if isinstance(body, e.ErrorSettled | e.AttemptEnded):
            error = getattr(body, "error", error)
        if hasattr(body, "output") and not isinstance(body, e.EditDeferred):
            values["output"], emitted = body.output, body
        record = getattr(body, "record", None) or record

    starts = [index for index, event in enumerate(events) if isinstance(event.body, e.AttemptStarted)]
    whole = events[starts[0] :] if starts else []
    attempts = await shown(visit.store.payloads, lambda read: views.attempts(whole, read))
    loaded = await payloads.load(visit.store.payloads, **values)
    if error is not None and error.details != "{}":
        loaded["details"] = Payload(payloads.pretty(payloads.parsed(error.details, "details")))
    node = (await visit.plan(events[starts[-1] if starts else -1].revision or "")).nodes.get(step.node)
    settings = settings_of(node, step.phase) if node else []
    with_states = [(each, ENDINGS[each["ending"]] if each["ending"] else "running") for each in attempts]
    supplied = emitted if "output" in loaded and isinstance(emitted, e.OutputSupplied) else None
    source = supplied, isinstance(emitted, e.OutputSubstituted)
    return Inspection(step, state, with_states, declined, error, record, loaded, *source, settings)


def settings_of(node: Node, phase: str = "main") -> list[tuple[str, str]]:
    action = {"undo": node.undo, "confirm": node.confirm}.get(phase) or node.action
    settings = [
        ("Node type", action.slug),
        ("Retries", _retries(action)),
        ("Timeout", duration(action.timeout_seconds) + ("" if action.timeout_stated else " (default)")),
        ("Repeating", _repeating(action)),
    ]
    if phase == "main":
        settings.append(("On error", _on_error(node.on_error)))
        companions = (("Undo", node.undo), ("Confirm", node.confirm))
        settings += [(name, companion.slug) for name, companion in companions if companion]
    if node.per_second:
        settings.append(("Rate limit", f"{node.per_second:g} a second"))
    return settings


def _retries(action: Action) -> str:
    retry = action.retry
    if retry.max_attempts == 1:
        return "None: one attempt"
    return (
        f"{counted(retry.max_attempts, 'attempt')}{'' if retry.stated else ' (default)'}, "
        f"{retry.strategy} from {duration(retry.backoff_seconds)} "
        f"up to {duration(retry.max_backoff_seconds)}, jitter {retry.jitter:.0%}; "
        f"after {', '.join(retry.retry_on)}"
    )


def _repeating(action: Action) -> str:
    if action.idempotency_key:
        return f"Safe, with the idempotency key {action.idempotency_key}"
    return "Safe" if action.repeatable else "Runs once: not repeated if it may have had its effect"


def _on_error(on_error: OnError) -> str:
    text = _AFTER_FAILURE[on_error.directive]
    if timer := on_error.auto_complete:
        text += f", and resume it up to {counted(timer.attempts, 'time')}"
        text += f", {timer.strategy} from {duration(timer.interval_seconds)}"
    return text
