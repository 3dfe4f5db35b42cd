"""A group of a user's own: a position in a file, and a lock that lets one member read at a time."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from ...core.errors import RefusedError
from ..disk import lock
from ..interface import Batch


class EmbeddedSubscription:
    def __init__(self, batches: AsyncGenerator[Batch, None], position: Path) -> None:
        self._batches, self._position = batches, position

    async def receive(self) -> Batch:
        return await anext(self._batches)

    async def acknowledge(self, partition: int, next_offset: int) -> None:
        # Not synced: a position that a power cut takes back or empties only repeats events.
        partial = self._position.with_suffix(".partial")
        partial.write_text(str(next_offset))
        partial.replace(self._position)


@asynccontextmanager
async def subscription(
    folder: Path, group: str, read: Callable[[Mapping[int, int]], AsyncGenerator[Batch, None]]
) -> AsyncIterator[EmbeddedSubscription]:
    folder.mkdir(exist_ok=True)
    position = folder / f"{group}.position"
    with position.with_suffix(".lock").open("a") as file:
        await lock(file.fileno())
        try:
            start = int(position.read_text() or 0) if position.exists() else 0
        except ValueError:
            raise RefusedError(f"{position} holds no offset. Delete it to read from the start.") from None
        async with aclosing(read({0: start})) as batches:
            yield EmbeddedSubscription(batches, position)
