"""The steps that wait for a signal, and the form that answers one."""

from typing import Any

from starlette.responses import Response

from ....client.filters import WaitFilter
from ....core.errors import RefusedError
from ....operations.signals import Signals
from ..payloads import parsed
from ..requests import PageRequest, action, go, page


@page("/signals")
async def show(request: PageRequest) -> Response:
    only = WaitFilter(workflow=request.text("workflow"), run=request.text("run"))
    return await request.page(
        "signals.html",
        page=await request.client.signals.list(only, cursor=request.text("cursor")),
        names=list(await request.client.workflows.states()),
        filtered=only != WaitFilter(),
    )


async def _ask(request: PageRequest) -> Response:
    """The form is for one step, so that a stale list leads to no other question than it showed."""
    client, step = request.client, request.number("step")
    if step is None:
        raise RefusedError("The address does not say which step is to be answered.", "bad-input")
    run = await client.runs.show(request.subject, whole=False)
    waits = (await client.signals.list(WaitFilter(run=run["id"], step=step)))["items"]
    ending: Any = None if waits else await client.runs.step(run["id"], step, values=["output"])
    return await request.page("signal.html", run=run, wait=next(iter(waits), None), ending=ending)


@action("/runs/{subject}/signal", Signals.send, form=_ask)
async def send(request: PageRequest) -> Response:
    data = parsed(text, "data") if (text := request.text("data")) else None
    run = await request.client.signals.send(
        request.subject_as_seen,
        request.text("name") or "",
        data,
        choice=request.fields.get("answer"),
        bundle=request.fields.get("bundle"),
        reason=request.text("reason"),
    )
    return go("/signals" if request.text("back") else f"/runs/{run['id']}", did="signalled")
