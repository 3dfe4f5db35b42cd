"""Invariant 13: each alert that is due fires once, and no other. So none loops."""

import json
from collections import Counter

from mulligan.core import events as e
from mulligan.core.clock import rfc3339
from tests.simulation.workflows import WATCHERS

_TYPES = {
    e.RunFinished: "run-ended",
    e.RunMissed: "run-missed",
    e.WorkflowDeactivated: "workflow-deactivated",
    e.OutageBegan: "outage-began",
    e.OutageEnded: "outage-ended",
}


def _due(replay):
    """Only alerts start a watcher, so of all that happens to one, only its deactivation raises any."""
    due = Counter()
    for watcher, triggers in WATCHERS.items():
        for deployed in replay.of(e.WorkflowDeployed, f"workflow:{watcher}"):
            for event in (entry.event for entry in replay.of(tuple(_TYPES))):
                kind, status = _TYPES[type(event.body)], getattr(event.body, "status", None)
                if event.at < deployed.event.at or event.workflow == watcher:
                    continue
                if event.workflow in WATCHERS and kind != "workflow-deactivated":
                    continue
                subject = event.stream if status else getattr(event.body, "missed", None)
                subject = getattr(event.body, "outage", subject)
                about = event.body.caller.workflow if kind == "outage-began" else event.workflow or None
                due.update(
                    (watcher, each["id"], about, subject, rfc3339(event.at))
                    for each in triggers
                    if each["type"] == kind
                    and status in each.get("status", [status])
                    and event.workflow == each.get("workflow", event.workflow)
                )
    return due


def _fired(simulation):
    """By what their payloads say, so that a second firing is found whatever its id."""
    replay, fired = simulation.replay, Counter()
    late = {entry.body.started_run for entry in replay.of(e.MissedRunStarted)}
    for event in (entry.event for entry in replay.of((e.RunStarted, e.RunMissed))):
        body = event.body
        if event.workflow in WATCHERS and event.stream not in late and not getattr(body, "retry_of", None):
            told = json.loads(body.payload.json)
            fired[event.workflow, body.trigger, told["workflow"], told.get("id"), told["at"]] += 1
    return fired


def due_alerts_fire(simulation):
    for watcher, trigger, workflow, subject, _ in _due(simulation.replay) - _fired(simulation):
        yield f"{subject or workflow} did not fire the alert {watcher}/{trigger}"


def no_other_alert_fires(simulation):
    for watcher, trigger, workflow, subject, _ in _fired(simulation) - _due(simulation.replay):
        yield f"{subject or workflow} fired the alert {watcher}/{trigger} once too often"
