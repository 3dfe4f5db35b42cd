"""Stored bytes of whole histories must decode, chain and fold as they did when they were recorded."""

import pytest

from mulligan.core.events import EVENT_TYPES
from mulligan.schemas.codec import decode_event
from tests.histories.record import recorded
from tests.histories.states import meanings
from tests.support.stored import histories_of

HISTORIES = list(recorded())


@pytest.mark.parametrize("history", HISTORIES, ids=[history["title"] for history in HISTORIES])
async def test_a_recorded_history_folds_to_the_recorded_state_after_every_event(history):
    records = history["records"]
    digests, states = meanings(decode_event(record.data) for record in records)
    assert states == history["states"]
    names = [record[:3] for record in records]
    assert list(zip(names, digests, strict=True)) == list(zip(names, history["digests"], strict=True))
    histories = histories_of(records)
    for stream, seq in {record.stream: record.seq for record in records}.items():
        assert (await histories.fold(stream)).seq == seq


def test_the_recorded_histories_hold_every_type_of_event():
    assert {record.type for history in HISTORIES for record in history["records"]} == EVENT_TYPES.keys()
