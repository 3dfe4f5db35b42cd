"""The events by which a step is taken up again, corrected or given up."""

from typing import Literal

from ..values import Value
from .envelope import immutable
from .steps import StepEvent


@immutable
class StepReopened(StepEvent):
    """The step gets a fresh set of attempts, with `input` or `item` replaced if given; its `record` runs.

    What it caused is dropped, unless it was parked. `restart` means that it had ended well, or was undone.
    """

    restart: bool
    """Whether the step had ended well, or had been undone."""
    automatic: bool
    """Whether a timer reopened it."""
    input: Value | None
    """The input that replaces the step's."""
    item: Value | None
    """The item that replaces the bundle's."""
    keeps_key: bool
    """Whether the idempotency key stays the same."""
    record: str | None
    handled: int
    dropped_steps: tuple[int, ...] | None = None
    """The steps that are dropped and had not simply succeeded; null if not all of them can be named."""


@immutable
class EditDeferred(StepEvent):
    """Steps before this one run again, so an operator's edit waits for the step that takes its place."""

    input: Value | None
    """The input that is to replace the step's."""
    output: Value | None
    """The output with which the step is to be skipped."""
    actor: str | None
    reason: str | None


@immutable
class OutputSupplied(StepEvent):
    """An operator gave the step's output, so it is skipped."""

    port: str
    output: Value
    actor: str | None
    reason: str | None


@immutable
class OutputRecomputed(StepEvent):
    """A finished step that has no side effect was done over with its bundle's corrected item."""

    input: Value
    output: Value
    feeds: tuple[int, ...] = ()
    """The steps with an open record whose input this output now is."""


@immutable
class IncompleteResolved(StepEvent):
    """The parked step has ended in another way, and its record is closed."""

    record: str


@immutable
class IncompleteDiscarded(StepEvent):
    """The record is closed without running its step: by choice, or as the steps before it run again."""

    record: str
    choice: Literal["commit", "rollback", "superseded"] | None
    handled: int
    actor: str | None
    reason: str | None
    lasting: bool = True
    """Whether a rollback still counts in later passes, for its loop's results and for work that waited."""
