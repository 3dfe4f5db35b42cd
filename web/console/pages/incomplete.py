"""The queue of incomplete executions, by cause."""

from dataclasses import replace
from typing import get_args

from starlette.responses import Response

from ....client.filters import IncompleteFilter, check_cause, check_words
from ....projections.incomplete import OPEN, RecordStatus
from ..visit import Visit

FILTERS = ("workflow", "run", "node", "kind", "code", "cause", "q")


def filter_of(visit: Visit) -> IncompleteFilter:
    workflow, run, node, kind, code, cause, search = map(visit.text, FILTERS)
    check_cause(cause)
    return IncompleteFilter(
        workflow=workflow, run=run, node=node, kind=kind, code=code, cause=cause, search=search
    )


def query_of(visit: Visit) -> dict[str, str]:
    return {name: text for name in FILTERS if (text := visit.text(name))}


async def show(visit: Visit) -> Response:
    status, queue = visit.text("status"), visit.projections.incomplete
    check_words("status of an incomplete execution", [status], get_args(RecordStatus))
    only = replace(filter_of(visit), statuses=(status,) if status else OPEN)
    closed = status is not None and status not in OPEN
    return await visit.page(
        "incomplete.html",
        query=query_of(visit),
        closed=closed,
        causes=[] if closed else await queue.groups(only),
        page=await queue.page(only, newest_first=closed, cursor=visit.text("cursor")),
        names=await visit.projections.workflows.names(),
    )
