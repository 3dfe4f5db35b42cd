"""The events of the one stream that all workflows share: connections, outages, holds and paces."""

from typing import Literal

from ..clock import Instant
from ..connection import Connection
from .envelope import Body, immutable
from .runs import Phase


@immutable
class Caller:
    """A node as one far side meets it. Each is judged by itself."""

    far_side: str
    connection: str | None
    workflow: str
    node: str
    phase: Phase
    asks: bool
    """Whether it is the node's `reconcile`."""


@immutable
class Standing:
    """Whether a node is held. Of two standings of one node, that which changed last counts."""

    caller: Caller
    """The node and its far side."""
    held: bool
    """Whether its steps are held."""
    changed_at: Instant
    """When that was last found."""
    since: Instant
    """When the holding began."""
    opened_at: Instant
    """When the first of the attempts failed that led to it."""


@immutable
class Outage:
    """A time in which nodes are held at one far side."""

    id: str
    far_side: str
    began_at: Instant
    standings: tuple[Standing, ...]
    """Those of the nodes that have been held."""


@immutable
class Pace:
    """How far a far side or a connection has been slowed. From `paused_until` on it recovers by itself."""

    name: str
    per_second: float
    """The pace at which steps go on."""
    slowed_at: Instant
    """When it was slowed."""
    paused_until: Instant
    """Until when no step starts."""


@immutable
class Maintenance:
    """An operator's hold."""

    name: str
    since: Instant
    """When it was placed."""
    actor: str | None
    reason: str | None


@immutable
class ConnectionDeployed(Body):
    """Every further attempt on the connection uses this revision."""

    definition: Connection
    """The connection."""
    actor: str | None
    reason: str | None


@immutable
class OutageBegan(Body):
    """The first node is held at a far side."""

    outage: str
    far_side: str
    began_at: Instant
    caller: Caller
    """That node."""


@immutable
class NodeJudged(Body):
    """A node is held, is still unavailable after a minute, or is released."""

    outage: str
    standing: Standing
    """How it stands."""
    ends_at: Instant
    """When the outage ends, unless a further event says otherwise."""


@immutable
class OutageEnded(Body):
    """No node has been held for a minute, or those that are have had no traffic for an hour."""

    outage: str
    far_side: str
    began_at: Instant
    ended_at: Instant
    """When it ended."""
    why: Literal["recovered", "no-traffic"]


@immutable
class PaceSlowed(Body):
    """A far side has said that it is called too often."""

    pace: Pace
    """The new pace."""


@immutable
class HoldPlaced(Body):
    """Every step for a connection or a far side is held until an operator lifts that."""

    name: str
    actor: str | None
    reason: str | None


@immutable
class HoldLifted(Body):
    """The steps for a connection or a far side go on."""

    name: str
    actor: str | None
    reason: str | None


@immutable
class FarSidesSummarized(Body):
    """The stream's whole state, so that an engine need not read its earlier events."""

    connections: tuple[Connection, ...]
    """The current revision of each connection."""
    outages: tuple[Outage, ...]
    """The open outages."""
    paces: tuple[Pace, ...]
    """The paces that have yet to recover."""
    maintenance: tuple[Maintenance, ...]
    """The operators' holds."""
    changed: dict[str, int]
    """By name, the `seq` of the last deployment, hold or release."""
