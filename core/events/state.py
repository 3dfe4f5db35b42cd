"""The events of the values that a workflow keeps between its runs."""

from ..values import Value
from .envelope import Body, immutable
from .steps import StepEvent


@immutable
class StateStaged(StepEvent):
    """The step has set values, which the workflow takes if the run succeeds."""

    values: dict[str, Value]


@immutable
class StateEntry:
    """One name of a workflow's state."""

    value: Value | None
    """Null once it has been unset."""
    as_of: int
    written_seq: int
    """The `seq` of the event that wrote it."""


@immutable
class StateWritten(Body):
    """A run that has succeeded, or an operator, changes the workflow's state."""

    values: dict[str, Value]
    unset: tuple[str, ...]
    dropped: dict[str, Value]
    """The values that were not taken, because a later run or an operator had written their names."""
    as_of: int
    by_run: str | None
    """The run that set them."""
    actor: str | None
    reason: str | None
