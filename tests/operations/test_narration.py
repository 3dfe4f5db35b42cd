import json
from dataclasses import fields, is_dataclass, replace

import pytest

from mulligan.core.events import EVENT_TYPES
from mulligan.core.values import Inline, Value
from mulligan.operations.answers.events import shown_event
from mulligan.operations.answers.values import LISTED_BYTES, Values
from mulligan.operations.wording.narration import duration, narrate
from mulligan.schemas.samples import sample
from tests.histories import far_side_stories as stories

JSON_FIELDS = {"vars": "{}", "details": "{}", "masks": '{"in":{}}'}


def readable(part):
    """A sample with real JSON in the fields that hold some, and nothing in a payload store."""
    if isinstance(part, Value):
        return Inline('{"sku":7}')
    if isinstance(part, dict):
        return {name: readable(each) for name, each in part.items()}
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


@pytest.mark.parametrize(
    ("tell", "sentences"),
    [
        (
            stories.an_outage,
            [
                "An outage of SHOP began: push in flow finds it unavailable",
                "push[4]: that failure does not count against its attempts, as its far side is having an",
                "push[4] is held, as SHOP is unavailable; it goes on by itself",
                "push[5]: attempt 1 started as a probe, to see if SHOP is back",
                "Steps of push in flow go to SHOP again, after 15 s",
                "push[0] was held for 13.9 s, waiting for SHOP",
                "The outage of SHOP, which began at 2027-01-15 08:00:00 UTC, is over",
            ],
        ),
        (
            stories.an_outage_that_lasts_too_long,
            ["push[0] was held for 4 s, waiting for SHOP, and may wait no"],
        ),
        (stories.a_cancel_during_an_outage, ["and is not sent now", "the far side may still be down"]),
        (
            stories.a_rate_limit,
            ["after a pause of 2 s", "only limiting the rate; it waits 2 s before attempt 2"],
        ),
        (
            stories.maintenance,
            [
                "shop was put on hold by ops: new till",
                "push[0] is held, as connection shop (SHOP) is under an operator's hold",
                "shop was released by ops",
                "push[0] was held for 10 min",
            ],
        ),
        (
            stories.questions,
            [
                "push[0] will ask at 2027-01-15 08:00:30 UTC whether attempt 1 had its effect",
                "push[0] asks SHOP whether",
                "push[0]: the answer is yes, attempt 1 had its effect, so the step has succeeded",
                "push[1]: the answer is no, attempt 1 had no effect",
                "push[2]: the question failed, so attempt 1 is still in doubt: not yours to see",
            ],
        ),
    ],
)
def test_the_story_of_a_far_side_needs_no_routine_sentence(tell, sentences):
    told = [narrate(shown_event(event, Values(None, LISTED_BYTES))) for event in tell().events]
    rest = "\n".join(each.text for each in told if not each.routine).replace(stories.SHOP, "SHOP")
    for words in sentences:
        assert words in rest
        rest = rest.partition(words)[2]
