from dataclasses import replace

import pytest

from mulligan.core import commands as c
from mulligan.core.data_keys import DataKey
from mulligan.core.errors import CorruptLogError
from mulligan.core.events import EVENT_TYPES
from mulligan.schemas.codec import (
    decode_command,
    decode_event,
    encode_command,
    encode_event,
    key_name_in,
    unsealed,
)
from mulligan.schemas.personal import blanked
from mulligan.schemas.samples import sample

KEY, OTHER = (DataKey(f"key-{digit * 22}", digit * 64) for digit in "ab")
# The texts that stay when a run is erased: ids, names from a definition, origins, codes, who and why.
STAYING = """
about actor by_run child child_workflow choice choices code collect command connection connection_revision
counted_run far_side firing from_node holder key_digest key_name last_run missed node nodes_in_doubt
original port previous_revision reason record request retry retry_of run signal spare_keys started_run
trigger unset waits_for workflow ancestors above
"""
# These are of workflows, connections and far sides, and never of a run.
OF_NO_RUN = """
RevisionRecorded ConnectionDeployed FarSidesSummarized OutageBegan OutageEnded NodeJudged PaceSlowed
HoldPlaced HoldLifted TopicRead TopicTroubled SeatTaken WorkflowSummarized WorkflowDeployed
"""


def texts_in(record, name=""):
    """The attributes of a sample that still hold its own text."""
    if isinstance(record, str):
        return {name} if " é" in record else set()
    if isinstance(record, tuple | dict):
        parts = record.values() if isinstance(record, dict) else record
        return {found for part in parts for found in texts_in(part, name)}
    attributes = getattr(record, "__dataclass_fields__", ())
    return {found for each in attributes for found in texts_in(getattr(record, each), each)}


@pytest.mark.parametrize("name", EVENT_TYPES)
def test_a_sealed_event_is_whole_with_its_key_and_keeps_only_what_happened_without(name):
    event = sample(EVENT_TYPES[name])
    data = encode_event(replace(event, data_key=KEY), b"")
    assert decode_event(data, {KEY.name: KEY}) == event
    shown = decode_event(data, {OTHER.name: OTHER})
    assert shown.body == blanked(event.body)
    assert key_name_in(data) == (KEY.name if shown.blank else None)
    if name not in OF_NO_RUN.split():
        assert texts_in(shown.body) <= set(STAYING.split()), (
            "say in personal.py, or here, if it is users' data"
        )
    assert b"json " not in data


def test_sealed_data_cannot_be_altered_or_moved_to_another_event():
    event = replace(sample(EVENT_TYPES["AttemptSucceeded"]), data_key=KEY)
    data, later = encode_event(event, b""), encode_event(replace(event, seq=3), b"")
    for wrong in (data[:-40] + bytes([data[-40] ^ 1]) + data[-39:], later[:70] + data[70:]):
        with pytest.raises(CorruptLogError, match="has been altered"):
            decode_event(wrong, {KEY.name: KEY})


def test_a_text_that_looks_like_the_name_of_a_key_is_none():
    event = sample(EVENT_TYPES["WorkflowActivated"])
    assert key_name_in(encode_event(replace(event, body=replace(event.body, reason=KEY.name)), b"")) is None


def test_a_command_is_sealed_under_the_keys_of_all_its_runs():
    order = sample(c.TakeRecords)
    order = replace(order, taken=tuple(replace(order.taken[0], data_key=key) for key in (KEY, OTHER)))
    data = encode_command(order)
    assert b"revision" not in data
    assert unsealed(decode_command(data), {KEY.name: KEY, OTHER.name: OTHER}) == order
    with pytest.raises(CorruptLogError):
        unsealed(decode_command(data), {KEY.name: KEY, OTHER.name: replace(OTHER, secret="0" * 64)})
