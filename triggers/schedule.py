"""A trigger that fires by the clock. `core/workflow/scheduler.py` fires it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypedDict
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSimError
from pydantic import AfterValidator, Field

from ..core.clock import YEAR_SECONDS, rfc3339, to_instant
from ..core.spelling import did_you_mean, quoted
from ..core.workflow.schedule import CatchUp, Overlap, Schedule, next_firing, schedule_of
from ..log.clock import wall_clock
from ..nodes.interface import Finding
from .kind import Summary, TriggerShape

_NEXT_FIRINGS = 3
_ANY_INSTANT = to_instant(datetime(2025, 1, 1, tzinfo=UTC))
_CRON_FIELDS = "the fields are minute, hour, day of the month, month and day of the week, as in '0 2 * * *'"

_Cron = Annotated[str, AfterValidator(lambda line: " ".join(line.split()))]


class Facts(TypedDict):
    cron: str | None
    everySeconds: float | None
    timezone: str
    overlap: str
    catchUp: str
    nextFirings: list[str]


class ScheduleShape(TriggerShape):
    type: Literal["schedule"]
    cron: _Cron | None = Field(None, description="Minute, hour, day of the month, month, day of the week.")
    every_seconds: float | None = Field(None, ge=0.1, le=YEAR_SECONDS)
    timezone: str = "UTC"
    overlap: Overlap = "skip"
    catch_up: CatchUp = "none"

    def check(self, written: Mapping[str, Any]) -> Iterator[Finding]:
        if (written.get("cron") is None) == (written.get("everySeconds") is None):
            yield Finding((), "a schedule needs either `cron` or `everySeconds`, and not both")
        schedule = schedule_of(self.compiled())
        if not _is_zone(self.timezone):
            message = f"there is no time zone {quoted(self.timezone)}"
            yield Finding(("timezone",), message, _zone_hint(self.timezone))
            schedule = replace(schedule, timezone="UTC")
        if self.cron is not None and (problem := _cron_problem(self.cron, schedule)):
            yield Finding(("cron",), f"the cron line {quoted(self.cron)} {problem}", _CRON_FIELDS)
        if self.every_seconds and schedule.timezone != "UTC":
            message = "`timezone` has no effect on `everySeconds`, which counts from midnight UTC"
            yield Finding(("timezone",), message, "use `cron` for local times", warning=True)

    def facts(self, workflow: str) -> Facts:
        schedule, instants = schedule_of(self.compiled()), [wall_clock()]
        while len(instants) <= _NEXT_FIRINGS and (due := next_firing(schedule, instants[-1])) is not None:
            instants.append(due)
        return {
            "cron": self.cron,
            "everySeconds": self.every_seconds,
            "timezone": self.timezone,
            "overlap": self.overlap,
            "catchUp": self.catch_up,
            "nextFirings": [rfc3339(instant) for instant in instants[1:]],
        }

    def summary(self, workflow: str) -> Summary:
        details = f"Overlap: {self.overlap} · catch-up: {self.catch_up}"
        return Summary(self.cron, self.timezone, self.every_seconds, details)


def _is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return name != "localtime"  # it would mean another zone on each engine


def _zone_hint(name: str) -> str:
    zones = sorted(available_timezones() - {"localtime"})
    city = next((zone for zone in zones if zone.lower().endswith("/" + name.lower())), name)
    return did_you_mean(city, zones) or "use a name such as 'Europe/Berlin'"


def _cron_problem(cron: str, schedule: Schedule) -> str | None:
    # cronsim would take six fields, and then gets the clock changes wrong.
    if len(cron.split()) != 5:
        return f"must have five fields, not {len(cron.split())}"
    try:
        return "never fires" if next_firing(schedule, _ANY_INSTANT) is None else None
    except CronSimError as error:
        return f"is not valid: {str(error).lower()}"
    except (AssertionError, TypeError, ValueError):  # on a step after `#` or `L`, or on endless digits
        return "is not valid"
