"""The events that say what became of a step that failed or was stopped, and of its work."""

from ..clock import Instant
from ..failure import Failure
from ..values import Value
from .envelope import immutable
from .steps import StepEvent


@immutable
class ErrorSettled(StepEvent):
    """The fields of the events that say what became of a failed step."""

    error: Failure
    handled: int


@immutable
class StepFailed(ErrorSettled):
    """The step's failure fails the run."""


@immutable
class ErrorRouted(ErrorSettled):
    """The failure leaves by the `error` port."""


@immutable
class ErrorIgnored(ErrorSettled):
    """The step emits nothing, and the rest of the run goes on."""


@immutable
class ErrorCommitted(ErrorSettled):
    """The run stops at this failure, keeps what it has done and drops the rest."""


@immutable
class OutputSubstituted(ErrorSettled):
    """The failed step emits a substitute."""

    port: str
    output: Value


@immutable
class StepParked(ErrorSettled):
    """The step is an incomplete execution: `scheduled` if it has `next_attempt_at`, else `unresolved`."""

    record: str
    input: Value
    item: Value | None
    """The item of the step's bundle."""
    config: Value | None
    labels: tuple[str, ...]
    """The labels of the run and the enclosing bundles, outermost first."""
    needs_force: bool
    next_attempt_at: Instant | None
    """When the step is resumed on a timer."""
    waits_for: str | None = None
    """The far side that was unavailable, if the step is safe to resume once that is back."""


@immutable
class StepCancelled(StepEvent):
    """The run stopped before the step ended. If it has a `record`, it is parked and `unresolved` again."""

    record: str | None


@immutable
class UndoRequested(StepEvent):
    """A new step undoes the step `target`."""

    target: int


@immutable
class ConfirmRequested(StepEvent):
    """A new step confirms the step `target`."""

    target: int
