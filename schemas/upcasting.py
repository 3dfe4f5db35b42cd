"""How what format version 1 stored becomes the events, commands and parts of today.

A record is built from its fields, and one that it lacks takes its default. Where that is not enough, an
upcaster builds it. That takes the stored fields by their Python names, with the parts in them already built.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from ..core import commands as c
from ..core.events import IncompleteDiscarded, RollbackStarted, RunMissed, RunStarted
from ..core.failure import Failure
from ..core.plan import Node, OnError, Plan, Trigger
from ..core.values import Value, unnoted

UPCASTERS: dict[str, Callable[..., object]] = {}
"""By the name that the record has in version 1, whether or not a class still has it."""


def _upcasts(name: str) -> Callable[[Callable[..., object]], None]:
    return lambda upcaster: UPCASTERS.update({name: upcaster})


# Version 1 kept no notes of the masks in a payload.


def _with_unnoted_payload(kind: Callable[..., object], payload: Value, **fields: Any) -> object:
    of_alert = fields["alerting"] and fields.get("trigger") is not None
    return kind(payload=unnoted(payload, of_alert), **fields)


for _kind in (c.Fire, c.StartRun, c.CallChild, RunMissed):
    UPCASTERS[_kind.__name__] = partial(_with_unnoted_payload, _kind)


@_upcasts("RunStarted")
def _run_started(**fields: Any) -> RunStarted:
    """Its payload stays as it is, since the run's events repeat it."""
    return RunStarted(**fields, masks_noted=False)


# Version 1 left it to the core to read a status, a template and a slug.


@_upcasts("Failure")
def _failure(**fields: Any) -> Failure:
    unavailable = fields["kind"] in ("connection", "timeout") or fields["status"] in (502, 503, 504)
    return Failure(**fields, unavailable=unavailable)


@_upcasts("OnError")
def _on_error(**fields: Any) -> OnError:
    return OnError(**fields, evaluated="${{" in fields["output"])


@_upcasts("Node")
def _node(**fields: Any) -> Node:
    return Node(**fields, is_call=fields["action"].slug == "run-workflow")


# Version 1 forgot a discard's rollback when the run ended, and let any open step hold it back.

UPCASTERS["IncompleteDiscarded"] = partial(IncompleteDiscarded, lasting=False)
UPCASTERS["RollbackStarted"] = partial(RollbackStarted, by_bundle=False)


# In version 1 a run's gate said whether it was queued.


@_upcasts("Enlist")
def _enlist(**fields: Any) -> c.Enlist:
    return c.Enlist(**fields, queued=fields["gate"] != "watched")


# Version 1 had a record and an array for each kind of trigger.


@_upcasts("Plan")
def _plan(schedules: Any, webhooks: Any, alerts: Any, **fields: Any) -> Plan:
    return Plan(**fields, triggers=(*schedules, *webhooks, *alerts))


@_upcasts("Schedule")
def _schedule(id: str, cron: Any, every_seconds: Any, timezone: str, overlap: str, catch_up: str) -> Trigger:
    times = {"cron": cron, "everySeconds": every_seconds, "timezone": timezone}
    return _trigger(id, "schedule", **times, overlap=overlap, catchUp=catch_up)


@_upcasts("Webhook")
def _webhook(id: str, secret: str | None, mode: str) -> Trigger:
    return _trigger(id, "webhook", secret=secret, public=secret is None, mode=mode, keep=[])


@_upcasts("Alert")
def _alert(id: str, on: str, workflows: Any, statuses: Any) -> Trigger:
    return _trigger(id, on, workflow=workflows, **({"status": statuses} if on == "run-ended" else {}))


def _trigger(id: str, kind: str, **keys: Any) -> Trigger:
    config = json.dumps(keys, separators=(",", ":"), ensure_ascii=False)
    return Trigger(id, kind, config, keys.get("public", False))
