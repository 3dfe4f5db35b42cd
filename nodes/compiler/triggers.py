"""Checks a workflow's triggers, and makes their part of the plan."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSimError

from ...core.clock import to_instant
from ...core.plan import Alert, Schedule, Webhook
from ...core.schedule import next_firing
from ..expressions.errors import did_you_mean
from .problems import Place, Report, quoted, suggest
from .shapes import TRIGGERS, AlertShape, RunEndedShape, ScheduleShape, WebhookShape
from .validation import read_shape

SECRET_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")
_ANY_INSTANT = to_instant(datetime(2025, 1, 1, tzinfo=UTC))
_CRON_FIELDS = "the fields are minute, hour, day of the month, month and day of the week, as in '0 2 * * *'"


def read_triggers(entries: list[Any], report: Report) -> Iterator[Schedule | Webhook | Alert]:
    seen: dict[str, Place] = {}
    for position, entry in enumerate(entries):
        place: Place = ("triggers", position)
        if not isinstance(entry, dict):
            report.error(place, "a trigger must be a mapping with `id` and `type`")
            continue
        subject = f"trigger {quoted(entry['id'])}" if "id" in entry else f"trigger {position + 1}"
        kind = entry.get("type")
        if not isinstance(kind, str) or kind not in TRIGGERS:
            problem = "`type` is required" if kind is None else f"there is no type {quoted(kind)}"
            report.error((*place, "type"), f"{subject}: {problem}", suggest(kind or "", TRIGGERS, "types"))
            continue
        shape = read_shape(TRIGGERS[kind], entry, place, subject, report)
        if shape and seen.setdefault(shape.id, place) != place:
            hint = f"it is also on line {report.line(seen[shape.id])}"
            report.error((*place, "id"), f"duplicate trigger id {quoted(shape.id)}", hint)
        if isinstance(shape, ScheduleShape):
            yield _schedule(shape, entry, place, subject, report)
        elif isinstance(shape, WebhookShape):
            yield _webhook(shape, place, subject, report)
        elif isinstance(shape, AlertShape):
            statuses = tuple(shape.status) if isinstance(shape, RunEndedShape) else ()
            yield Alert(shape.id, shape.type, tuple(shape.workflow), statuses)


def _schedule(
    shape: ScheduleShape, entry: dict[str, Any], place: Place, subject: str, report: Report
) -> Schedule:
    if (entry.get("cron") is None) == (entry.get("everySeconds") is None):
        report.error(place, f"{subject}: a schedule needs either `cron` or `everySeconds`, and not both")
    zone = shape.timezone
    if not _is_zone(zone):
        zones = sorted(available_timezones() - {"localtime"})
        city = next((name for name in zones if name.lower().endswith("/" + zone.lower())), zone)
        hint = did_you_mean(city, zones) or "use a name such as 'Europe/Berlin'"
        report.error((*place, "timezone"), f"{subject}: there is no time zone {quoted(zone)}", hint)
        zone = "UTC"
    cron = None if shape.cron is None else " ".join(shape.cron.split())
    schedule = Schedule(shape.id, cron, shape.every_seconds, zone, shape.overlap, shape.catch_up)
    if cron is not None and (problem := _cron_problem(cron, schedule)):
        report.error((*place, "cron"), f"{subject}: the cron line {quoted(cron)} {problem}", _CRON_FIELDS)
    if shape.every_seconds and zone != "UTC":
        message = f"{subject}: `timezone` has no effect on `everySeconds`, which counts from midnight UTC"
        report.warning((*place, "timezone"), message, "use `cron` for local times")
    return schedule


def _is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return name != "localtime"  # it would mean another zone on each engine


def _cron_problem(cron: str, schedule: Schedule) -> str | None:
    # cronsim would take six fields, and then gets the clock changes wrong.
    if len(cron.split()) != 5:
        return f"must have five fields, not {len(cron.split())}"
    try:
        return "never fires" if next_firing(schedule, _ANY_INSTANT) is None else None
    except CronSimError as error:
        return f"is not valid: {str(error).lower()}"
    except (
        AssertionError,
        TypeError,
        ValueError,
    ):  # cronsim on a step after `#` or `L`, or on endless digits
        return "is not valid"


def _webhook(shape: WebhookShape, place: Place, subject: str, report: Report) -> Webhook:
    if shape.secret is None and not shape.public:
        hint = "name one with `secret: NAME`, or let anyone start runs with `public: true`"
        report.error(place, f"{subject}: a webhook needs a secret", hint)
    elif shape.secret is not None and shape.public:
        report.error((*place, "public"), f"{subject}: a webhook has a `secret` or is `public`, not both")
    elif shape.secret is not None and not SECRET_NAME.fullmatch(shape.secret):
        hint = "write `secret: HOOK`, and set MULLIGAN_SECRET_HOOK"
        report.error((*place, "secret"), f"{subject}: `secret` must be the bare name of a secret", hint)
    return Webhook(shape.id, shape.secret, shape.mode, tuple(name.lower() for name in shape.keep))
