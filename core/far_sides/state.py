"""The stream of the far sides: the connections, the open outages, the slowed paces and operators' holds."""

from dataclasses import dataclass, field

from .. import events as e
from ..clock import Instant, after
from ..connection import MAX_HOLD_SECONDS, Connection
from ..origins import covers, is_alias

HEARD_SECONDS = 0.25
"""No engine starts a step on older knowledge of this stream, while its database answers."""
CALM_SECONDS = 60.0
"""An outage ends when no node has been held for so long."""
SILENCE_SECONDS = 3600.0
"""A node that has had no traffic for so long is held no more."""


def is_held(standing: e.Standing, now: Instant) -> bool:
    return standing.held and now < after(standing.changed_at, SILENCE_SECONDS)


def ends_at(standing: e.Standing) -> Instant:
    """When the outage ends, as far as this node goes."""
    return after(standing.changed_at, SILENCE_SECONDS if standing.held else CALM_SECONDS)


@dataclass(slots=True)
class OpenOutage:
    id: str
    began_at: Instant
    ends_at: Instant
    standings: dict[e.Caller, e.Standing] = field(default_factory=dict)

    def add(self, standing: e.Standing) -> None:
        self.standings[standing.caller] = standing
        self.ends_at = max(map(ends_at, self.standings.values()))


@dataclass(slots=True)
class FarSides:
    seq: int = 0
    summarized_seq: int = 0
    connections: dict[str, Connection] = field(default_factory=dict)
    outages: dict[str, OpenOutage] = field(default_factory=dict)  # by far side
    # These three by the name of a connection, or by far side:
    paces: dict[str, e.Pace] = field(default_factory=dict)
    maintenance: dict[str, e.Maintenance] = field(default_factory=dict)
    changed: dict[str, int] = field(default_factory=dict)

    @property
    def owing(self) -> bool:
        return bool(self.outages)

    def connection_of(self, caller: e.Caller) -> Connection | None:
        return self.connections.get(caller.connection) if caller.connection else None

    def max_hold_seconds(self, caller: e.Caller) -> float:
        connection = self.connection_of(caller)
        return connection.max_hold_seconds if connection else MAX_HOLD_SECONDS

    def is_in_maintenance(self, caller: e.Caller) -> bool:
        if is_alias(caller.far_side):
            return any(covers(name, caller.far_side) for name in self.maintenance)
        return caller.far_side in self.maintenance or caller.connection in self.maintenance

    def standing(self, caller: e.Caller) -> e.Standing | None:
        outage = self.outages.get(caller.far_side)
        return outage.standings.get(caller) if outage else None

    def standings_at(self, name: str) -> list[e.Standing]:
        """Those at a far side, or on a connection."""
        standings = (each for outage in self.outages.values() for each in outage.standings.values())
        return [each for each in standings if covers(name, each.caller.far_side, each.caller.connection)]


def apply(state: FarSides, event: e.Event) -> FarSides:
    state.seq = event.seq
    match body := event.body:
        case e.ConnectionDeployed():
            state.connections[body.definition.name] = body.definition
            state.changed[body.definition.name] = event.seq
        case e.OutageBegan():
            state.outages[body.far_side] = OpenOutage(body.outage, body.began_at, body.began_at)
        case e.NodeJudged():
            state.outages[body.standing.caller.far_side].add(body.standing)
        case e.OutageEnded():
            del state.outages[body.far_side]
        case e.PaceSlowed():
            state.paces[body.pace.name] = body.pace
        case e.HoldPlaced():
            state.maintenance[body.name] = e.Maintenance(body.name, event.at, body.actor, body.reason)
            state.changed[body.name] = event.seq
        case e.HoldLifted():
            state.maintenance.pop(body.name, None)
            state.changed[body.name] = event.seq
        case e.FarSidesSummarized():
            state.summarized_seq, state.changed = event.seq, dict(body.changed)
            state.connections = {each.name: each for each in body.connections}
            state.paces = {each.name: each for each in body.paces}
            state.maintenance = {each.name: each for each in body.maintenance}
            state.outages = {each.far_side: _restored(each) for each in body.outages}
    return state


def _restored(summarized: e.Outage) -> OpenOutage:
    outage = OpenOutage(summarized.id, summarized.began_at, summarized.began_at)
    for standing in summarized.standings:
        outage.add(standing)
    return outage
