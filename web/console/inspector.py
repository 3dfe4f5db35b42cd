"""All about one step: its attempts, what went in and came out, and the settings that governed it."""

from typing import Any

from ...client.filters import WaitFilter
from ...core import exact_json
from ...operations.answers.failures import split_cause
from ...operations.nouns import Operations
from ...operations.runs.steps import Question
from ...operations.wording.handling import DIRECTIVES
from ...operations.wording.narration import counted, duration
from .formats import rate
from .layout import Node
from .payloads import payloads_of
from .states import ENDINGS

_IN_AN_OUTAGE = {"hold": "Always held", "proceed": "Not held: it uses its attempts"}


async def inspect(client: Operations, run: str, step: int, at: int | None = None) -> dict[str, Any]:
    """The step with its values as `payloads`, and with its `settings` if it had begun by event `at`."""
    found = await client.runs.step(run, step, at=at)
    values, about = found["values"], found["step"]
    if found["error"] and (details := split_cause(found["error"])[0]):
        values["details"] = details
    nodes = (await client.workflows.revision(found["revision"]))["nodes"] if found["revision"] else {}
    unended = "waiting" if found["state"] == "waiting" else "running"
    waits = (await client.signals.list(WaitFilter(run=run, step=step)))["items"] if at is None else []
    return {
        **found,
        "wait": next(iter(waits), None),
        "attempts": [(each, ENDINGS.get(each["ending"] or "", unended)) for each in found["attempts"]],
        "questions": [
            {**question, "attempt": each["attempt"], **_answer_to(question)}
            for each in found["attempts"]
            for question in each["questions"]
        ],
        "payloads": payloads_of(values),
        "settings": settings_of(nodes.get(about["node"]), about["phase"]),
    }


def _answer_to(question: Question) -> dict[str, Any]:
    state = "unanswered" if question["error"] else "asking"
    shown = {} if question["config"] is None else {"Question": question["config"]}
    if question["found"] is not None:
        state, shown["Answer"] = "found" if question["found"] else "not-found", question["result"]
    return {"state": state, "payloads": payloads_of(shown)}


def settings_of(node: Node | None, phase: str = "main") -> list[tuple[str, str]]:
    if node is None:
        return []
    action = {"undo": node["undo"], "confirm": node["confirm"]}.get(phase) or node["action"]
    repeating = "Safe" if action["repeatable"] else "Runs once: not repeated if it may have had its effect"
    if key := action["idempotencyKey"]:
        repeating = f"Safe, with the idempotency key {key}"
    settings = [
        ("Node type", action["slug"]),
        *([("Connection", action["connection"])] if action["connection"] else []),
        ("Retries", _retries(action)),
        ("Timeout", duration(action["timeoutSeconds"]) + ("" if action["timeoutStated"] else " (default)")),
        ("Repeating", repeating),
    ]
    if node["signal"] and phase == "main":
        choices = f", choosing from {', '.join(node['choices'])}" if node["choices"] else ""
        # The timeout is not that of the wait, as a reader would take it to be.
        settings = [each for each in settings if each[0] != "Timeout"]
        settings.insert(1, ("Signal", node["signal"] + choices))
    if action["reconcile"]:
        settings += _reconcile(action["reconcile"])
    if node["onOutage"]:
        settings.append(("On outage", _IN_AN_OUTAGE[node["onOutage"]]))
    if phase == "main":
        settings.append(("On error", _on_error(node["onError"])))
        companions = (("Undo", node["undo"]), ("Confirm", node["confirm"]))
        settings += [(name, companion["slug"]) for name, companion in companions if companion]
    if node["perSecond"]:
        settings.append(("Rate limit", rate(node["perSecond"])))
    return settings


def _retries(action: dict[str, Any]) -> str:
    retry = action["retry"]
    if retry["maxAttempts"] == 1:
        return "None: one attempt"
    return (
        f"{counted(retry['maxAttempts'], 'attempt')}{'' if retry['stated'] else ' (default)'}, "
        f"{retry['strategy']} from {duration(retry['backoffSeconds'])} "
        f"up to {duration(retry['maxBackoffSeconds'])}, jitter {retry['jitter']:.0%}; "
        f"after {', '.join(retry['retryOn'])}"
    )


def _reconcile(reconcile: dict[str, Any]) -> list[tuple[str, str]]:
    asker = reconcile["action"]
    on = f" on the connection {asker['connection']}" if asker["connection"] else ""
    return [
        ("Reconcile", f"In doubt, ask by {asker['slug']}{on} after {duration(reconcile['afterSeconds'])}"),
        ("Found if", _as_written(reconcile["found"])),
        ("Output if found", _as_written(reconcile["output"]) if reconcile["output"] else "The result"),
    ]


def _as_written(json_text: str) -> str:
    data = exact_json.loads(json_text)
    return data if isinstance(data, str) else json_text


def _on_error(on_error: dict[str, Any]) -> str:
    text = DIRECTIVES[on_error["directive"]]
    if timer := on_error["autoComplete"]:
        text += f", and resume it up to {counted(timer['attempts'], 'time')}"
        text += f", {timer['strategy']} from {duration(timer['intervalSeconds'])}"
    return text
