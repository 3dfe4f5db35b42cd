"""Missed runs: the list, and starting or discarding them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from starlette.responses import Response

from ....client.filters import MissedFilter, check_words
from ....client.missed import LONGEST_RANGE
from ....core.errors import MulliganError, RefusedError
from ....projections.missed import Missed, MissedStatus
from ..visit import Visit, go

_SAMPLE = 8


async def show(visit: Visit) -> Response:
    status = visit.text("status") or "missed"
    check_words("status of a missed run", [status], get_args(MissedStatus))
    only = MissedFilter(workflow=visit.text("workflow"), statuses=(status,))
    return await visit.page(
        "missed.html",
        status=status,
        page=await visit.projections.missed.page(only, newest_first=True, cursor=visit.text("cursor")),
        firings=sum((await visit.projections.missed.counts(only)).values()),
        names=await visit.projections.workflows.names(),
    )


async def start(visit: Visit) -> Response:
    if not visit.posted:
        return await _ask(visit, "start")
    try:
        if not 1 <= (limit := visit.number("limit") or 0) <= LONGEST_RANGE:
            raise RefusedError(f"Start from 1 to {LONGEST_RANGE:,} runs at a time.", "bad-limit")
        report = await visit.client.missed.start(
            await _previewed(visit), limit=limit, reason=visit.text("reason"), detach=True
        )
        if not report["runs"]:
            raise RefusedError("Nothing was started: these have been dealt with in the meantime.", "closed")
    except MulliganError as error:
        return await _ask(visit, "start", error)
    if len(report["runs"]) == 1:
        return go(f"/runs/{report['runs'][0]['id']}", did="started")
    return go("/runs", workflow=visit.text("workflow"), did="started-many")


async def discard(visit: Visit) -> Response:
    if not visit.posted:
        return await _ask(visit, "discard")
    try:
        limit = visit.number("limit") or 0
        await visit.client.missed.discard(_selection(visit), limit=limit, reason=visit.text("reason"))
    except MulliganError as error:
        return await _ask(visit, "discard", error)
    return go("/missed", did="discarded")


def _selection(visit: Visit) -> MissedFilter:
    only = MissedFilter(workflow=visit.text("workflow"))
    return only if visit.text("all") else replace(only, ids=tuple(visit.fields.getlist("id")))


async def _previewed(visit: Visit) -> MissedFilter:
    """The selection, unless its oldest firing has gone since the preview, as when a form is sent twice."""
    only = _selection(visit)
    if _oldest((await visit.projections.missed.page(only, limit=1)).items) != visit.text("oldest"):
        raise RefusedError(
            "Some of these have been dealt with in the meantime. This is what is left.", "stale"
        )
    return only


def _oldest(missed: Sequence[Missed]) -> str:
    return f"{missed[0].id}:{missed[0].count}" if missed else ""


async def _ask(visit: Visit, verb: str, refusal: MulliganError | None = None) -> Response:
    only = _selection(visit)
    groups = await visit.projections.attention.missed_groups(only)
    deployed = await visit.projections.workflows.deployed()
    sample = await visit.projections.missed.page(only, limit=_SAMPLE)
    return await visit.page(
        "missed_action.html",
        refusal,
        verb=verb,
        query={"workflow": only.workflow, **({"all": 1} if only.ids is None else {"id": only.ids})},
        sample=sample,
        oldest=_oldest(sample.items),
        firings=sum(group.firings for group in groups),
        entries=sum(group.entries for group in groups),
        inactive=sorted({w.name for w in deployed if not w.active} & {group.workflow for group in groups}),
        most=LONGEST_RANGE,
    )
