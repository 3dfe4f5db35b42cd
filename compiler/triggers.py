"""Checks a workflow's triggers, and makes their part of the plan."""

from typing import Any

from ..core.plan import Trigger
from ..core.spelling import quoted
from ..triggers import BY_TYPE, in_order
from ..triggers.kind import TriggerShape
from .problems import Place, Report, Section, suggest
from .uses import Use
from .validation import read_shape


def read_triggers(entries: list[Any], report: Report) -> tuple[Trigger, ...]:
    shapes: list[TriggerShape] = []
    seen: dict[str, Place] = {}
    for position, entry in enumerate(entries):
        place: Place = ("triggers", position)
        if not isinstance(entry, dict):
            report.error(place, "a trigger must be a mapping with `id` and `type`")
            continue
        subject = f"trigger {quoted(entry['id'])}" if "id" in entry else f"trigger {position + 1}"
        section, kind = Section(report, place, subject), entry.get("type")
        if not isinstance(kind, str) or kind not in BY_TYPE:
            problem = "`type` is required" if kind is None else f"there is no type {quoted(kind)}"
            section.at("type").error(problem, suggest(kind or "", BY_TYPE, "types"))
            continue
        shape = read_shape(BY_TYPE[kind], entry, section)
        if shape is None:
            continue
        if seen.setdefault(shape.id, place) != place:
            hint = f"it is also on line {report.line(seen[shape.id])}"
            report.error((*place, "id"), f"duplicate trigger id {quoted(shape.id)}", hint)
        section.add(shape.check(entry))
        shapes.append(shape)
    return tuple(shape.compiled() for shape in in_order(shapes))


def connections_named(entries: list[Any], report: Report) -> list[Use]:
    return [
        Use.at(("triggers", position), name, f"trigger {quoted(entry.get('id'))}", report)
        for position, entry in enumerate(entries)
        if isinstance(entry, dict) and isinstance(name := entry.get("connection"), str)
    ]
