"""The event by which a run answers its caller before it ends."""

from ..values import Value
from .envelope import immutable
from .steps import StepEvent


@immutable
class Responded(StepEvent):
    """Whoever waits for the run gets this in place of its end. A run has one at most, in all its passes."""

    response: Value
    """What the caller gets: `{status, headers, body}`."""
