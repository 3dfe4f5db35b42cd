"""The revision of a definition, which an unchanged file keeps in every release.

A revision has one plan, and a plan also holds what the node types declare, so the hash takes in the plan as
well as the file. It takes it in the form below, which is frozen: whatever plans gain stays out of it.
"""

import json
from collections import namedtuple
from typing import Any

from ..core.ids import derived_id
from ..core.plan import Plan
from ..core.workflow.schedule import schedules_of

_FIELDS = {
    "Plan": "workflow revision nodes starts vars label sequential max_consecutive_errors "
    "schedules webhooks alerts",
    "Node": "id action on_error undo confirm staged per_second is_merge is_loop main_port bundle_label "
    "edges loops merges on_route final",
    "Action": "slug config retry timeout_seconds timeout_stated repeatable idempotency_key version",
    "Retry": "max_attempts backoff_seconds strategy max_backoff_seconds jitter retry_on stated",
    "OnError": "directive output auto_complete",
    "AutoComplete": "attempts interval_seconds strategy",
    "Schedule": "id cron every_seconds timezone overlap catch_up",
    "Webhook": "id secret mode",
    "Alert": "id on workflows statuses",
}
_FORMS: dict[str, Any] = {name: namedtuple(name, fields) for name, fields in _FIELDS.items()}


def revision_of(definition: dict[str, Any], plan: Plan) -> str:
    frozen = _frozen(plan, **_triggers(plan))
    return derived_id("revision", json.dumps(definition, sort_keys=True), ascii(frozen))


def _frozen(part: Any, **given: Any) -> Any:
    if form := _FORMS.get(type(part).__name__):
        return form(*(given[key] if key in given else _frozen(getattr(part, key)) for key in form._fields))
    return {key: _frozen(each) for key, each in part.items()} if isinstance(part, dict) else part


def _triggers(plan: Plan) -> dict[str, tuple[Any, ...]]:
    """Of any later kind, the file says all."""
    webhooks, alerts = [], []
    for trigger in plan.triggers:
        keys = json.loads(trigger.config)
        if trigger.type == "webhook":
            webhooks.append(_FORMS["Webhook"](trigger.id, keys["secret"], keys["mode"]))
        elif trigger.type in ("run-ended", "run-missed", "workflow-deactivated"):
            filters = tuple(keys["workflow"]), tuple(keys.get("status", ()))
            alerts.append(_FORMS["Alert"](trigger.id, trigger.type, *filters))
    schedules = tuple(map(_frozen, schedules_of(plan)))
    return {"schedules": schedules, "webhooks": tuple(webhooks), "alerts": tuple(alerts)}
