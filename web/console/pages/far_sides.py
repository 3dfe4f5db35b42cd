"""Connections, outages and operators' holds, and the forms that hold and release."""

from functools import partial

from starlette.responses import Response

from ....client.filters import OutageFilter
from ....core.errors import RefusedError
from ....operations.connections import Connections
from ..holding import has_own_hold, holding_now
from ..requests import PageRequest, action, go, page

_PAST_OUTAGES = 20


@page("/far-sides")
async def show(request: PageRequest) -> Response:
    client, ended = request.client, OutageFilter(statuses=("ended",))
    connections = await client.connections.list()
    return await request.page(
        "far_sides.html",
        connections=connections,
        holding=await holding_now(client, connections),
        past=await client.outages.list(ended, limit=_PAST_OUTAGES, cursor=request.text("cursor")),
    )


async def _ask(verb: str, request: PageRequest) -> Response:
    """With no `name`, the form has a field for it. What is typed may hold a password, so it is posted."""
    name = request.text("name")
    far_side = await request.client.connections.show(name) if name else None
    return await request.page(
        "far_side_order.html", verb=verb, far_side=far_side, own_hold=far_side and has_own_hold(far_side)
    )


@action("/far-sides/hold", Connections.hold, form=partial(_ask, "Hold"))
async def hold(request: PageRequest) -> Response:
    held = await request.client.connections.hold(_named(request), reason=request.text("reason"))
    if not held["changed"]:
        when = "has been held in the meantime" if request.text("name") else "is held already"
        raise RefusedError(f"The far side {held['name']} {when}.", "stale")
    return go("/far-sides", did="held", unknown=held["name"] if held["warning"] else None)


@action("/far-sides/release", Connections.release, form=partial(_ask, "Release"))
async def release(request: PageRequest) -> Response:
    released = await request.client.connections.release(_named(request), reason=request.text("reason"))
    if not released["changed"]:
        when = "has been released in the meantime" if request.text("name") else "is not held"
        raise RefusedError(f"The far side {released['name']} {when}.", "stale")
    return go("/far-sides", did="released")


def _named(request: PageRequest) -> str:
    if name := request.text("name"):
        return request.as_seen(name)
    if typed := request.text("typed"):
        return typed
    raise RefusedError("Name a connection, or an origin such as https://shop.example.", "bad-input")
