"""Invariants 1 and 2: what became of each command, and whether each history is whole."""

from collections import defaultdict

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.ids import missed_id, missed_stream, receipt_stream
from mulligan.schemas.codec import digest

_ALWAYS_LEAVE_A_MARK = (
    c.CancelRun,
    c.RetryRun,
    c.Resume,
    c.DiscardRecords,
    c.MissedOrder,
    c.SendSignal,
    c.SetState,
)


def answers(replay, order):
    """The streams that exist because the order, or another for the same firing, has been dealt with."""
    streams = [receipt_stream(order.id)]
    if isinstance(order, c.Fire | c.StartRun):
        streams += [order.run, missed_stream(missed_id(order.run))]
    return [stream for stream in streams if stream in replay.streams]


def orders_take_effect_once(simulation):
    replay, commits = simulation.replay, defaultdict(set)
    for entry in replay.entries:
        if not isinstance(entry.body, e.OutputSupplied):  # it may wait until undone steps have run again
            commits[getattr(entry.body, "reason", None)].add(entry.commit)
    for order in simulation.operators.acknowledged:
        name = f"{type(order).__name__} {order.id}"
        receipts = replay.streams.get(receipt_stream(order.id), [])
        rejected = [entry.body for entry in receipts if isinstance(entry.body, e.CommandRejected)]
        if not answers(replay, order):
            yield f"{name} was acknowledged and never answered"
        elif len(receipts) > 1:
            yield f"{name} has {len(receipts)} receipts"
        elif rejected and commits[order.id]:
            yield f"{name} was rejected, and took effect"
        elif rejected and rejected[0].code == "internal" and not simulation.world.faults["deciding raises"]:
            yield f"{name} was rejected because {rejected[0].message}"
        elif len(commits[order.id] | {entry.commit for entry in receipts}) > 1:
            yield f"{name} took effect in several commits"
        elif isinstance(order, _ALWAYS_LEAVE_A_MARK) and not rejected and not commits[order.id]:
            yield f"{name} was accepted and changed nothing"


def garbage_is_rejected(simulation):
    rejected = sum(entry.body.code == "unreadable" for entry in simulation.replay.of(e.CommandRejected))
    if rejected != simulation.operators.garbage:
        yield f"{simulation.operators.garbage} unreadable commands got {rejected} rejections"


def histories_are_chained(simulation):
    replay = simulation.replay
    for stream, entries in replay.streams.items():
        previous = b""
        for seq, entry in enumerate(entries, 1):
            if (entry.event.seq, entry.previous, entry.partition) != (seq, previous, entries[0].partition):
                yield f"event {seq} of {stream} has seq {entry.event.seq}, or does not follow the one before"
                break
            previous = digest(entry.data)
    yield from (f"{stream} does not fold: {why}" for stream, why in replay.unfoldable.items())
    yield from (f"a value was named before it was stored: {why}" for why in replay.missing_values)
