"""Resuming or discarding many incomplete executions: a preview, the order, and its progress."""

from functools import partial
from typing import Literal

from starlette.responses import Response

from ....client.filters import IncompleteFilter
from ..jobs import Work
from ..rendering import unchanged
from ..visit import Visit, go
from .incomplete import filter_of

_SAMPLE = 8
_CHOICES: dict[str | None, Literal["commit", "rollback"]] = {"commit": "commit", "rollback": "rollback"}


async def resume(visit: Visit) -> Response:
    if not visit.posted:
        return await _preview(visit, "resume")
    order = partial(
        visit.client.incomplete.resume,
        _previewed(visit),
        force=bool(visit.text("force")),
        same_revision=bool(visit.text("sameRevision")),
        reason=visit.text("reason"),
    )
    return await _follow(visit, "resume", lambda hear: order(progress=hear))


async def discard(visit: Visit) -> Response:
    if not visit.posted:
        return await _preview(visit, "discard")
    order = partial(
        visit.client.incomplete.discard,
        _previewed(visit),
        choice=_CHOICES.get(visit.text("choice")),
        reason=visit.text("reason"),
    )
    return await _follow(visit, "discard", lambda hear: order(progress=hear))


async def progress(visit: Visit) -> Response:
    job = visit.shared.jobs.get(visit.subject)
    if job is None and "x-seen" in visit.request.headers:
        return unchanged()  # behind a load balancer, the next poll may reach its process
    left = IncompleteFilter(ids=tuple(each["parkedNext"] or each["id"] for each in job.left) if job else ())
    still_open = await visit.projections.incomplete.page(left, limit=len(left.ids or ()) + 1)
    return await visit.page("job.html", job=job, still_open={each.id: each for each in still_open.items})


def _selection(visit: Visit) -> IncompleteFilter:
    """The ticked records. An empty selection is never taken to mean all of them."""
    if visit.text("all"):
        return filter_of(visit)
    return IncompleteFilter(ids=tuple(visit.fields.getlist("id")))


def _previewed(visit: Visit) -> IncompleteFilter:
    """Just the records that the preview stood for, as they then were, also those that are closed by now."""
    return IncompleteFilter(ids=visit.all_seen(), statuses=())


async def _follow(visit: Visit, verb: str, work: Work) -> Response:
    job = await visit.shared.jobs.start(verb, len(visit.all_seen()), work)
    return go(f"/jobs/{job.id}")


async def _preview(visit: Visit, verb: str) -> Response:
    projections, only = visit.projections, _selection(visit)
    # First, so that a record which changes while the page is made counts as changed.
    seen = await projections.incomplete.seqs(only)
    causes = await projections.incomplete.groups(only)
    sample = (await projections.incomplete.page(only, limit=_SAMPLE)).items
    runs = await projections.incomplete.one_run_of_each_revision(only)
    rows = [row for run in runs if (row := await projections.runs.get(run))]
    plans = [await visit.plan(row.revision) for row in rows]
    return await visit.page(
        "bulk.html",
        verb=verb,
        seen=seen,
        causes=causes,
        sample=sample,
        count=len(seen),
        needing_force=sum(cause.needing_force for cause in causes),
        waiting=await projections.attention.waiting_records(only) if verb == "resume" else 0,
        has_choice=any(node.undo or node.confirm for plan in plans for node in plan.nodes.values()),
        has_newer=any([await visit.newer_revision(row) for row in rows]),
    )
