"""The queue of incomplete executions, by cause."""

from dataclasses import replace

from starlette.responses import Response

from ....client.filters import IncompleteFilter
from ..fixes import fixes_of_causes
from ..requests import PageRequest, page

FILTERS = ("workflow", "run", "node", "kind", "code", "cause", "q")
_CAUSES = 20


def filter_of(request: PageRequest) -> IncompleteFilter:
    workflow, run, node, kind, code, cause, search = map(request.text, FILTERS)
    return IncompleteFilter(
        workflow=workflow, run=run, node=node, kind=kind, code=code, cause=cause, search=search
    )


@page("/incomplete")
async def show(request: PageRequest) -> Response:
    status, queue = request.text("status"), request.client.incomplete
    only = replace(filter_of(request), statuses=(status,)) if status else filter_of(request)
    closed = status in ("resolved", "discarded")
    causes = [] if closed else await queue.groups(only)
    return await request.page(
        "incomplete.html",
        query={name: text for name in FILTERS if (text := request.text(name))},
        closed=closed,
        causes=causes,
        shown_causes=_CAUSES,
        fixes=await fixes_of_causes(request.client, causes[:_CAUSES], only.run),
        page=await queue.list(only, brief=True, newest_first=closed, cursor=request.text("cursor")),
        names=list(await request.client.workflows.states()),
    )
