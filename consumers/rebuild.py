"""Makes all projections again from the log alone, while the old ones stay in use."""

from collections.abc import Callable
from contextlib import suppress

from ..core.errors import RefusedError
from ..log.interface import Log
from ..projections.store import Projections
from .projector import Projector

_CLOSE_ENOUGH_OFFSETS = 1000
_ROUNDS = 5


async def rebuild(
    log: Log, projections: Projections, progress: Callable[[int, int], None] | None = None
) -> int:
    """Return the number of events. `progress` hears the offsets done so far, and those in all."""
    alerted: dict[int, int] = {}
    with suppress(RefusedError):  # tables that cannot be trusted say nothing about the alerts already raised
        checkpoints = await Projector(log, projections).checkpoints(range(log.partitions))
        alerted = {partition: checkpoint.next_offset for partition, checkpoint in checkpoints.items()}
    ends = await log.ends()
    events = 0

    def advanced(count: int) -> None:
        nonlocal events
        events += count
        if progress:
            progress(sum(projector.positions.values()), sum(ends.values()))

    async with projections.database.replacement() as beside:
        projector = Projector(log, Projections(beside), alerted=alerted, on_progress=advanced)
        # The log grows meanwhile. Projectors that are running take up what is left after the swap.
        for _ in range(_ROUNDS):
            before = sum(projector.positions.values())
            await projector.catch_up(ends)
            if sum(ends.values()) - before <= _CLOSE_ENOUGH_OFFSETS:
                break
            ends = await log.ends()
    await Projector(log, projections).catch_up()
    return events
