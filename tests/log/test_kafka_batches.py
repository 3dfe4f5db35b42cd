"""Batches that a broker can hold, though no client writes them at will."""

import struct

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from mulligan.core.errors import UnreachableError
from mulligan.log.kafka.batches import entries

CONTROL, TRANSACTIONAL, ZSTD = 0x20, 0x10, 4


def batch(first, *deltas, last=None, attributes=0, producer=-1):
    builder = DefaultRecordBatchBuilder(2, 0, False, producer, 0, 0, 10_000)
    for delta in deltas:
        builder.append(delta, 0, None, b"value", [])
    data = bytearray(builder.build())
    struct.pack_into(">q", data, 0, first)
    struct.pack_into(">hi", data, 21, attributes, deltas[-1] if last is None else last)
    struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    return bytes(data)


def account(data, position=0, aborted=()):
    return [(each.kind, each.offset, each.next_offset) for each in entries(data, aborted, position)]


def test_every_offset_that_compaction_emptied_is_accounted_for():
    emptied_marker = batch(9, last=0, attributes=CONTROL | TRANSACTIONAL, producer=1)
    assert account(batch(2, 0, 1, 3, last=5) + emptied_marker, position=3) == [
        ("record", 3, 4),
        ("compacted", 4, 5),
        ("record", 5, 6),
        ("compacted", 6, 8),
        ("compacted", 8, 9),
        ("transaction", 9, 10),
    ]


def test_an_aborted_transaction_hides_only_its_own_producers_records():
    data = [
        batch(0, 0, attributes=TRANSACTIONAL, producer=1),
        batch(1, 0, attributes=TRANSACTIONAL, producer=2),
    ]
    data += [batch(2, 0, attributes=CONTROL, producer=1), batch(3, 0, attributes=TRANSACTIONAL, producer=1)]
    assert [offset for kind, offset, _ in account(b"".join(data), 0, [(1, 0)]) if kind == "record"] == [1, 3]


def test_a_batch_that_cannot_be_unpacked_is_given_whole_and_the_next_is_read():
    bad = batch(0, 0, 1, attributes=ZSTD)
    unreadable, record = entries(bad + batch(2, 0) + batch(3, 0)[:-1], (), 0)
    assert (unreadable.kind, unreadable.next_offset, unreadable.value) == ("unreadable", 2, bad)
    assert (record.offset, record.value) == (2, b"value")


def test_a_batch_that_was_damaged_on_its_way_is_not_passed_over():
    with pytest.raises(UnreachableError, match="damaged"):
        account(batch(0, 0)[:-1] + b"\x01")
