"""Deploying connections."""

import asyncio
from collections.abc import Collection

from ...core.commands import DeployConnections
from ...core.connection import Connection
from ...core.far_sides.state import HEARD_SECONDS
from ...core.ids import FAR_SIDES
from ...service.orders import new_id
from ...service.session import Session


async def deploy_connections(
    session: Session, connections: Collection[Connection], actor: str, reason: str | None
) -> None:
    """Returns once no engine starts an attempt on an earlier revision."""
    if not connections:
        return
    projections = (await session.store(create=True)).projections
    seen, before = await projections.events.last_seq(FAR_SIDES), await projections.connections.deployed()
    order = DeployConnections(
        id=new_id(), connections=tuple(connections), seen=seen, actor=actor, reason=reason
    )
    await session.orders.give(order)
    if any(before.get(each.name) != each for each in connections):
        await asyncio.sleep(HEARD_SECONDS)
