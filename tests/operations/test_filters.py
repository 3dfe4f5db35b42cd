import pytest

from mulligan.core.clock import rfc3339
from mulligan.core.errors import RefusedError
from mulligan.operations.arguments import filters


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2h", "2025-03-10T10:00:00"),
        (" 7d ", "2025-03-03T12:00:00"),
        ("1d 12h", "2025-03-09T00:00:00"),
        ("1.5m", "2025-03-10T11:58:30"),
        ("999999999w", "1970-01-01T00:00:00"),
        ("2025-03-01", "2025-03-01T00:00:00"),
        ("2025-03-01 08:30", "2025-03-01T08:30:00"),
        ("2025-03-01T08:00:00+01:00", "2025-03-01T07:00:00"),
        ("2025-03-01t08:00:00z", "2025-03-01T08:00:00"),
    ],
)
def test_since_takes_durations_and_times(text, time, monkeypatch):
    noon = filters.instant_of("2025-03-10T12:00:00Z")
    monkeypatch.setattr(filters, "wall_clock", lambda: noon)
    assert rfc3339(filters.instant_of(text))[:19] == time


@pytest.mark.parametrize("text", ["", "2", "-2h", "3M", "yesterday", "01/03/2025", "2025-13-01"])
def test_anything_else_is_refused_with_examples(text):
    with pytest.raises(RefusedError, match="such as 30m"):
        filters.instant_of(text)
