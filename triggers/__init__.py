"""The kinds of trigger. Each is one module: its keys in a workflow file, their checks, and how it is shown.

The compiler, the JSON Schema, the API, the command line and the console know the kinds only from here.
"""

import json
from collections.abc import Iterable
from typing import Any, TypeVar, get_args, get_type_hints

from ..core.plan import Plan
from .alert import AlertShape, OutageShape, RunEndedShape
from .kafka import KafkaShape
from .kind import TriggerShape
from .schedule import ScheduleShape
from .webhook import WebhookShape

KINDS: tuple[type[TriggerShape], ...] = (
    ScheduleShape,
    WebhookShape,
    RunEndedShape,
    AlertShape,
    OutageShape,
    KafkaShape,
)

BY_TYPE = {name: kind for kind in KINDS for name in get_args(kind.model_fields["type"].annotation)}

_Kind = TypeVar("_Kind", bound=TriggerShape)


def in_order(triggers: Iterable[TriggerShape]) -> list[TriggerShape]:
    """As plans list them: those of one module together, and otherwise as they were written."""
    modules = [kind.__module__ for kind in KINDS]
    return sorted(triggers, key=lambda trigger: modules.index(type(trigger).__module__))


def triggers_of(plan: Plan, kind: type[_Kind]) -> list[_Kind]:
    written = ({"id": each.id, "type": each.type, **json.loads(each.config)} for each in plan.triggers)
    triggers = (BY_TYPE[keys["type"]].model_validate(keys) for keys in written)
    return [each for each in triggers if isinstance(each, kind)]


def described(plan: Plan) -> list[dict[str, Any]]:
    """A workflow's triggers in JSON."""
    return [each.described(plan.workflow) for each in triggers_of(plan, TriggerShape)]


def summarized(plan: Plan) -> list[dict[str, Any]]:
    """The same, each with the fields of its `Summary`."""
    name, triggers = plan.workflow, triggers_of(plan, TriggerShape)
    return [each.described(name) | each.summary(name)._asdict() for each in triggers]


def described_keys() -> dict[str, Any]:
    """The type of each key that some trigger has in JSON."""
    facts = (get_type_hints(get_type_hints(kind.facts)["return"]) for kind in KINDS)
    return {"id": str, "type": str} | {key: hint for each in facts for key, hint in each.items()}
