"""Deploying connections."""

import asyncio
from collections.abc import Collection

from ...core.commands import DeployConnections
from ...core.connection import Connection
from ...core.far_sides.state import HEARD_SECONDS
from ...service.orders import new_id
from ...service.session import Session
from ..definitions import current_far_sides


async def deploy_connections(
    session: Session, connections: Collection[Connection], actor: str, reason: str | None
) -> None:
    """Returns once no engine starts an attempt on an earlier revision."""
    if not connections:
        return
    state = await current_far_sides(await session.store(create=True))
    order = DeployConnections(
        id=new_id(), connections=tuple(connections), seen=state.seq, actor=actor, reason=reason
    )
    await session.orders.give(order)
    if any(state.connections.get(each.name) != each for each in connections):
        await asyncio.sleep(HEARD_SECONDS)
