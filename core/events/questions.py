"""The events by which a step asks its far side whether a write in doubt has happened."""

from ..clock import Instant
from ..failure import Failure
from ..values import Value
from .envelope import immutable
from .steps import Excuse, StepEvent


@immutable
class QuestionScheduled(StepEvent):
    """The effect of attempt `attempt` is unknown, so the step's `reconcile` is to ask: first, or again."""

    attempt: int
    due_at: Instant
    excuse: Excuse | None = None


@immutable
class QuestionAsked(StepEvent):
    """The question about attempt `attempt` may now reach the far side."""

    attempt: int
    config: Value | None
    timeout_seconds: float
    far_side: str | None
    probe: bool
    writer: int


@immutable
class QuestionAnswered(StepEvent):
    """If `found`, the step succeeds, with no `AttemptSucceeded`. If not, no attempt has had an effect."""

    attempt: int
    duration_seconds: float
    result: Value
    """What the far side answered."""
    found: bool
    """Whether the far side has the write."""
    port: str | None
    output: Value | None
    far_side: str | None


@immutable
class QuestionFailed(StepEvent):
    """The question got no answer, or one that says neither yes nor no. The doubt stays."""

    attempt: int
    duration_seconds: float
    error: Failure
