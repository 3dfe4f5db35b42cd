"""The events of a step that waits for its far side."""

from typing import Literal

from .envelope import immutable
from .steps import StepEvent

HeldFor = Literal["outage", "maintenance"]


@immutable
class StepHeld(StepEvent):
    """The step starts no attempt but a probe, and its loops start no bundle. A later one changes `why`."""

    far_side: str
    connection: str | None
    why: HeldFor


@immutable
class StepReleased(StepEvent):
    """The step is held no more. After a probe that is not excused, this comes just before that ending."""

    far_side: str
    held_seconds: float
    """How long it was held."""
    why: Literal["goes-on", "gave-up", "dropped"]
    """It goes on, has waited as long as it may, or is cut off."""
