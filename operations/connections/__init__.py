"""Connections and origins: how they stand, and an operator's hold on one."""

import asyncio
from typing import Annotated

from ...core.commands import SetHeld
from ...core.events import HoldLifted, HoldPlaced
from ...core.far_sides.state import HEARD_SECONDS
from ...core.ids import FAR_SIDES
from ...core.origins import alias_of
from ...core.spelling import did_you_mean
from ...projections.paging import every
from ...service.orders import new_id
from ...service.store import Store, exists
from ..answers.rows import view
from ..arguments.far_sides import far_side_and_seen, far_side_named, is_origin
from ..arguments.keys import Reason
from ..declaration.operation import Noun, operation
from ..declaration.parameters import Key
from ..workflows import Deployment
from .states import Connection, States

__all__ = ["Connection", "Connections", "States"]

_Name = Annotated[
    str, Key("A connection, or a URL for its origin. `NAME@SEQ` is refused if that has changed.")
]


class ConnectionDetail(Connection):
    """A connection with its deployments, newest first."""

    revisions: list[Deployment]


class HoldResult(Connection):
    """It is not `changed` if it was held already, or was not held. A `warning` is of a likely mistake."""

    changed: bool
    warning: str | None


class Connections(Noun):
    tag = "far sides"

    @operation("hold", "POST /connections/hold", "operator", request="HoldOrder")
    async def hold(self, name: _Name, *, reason: Reason = None) -> HoldResult:
        """Once this has answered, no step for it starts until it is released. Attempts in flight finish."""
        return await self._set_held(name, True, reason)

    @operation("release", "POST /connections/release", "operator", request="HoldOrder")
    async def release(self, name: _Name, *, reason: Reason = None) -> HoldResult:
        """Lift an operator's hold. The steps that an outage holds there go on too, without a probe."""
        return await self._set_held(name, False, reason)

    async def _set_held(self, given: str, held: bool, reason: str | None) -> HoldResult:
        store, (name, seen) = await self._store(), far_side_and_seen(given)
        seq = await store.projections.events.last_seq(FAR_SIDES)
        name, changed = await far_side_named(store, name), False
        warning = await _never_called(store, name)
        if held or exists(self._session.settings):
            store = await self._session.open(create=True)
            seen = seq if seen is None else min(seen, seq)
            order = SetHeld(id=new_id(), name=name, held=held, seen=seen, actor=self._actor, reason=reason)
            await self._session.orders.give(order)
            changed = await _has_changed(store, order, seq)
            await asyncio.sleep(HEARD_SECONDS)
        states = await States.read(store.projections)
        if not held:
            warning = _still_held(states, name) or (None if changed else warning)
        return {**states.of(name), "changed": changed, "warning": warning}

    @operation("show_connection", "GET /connections/{connection}", "viewer")
    async def show(self, connection: str) -> ConnectionDetail:
        store = await self._store()
        name = await far_side_named(store, connection)
        revisions = [view(Deployment, each) for each in await store.projections.connections.revisions(name)]
        return {**(await States.read(store.projections)).of(name), "revisions": revisions}

    @operation("list_connections", "GET /connections", "viewer")
    async def list(self) -> list[Connection]:
        """By name, and then the origins that an operator holds or that are slowed."""
        return (await States.read((await self._store()).projections)).listed()


async def _has_changed(store: Store, order: SetHeld, after: int) -> bool:
    """An order that changes nothing is accepted too, and leaves no event."""
    body = (HoldPlaced if order.held else HoldLifted)(order.name, order.actor, order.reason)
    events = every(store.projections.events.page, FAR_SIDES, after=after, types=[type(body).__name__])
    return body in [event.body async for event in events]


def _still_held(states: States, origin: str) -> str | None:
    names = [
        name for name, each in states.deployed.items() if each.far_side == origin and name in states.holds
    ]
    return f"Still on hold there, and released by name: {', '.join(names)}." if names else None


async def _never_called(store: Store, name: str) -> str | None:
    """A hold on a mistyped origin would stop nothing."""
    connections = store.projections.connections
    if not is_origin(name) or await connections.origins(name) or await connections.origins(alias_of(name)):
        return None
    meant = did_you_mean(name, await connections.origins())
    return f"No step has been answered by {name} so far{f'; {meant}' if meant else '.'}"
