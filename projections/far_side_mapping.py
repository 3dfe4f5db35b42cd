"""What the events of the far sides' stream do to the tables. A summary has nothing new for them."""

from ..core import events as e
from .changes import Changes
from .text import optional, storable


def project_far_sides(changes: Changes, event: e.Event) -> None:
    match event.body:
        case e.ConnectionDeployed(definition=connection) as body:
            name, revision = storable(connection.name), storable(connection.revision)
            changes.row("connections", name).update(
                revision=revision, far_side=storable(connection.far_side), deployed_seq=event.seq
            )
            changes.row("connection_revisions", name, event.seq).update(
                revision=revision, at=event.at, actor=optional(body.actor), reason=optional(body.reason)
            )
        case e.OutageBegan() as body:
            changes.row("outages", storable(body.outage)).update(
                far_side=storable(body.far_side), began_at=body.began_at, ends_at=body.began_at
            )
        case e.NodeJudged(standing=standing) as body:
            outage, caller = storable(body.outage), standing.caller
            changes.row("outages", outage)["ends_at"] = body.ends_at
            names = map(storable, (caller.workflow, caller.node, caller.phase, caller.connection or ""))
            changes.row("outage_nodes", outage, *names, caller.asks).update(
                held=standing.held, since=standing.since
            )
        case e.OutageEnded() as body:
            changes.row("outages", storable(body.outage)).update(ends_at=body.ended_at, ended=True)
        case e.PaceSlowed(pace=pace):
            changes.row("paces", storable(pace.name)).update(
                per_second=pace.per_second, slowed_at=pace.slowed_at, paused_until=pace.paused_until
            )
        case e.HoldPlaced() as body:
            changes.row("operator_holds", storable(body.name))["placed_seq"] = event.seq
        case e.HoldLifted() as body:
            changes.row("operator_holds", storable(body.name))["placed_seq"] = None
