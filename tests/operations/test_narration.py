import json
from dataclasses import fields, is_dataclass, replace

import pytest

from mulligan.core.events import EVENT_TYPES
from mulligan.core.values import Inline, Value
from mulligan.operations.answers.events import shown_event
from mulligan.operations.answers.values import LISTED_BYTES, Values
from mulligan.operations.wording.narration import duration, narrate
from mulligan.schemas.samples import sample

JSON_FIELDS = {"vars": "{}", "details": "{}", "masks": '{"in":{}}'}


def readable(part):
    """A sample with real JSON in the fields that hold some, and nothing in a payload store."""
    if isinstance(part, Value):
        return Inline('{"sku":7}')
    if not is_dataclass(part):
        return part
    return replace(
        part,
        **{
            each.name: JSON_FIELDS.get(each.name) or readable(getattr(part, each.name))
            for each in fields(part)
        },
    )


@pytest.mark.parametrize("name", EVENT_TYPES)
def test_every_event_has_flat_json_and_a_sentence(name):
    event = shown_event(readable(sample(EVENT_TYPES[name])), Values(None, LISTED_BYTES))
    assert json.loads(json.dumps(event)) == event
    assert (event["type"], event["seq"], event["at"]) == (name, 2, "2026-01-01T00:00:00.000000Z")
    assert not [key for key in event if "_" in key]
    assert all(value.endswith("Z") for key, value in event.items() if key.endswith("At") and value)
    text = narrate(event).text
    assert len(text.splitlines()) == 1
    assert "None" not in text
    assert (event["node"] or "") in text


def test_durations_take_the_unit_that_reads_best():
    told = [duration(seconds) for seconds in (0.0123, 0.9999, 2.04, 90, 900, 9000, 259_200)]
    assert told == ["12 ms", "1 s", "2 s", "90 s", "15 min", "2.5 h", "3 days"]
