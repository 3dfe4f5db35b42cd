"""Resuming or discarding many incomplete executions: a preview, the order, and its progress."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

from starlette.responses import Response

from ....client.filters import IncompleteFilter
from ....operations.incomplete import IncompleteExecutions
from ....operations.incomplete.outcomes import RecordsReport
from ..bulk_orders import BulkOrder
from ..rendering import unchanged
from ..requests import PageRequest, action, go, page
from .incomplete import filter_of
from .runs import chosen_definition, has_newer_revision, may_move_to

_SAMPLE = 8
_CHOICES: dict[str | None, Literal["commit", "rollback"]] = {"commit": "commit", "rollback": "rollback"}


async def _preview(verb: str, request: PageRequest) -> Response:
    client, queue, only = request.client, request.client.incomplete, _selection(request)
    # First, so that a record which changes while the page is made counts as changed.
    preview = await queue.preview(only)
    causes = await queue.groups(only)
    runs = [await client.runs.show(run, whole=False) for run in preview["runs"]]
    revisions = [await client.workflows.revision(run["revision"]) for run in runs]
    nodes = [node for revision in revisions for node in revision["nodes"].values()]
    movable = [await may_move_to(client, run) for run in runs]
    return await request.page(
        "bulk.html",
        verb=verb,
        preview=preview,
        causes=causes,
        sample=(await queue.list(only, limit=_SAMPLE, brief=True))["items"],
        count=len(preview["ids"]),
        needing_force=sum(cause["needingForce"] for cause in causes),
        has_choice=any(node["undo"] or node["confirm"] for node in nodes),
        has_newer=any([await has_newer_revision(client, run) for run in runs]),
        movable=next(filter(None, movable), None) if len({run["workflow"] for run in runs}) == 1 else None,
    )


@action("/incomplete/resume", IncompleteExecutions.resume, form=partial(_preview, "resume"))
async def resume(request: PageRequest) -> Response:
    options = {"force": bool(request.text("force")), "same_revision": bool(request.text("sameRevision"))}
    definition = await chosen_definition(request)
    return await _follow(
        request, "resume", request.client.incomplete.resume, definition=definition, **options
    )


@action("/incomplete/discard", IncompleteExecutions.discard, form=partial(_preview, "discard"))
async def discard(request: PageRequest) -> Response:
    choice = _CHOICES.get(request.text("choice"))
    return await _follow(request, "discard", request.client.incomplete.discard, choice=choice)


async def _follow(
    request: PageRequest, verb: str, give: Callable[..., Awaitable[RecordsReport]], **options: Any
) -> Response:
    """Just the records that the preview stood for, as they then were, also those that are closed by now."""
    seen = request.all_seen()
    work = partial(give, IncompleteFilter(ids=seen, statuses=()), reason=request.text("reason"), **options)
    order = await request.http.app.state.bulk_orders.start(verb, len(seen), lambda hear: work(progress=hear))
    return go(f"/jobs/{order.id}")


@page("/jobs/{subject}")
async def progress(request: PageRequest) -> Response:
    order: BulkOrder | None = request.http.app.state.bulk_orders.get(request.subject)
    if order is None and "x-seen" in request.http.headers:
        return unchanged()  # behind a load balancer, the next poll may reach its process
    left = tuple(each["parkedNext"] or each["id"] for each in order.left) if order else ()
    found = await request.client.incomplete.list(IncompleteFilter(ids=left), limit=len(left) + 1, brief=True)
    still_open = {each["id"]: each for each in found["items"]}
    return await request.page("bulk_order.html", order=order, still_open=still_open)


def _selection(request: PageRequest) -> IncompleteFilter:
    """The ticked records. An empty selection is never taken to mean all of them."""
    if request.text("all"):
        return filter_of(request)
    return IncompleteFilter(ids=tuple(request.fields.getlist("id")))
