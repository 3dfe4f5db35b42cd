"""What a node knows of its attempt, and may ask of the engine."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import Any, Protocol, TypeVar

Resource = TypeVar("Resource")


class StoredRows(Sequence[Any]):
    """A list of any length, whose rows are read from the payload store as they are used. Reading blocks."""

    __slots__ = ()

    @property
    @abstractmethod
    def size_bytes(self) -> int: ...


class RowWriter(Protocol):
    """Streams a list of any length to the payload store. Its calls block, so they belong in a thread."""

    def add(self, row: Any) -> None: ...

    def finish(self) -> Sequence[Any]:
        """The rows as a lazy list, which goes by reference wherever it stands in an output."""


class Context(Protocol):
    """What a node knows of its attempt."""

    run_id: str
    step_id: int
    node_id: str
    attempt: int
    idempotency_key: str | None
    timeout_seconds: float
    connection_url: str | None

    @property
    def in_doubt(self) -> bool:
        """Whether an earlier attempt of this step may have taken effect."""

    @property
    def input(self) -> Any:
        """What arrived on the edge. It is read on first use, and is the node's own copy."""

    @property
    def memo(self) -> Any:
        """What the step's last `Pause` or `Bundles` asked to be reminded of; at first, None."""

    def now(self) -> datetime:
        """The engine's time, in UTC."""

    def evaluate(self, *path: str | int, **names: Any) -> Any:
        """The value of a deferred field, or a part of one, named by its keys as the author wrote them.

        It may read the payload store, so an async node calls it through `asyncio.to_thread`.
        """

    def evaluate_url(self, *path: str | int, **names: Any) -> Any:
        """Like `evaluate`, for a URL or null. The values in a text are percent-encoded."""

    def holds(self, *path: str | int, **names: Any) -> bool:
        """Like `evaluate`, for a condition."""

    def add_secret(self, secret: str) -> None:
        """Keep a credential that was obtained at run time out of everything that is recorded."""

    def rows(self) -> RowWriter: ...

    async def shared(
        self, key: Hashable, create: Callable[[], AbstractAsyncContextManager[Resource]]
    ) -> Resource:
        """A resource such as a connection pool: entered once for each key, and left when the engine stops."""

    def in_line(self, what: str) -> AbstractAsyncContextManager[None]:
        """Goes around the wait for one of a few connections, which `what` names, as in "all 10 connections".

        Before the attempt has started, the wait is free. After, it fails in good time, with no effect.
        """

    @property
    def started(self) -> bool:
        """Whether the attempt's start is in the log. It always is, unless the node `connects_first`."""

    async def sending(self) -> None:
        """Returns once the attempt's start is in the log, so that its effect may follow."""

    @property
    def overdue(self) -> bool:
        """Whether the attempt's deadline has passed, as after a freeze. Nothing more may be sent then."""
