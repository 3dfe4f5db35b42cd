from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from hypothesis import given, settings
from hypothesis import strategies as st

from mulligan.core.clock import SECOND, to_datetime, to_instant
from mulligan.core.workflow.schedule import Schedule, count_firings, last_firings, next_firing

BERLIN, NEW_YORK = "Europe/Berlin", "America/New_York"
HOUR = 3600 * SECOND


def at(text):
    return to_instant(datetime.fromisoformat(text))


def iterated(schedule, after, through):
    firings = []
    while (after := next_firing(schedule, after)) <= through:
        firings.append(after)
    return firings


@pytest.mark.parametrize(
    ("zone", "cron", "midnight", "firing"),
    [
        (BERLIN, "30 2 * * *", "2026-03-29T00:00+01:00", "2026-03-29T03:00+02:00"),
        (BERLIN, "0,30 2,3 * * *", "2026-03-29T00:00+01:00", "2026-03-29T03:00+02:00 2026-03-29T03:30+02:00"),
        (BERLIN, "30 2 * * *", "2026-10-25T00:00+02:00", "2026-10-25T02:30+02:00"),
        (NEW_YORK, "30 2 * * *", "2026-03-08T00:00-05:00", "2026-03-08T03:00-04:00"),
        (NEW_YORK, "30 1 * * *", "2026-11-01T00:00-04:00", "2026-11-01T01:30-04:00"),
    ],
)
def test_a_fixed_local_time_fires_once_on_a_clock_change_day(zone, cron, midnight, firing):
    found = iterated(Schedule("t", cron, timezone=zone), at(midnight), at(midnight) + 22 * HOUR)
    assert found == [at(text) for text in firing.split()]


@pytest.mark.parametrize(
    ("zone", "cron", "after", "expected"),
    [
        (BERLIN, "30 2 * * *", "2026-10-25T02:10+01:00", "2026-10-26T02:30+01:00"),
        (NEW_YORK, "30 1 * * *", "2026-11-01T01:10-05:00", "2026-11-02T01:30-05:00"),
        (BERLIN, "30 * * * *", "2026-10-25T02:10+01:00", "2026-10-25T02:30+01:00"),
    ],
)
def test_the_next_firing_from_inside_the_repeated_hour_is_never_in_the_past(zone, cron, after, expected):
    assert next_firing(Schedule("t", cron, timezone=zone), at(after)) == at(expected)


CHANGES = [
    (BERLIN, "2026-03-29T01:00Z"),
    (BERLIN, "2026-10-25T01:00Z"),
    (NEW_YORK, "2026-03-08T07:00Z"),
    (NEW_YORK, "2026-11-01T06:00Z"),
]
ODD_CHANGES = [
    ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
    ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
    ("America/Santiago", "2026-04-05T03:00Z"),
    ("America/Santiago", "2026-09-06T04:00Z"),
    ("America/Havana", "2026-11-01T05:00Z"),
    ("America/Nuuk", "2026-03-29T01:00Z"),
]


@pytest.mark.parametrize(("zone", "change"), CHANGES + ODD_CHANGES)
def test_an_interval_keeps_ticking_through_a_clock_change(zone, change):
    start, end = at(change) - 30 * HOUR, at(change) + 30 * HOUR
    found = iterated(Schedule("t", "*/15 * * * *", timezone=zone), start, end)
    assert found == list(range(start + HOUR // 4, end + 1, HOUR // 4))


lines = st.tuples(
    st.sampled_from(["*/7", "0", "30", "10,50", "0-59/20"]),
    st.sampled_from(["*", "*/2", "2", "1-3", "0", "23", "0,12"]),
    st.sampled_from(["*", "*", "L", "1,8,25,29"]),
    st.sampled_from(["*", "*", "3,4,9-11"]),
    st.sampled_from(["*", "*", "SUN", "1-5", "0#2"]),
).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    lines,
    st.sampled_from(CHANGES + ODD_CHANGES),
    st.integers(-50, 3),
    st.integers(-1, 90),
    st.integers(0, 30),
)
def test_counting_and_listing_equal_plain_iteration(cron, change, from_hours, hours, limit):
    schedule = Schedule("t", cron, timezone=change[0])
    after = at(change[1]) + from_hours * HOUR
    through = after + hours * HOUR
    firings = iterated(schedule, after, through)
    assert count_firings(schedule, after, through) == len(firings)
    assert last_firings(schedule, after, through, limit) == (firings[-limit:] if limit else [])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(lines, st.sampled_from(CHANGES))
def test_the_firings_are_those_of_cronsim(cron, change):
    after = at(change[1]) - 50 * HOUR
    through = after + 100 * HOUR
    theirs = map(to_instant, CronSim(cron, to_datetime(after).astimezone(ZoneInfo(change[0]))))
    expected = list(takewhile(lambda instant: instant <= through, theirs))
    assert iterated(Schedule("t", cron, timezone=change[0]), after, through) == expected


def test_thirty_years_of_minutes_are_counted():
    start, end = datetime(2026, 1, 1, tzinfo=UTC), datetime(2056, 1, 1, tzinfo=UTC)
    schedule = Schedule("t", "* * * * *", timezone=BERLIN)
    assert count_firings(schedule, to_instant(start), to_instant(end)) == (end - start) // timedelta(
        minutes=1
    )


def test_every_seconds_fires_on_multiples_strictly_after():
    schedule = Schedule("t", every_seconds=0.5)
    assert next_firing(schedule, SECOND) == 1_500_000
    assert count_firings(schedule, SECOND, 3 * SECOND) == 4
    assert count_firings(schedule, 3 * SECOND, SECOND) == 0
    assert last_firings(schedule, SECOND, 3 * SECOND, 2) == [2_500_000, 3_000_000]


def test_a_rare_line_fires_and_an_impossible_one_does_not():
    assert next_firing(Schedule("t", "0 0 29 2 *"), at("2025-01-01T00:00Z")) == at("2028-02-29T00:00Z")
    assert next_firing(Schedule("t", "0 0 */31 * 1#3"), at("2025-01-01T00:00Z")) is None
