"""Decides for the stream of the far sides: what operators order, and what engines report."""

from dataclasses import dataclass, replace

from .. import commands as c
from .. import events as e
from ..clock import after
from ..decision import Decision, Moment, Notice, Timer, Wake
from ..errors import RefusedError
from ..ids import FAR_SIDES, NO_WORKFLOW, derived_id
from ..seen import require_unchanged
from .pace import newer, per_second_at
from .state import CALM_SECONDS, SILENCE_SECONDS, FarSides, apply, ends_at

MAX_CONNECTIONS = 1000

_EVENTS_PER_SUMMARY = 500
_ENDINGS_PER_DECISION = 200


def decide_far_sides(
    state: FarSides, request: c.Command | Notice, moment: Moment, decision: Decision
) -> FarSides:
    decider = _Decider(state, moment, decision)
    match request:
        case c.DeployConnections():
            decider.deploy(request)
        case c.SetHeld():
            decider.set_held(request)
        case c.ReportNode():
            decider.hear_of_node(request)
        case c.ReportPace():
            decider.hear_of_pace(request.pace)
    decider.end_outages()
    decider.summarize()
    return state


@dataclass(slots=True)
class _Decider:
    state: FarSides
    moment: Moment
    decision: Decision

    def record(self, body: e.Body) -> None:
        event = e.Event(FAR_SIDES, self.state.seq + 1, self.moment.now, NO_WORKFLOW, None, 0, body)
        apply(self.state, event)
        self.decision.events.append(event)

    # Orders

    def deploy(self, order: c.DeployConnections) -> None:
        known = self.state.connections
        new = [each for each in order.connections if known.get(each.name) != each]
        if len(known.keys() | {each.name for each in new}) > MAX_CONNECTIONS:
            raise RefusedError(f"there can be at most {MAX_CONNECTIONS:,} connections", "limit")
        for connection in new:
            self._require_as_seen(order, connection.name)
        for connection in new:
            self.record(e.ConnectionDeployed(connection, order.actor, order.reason))

    def set_held(self, order: c.SetHeld) -> None:
        state, name = self.state, order.name
        if "://" not in name and name not in state.connections:
            raise RefusedError(f"no connection '{name}' is deployed", "not-found")
        if order.held:
            if name not in state.maintenance:
                self._require_as_seen(order, name)
                self.record(e.HoldPlaced(name, order.actor, order.reason))
            return
        # Otherwise the time of the maintenance would count towards theirs.
        held = [each for each in state.standings_at(name) if each.held]
        if held or name in state.maintenance:
            self._require_as_seen(order, name)
            self.record(e.HoldLifted(name, order.actor, order.reason))
        for standing in held:
            self._judge(
                replace(standing, held=False, changed_at=max(self.moment.now, standing.changed_at + 1))
            )

    def _require_as_seen(self, order: c.Order, name: str) -> None:
        subject = f"the far side {name}" if "://" in name else f"connection '{name}'"
        require_unchanged(
            order, self.state.changed.get(name, 0), f"{subject} has been deployed, held or released"
        )

    # Reports

    def hear_of_node(self, report: c.ReportNode) -> None:
        standing, now = report.standing, self.moment.now
        caller = standing.caller
        # An old one could begin an outage that is over. A node that stays down gets a new standing.
        if now >= after(standing.changed_at, CALM_SECONDS):
            return
        self._end_if_due(caller.far_side)
        known = self.state.standing(caller)
        if known is not None and known.changed_at >= standing.changed_at:
            return
        if caller.far_side not in self.state.outages:
            began_at = max(standing.since, standing.opened_at)  # a holding may go on after its outage
            if now >= after(began_at, SILENCE_SECONDS):  # that has ended for want of traffic
                if not standing.held:
                    return
                began_at = standing.changed_at
            outage = derived_id("outage", caller.far_side, self.state.seq)
            self.record(e.OutageBegan(outage, caller.far_side, began_at, caller))
        self._judge(standing)

    def _judge(self, standing: e.Standing) -> None:
        outage = self.state.outages[standing.caller.far_side]
        standings = {**outage.standings, standing.caller: standing}
        self.record(e.NodeJudged(outage.id, standing, max(map(ends_at, standings.values()))))

    def hear_of_pace(self, pace: e.Pace) -> None:
        known = self.state.paces.get(pace.name)
        if (pace := newer(known, pace)) != known and per_second_at(pace, self.moment.now):
            self.record(e.PaceSlowed(pace))

    # With time

    def end_outages(self) -> None:
        now = self.moment.now
        due = [far_side for far_side, outage in self.state.outages.items() if outage.ends_at <= now]
        for far_side in due[:_ENDINGS_PER_DECISION]:
            self._end_if_due(far_side)
        if self.state.outages:
            due_at = min(outage.ends_at for outage in self.state.outages.values())
            self.decision.effects.append(Timer(due_at, Wake()))

    def _end_if_due(self, far_side: str) -> None:
        outage = self.state.outages.get(far_side)
        if outage is not None and outage.ends_at <= self.moment.now:
            ending = outage.id, far_side, outage.began_at, outage.ends_at
            silent = any(each.held for each in outage.standings.values())
            self.record(e.OutageEnded(*ending, "no-traffic" if silent else "recovered"))

    def summarize(self) -> None:
        state, since = self.state, self.state.seq - self.state.summarized_seq
        if not self.decision.events or since < max(_EVENTS_PER_SUMMARY, len(state.outages)):
            return
        outages = tuple(
            e.Outage(each.id, far_side, each.began_at, tuple(each.standings.values()))
            for far_side, each in state.outages.items()
        )
        paces = tuple(each for each in state.paces.values() if per_second_at(each, self.moment.now))
        connections, maintenance = tuple(state.connections.values()), tuple(state.maintenance.values())
        self.record(e.FarSidesSummarized(connections, outages, paces, maintenance, dict(state.changed)))
