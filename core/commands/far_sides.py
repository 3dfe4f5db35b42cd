"""Commands about far sides."""

from dataclasses import dataclass

from ..connection import Connection
from ..events import (
    Pace,
    Standing,
)
from ..ids import (
    FAR_SIDES,
    NO_WORKFLOW,
)
from .kinds import Command, Order


@dataclass(frozen=True, slots=True, kw_only=True)
class FarSideCommand(Command):
    """A command for the stream that all workflows share."""

    workflow: str = NO_WORKFLOW

    @property
    def stream(self) -> str:
        return FAR_SIDES


@dataclass(frozen=True, slots=True, kw_only=True)
class FarSideOrder(Order):
    """An order for that stream."""

    workflow: str = NO_WORKFLOW

    @property
    def stream(self) -> str:
        return FAR_SIDES


@dataclass(frozen=True, slots=True, kw_only=True)
class DeployConnections(FarSideOrder):
    """Make these the current revisions, all at once. Other connections stay as they are."""

    connections: tuple[Connection, ...]
    """The connections."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SetHeld(FarSideOrder):
    """Place or lift an operator's hold. Lifting also releases the nodes that an outage holds there."""

    name: str
    held: bool
    """Whether its steps are to be held."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportNode(FarSideCommand):
    """An engine has held or released a node, and says so until it sees that recorded."""

    standing: Standing
    """How the node stands."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportPace(FarSideCommand):
    """An engine has slowed down."""

    pace: Pace
    """Its new pace."""
