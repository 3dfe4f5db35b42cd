"""How far each partition has been projected. Rows and checkpoints only ever move together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..log.interface import Batch
from ..schemas.codec import digest
from .changes import Changes
from .database import Database
from .statements import Statement, statement


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """`last_offset` and `last_digest` are those of the last event before `next_offset`."""

    next_offset: int = 0
    commands_position: int = 0
    last_offset: int | None = None
    last_digest: bytes | None = None


class Checkpoints(dict[int, Checkpoint]):
    def __missing__(self, partition: int) -> Checkpoint:
        return Checkpoint()

    def offsets(self, partitions: Iterable[int]) -> dict[int, int]:
        """Where to read on in each."""
        return {partition: self[partition].next_offset for partition in partitions}


async def read_checkpoints(database: Database) -> Checkpoints:
    rows = await database.fetch(statement("checkpoints"))
    return Checkpoints({partition: Checkpoint(*columns) for partition, *columns in rows})


async def advance(
    database: Database, starts: Mapping[int, int], batches: Sequence[Batch], changes: Changes
) -> None:
    """Write what the batches changed, if the checkpoints are still at `starts`; else `OvertakenError`."""
    guards: list[Statement] = []
    for partition in sorted({batch.partition for batch in batches}):  # one order of locking for all writers
        own = [batch for batch in reversed(batches) if batch.partition == partition]
        last = next((batch for batch in own if batch.records), None)
        positions = (batch.commands_position for batch in own if batch.commands_position is not None)
        if starts[partition] == 0:
            guards.append(statement("begin_checkpoint", partition=partition))
        guards.append(
            statement(
                "move_checkpoint",
                partition=partition,
                expected=starts[partition],
                next_offset=own[0].next_offset,
                commands_position=next(positions, None),
                last_offset=last and last.offsets[-1],
                last_digest=last and digest(last.records[-1].data),
            )
        )
    await database.write(guards, changes.work())
