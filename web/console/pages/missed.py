"""Missed runs: the list, and starting or discarding them."""

from dataclasses import replace
from typing import get_args

from starlette.responses import Response

from ....client.filters import MissedFilter, check_words
from ....client.missed import LONGEST_RANGE
from ....client.narration import counted
from ....client.shapes import MissedReport
from ....core.errors import MulliganError, RefusedError
from ....projections.missed import MissedStatus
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
            _previewed(visit), limit=limit, reason=visit.text("reason"), detach=True
        )
        _require_all(report, "started")
    except MulliganError as error:
        return await _ask(visit, "start", error)
    if len(report["runs"]) == 1:
        return go(f"/runs/{report['runs'][0]['id']}", did="started")
    return go("/runs", workflow=visit.text("workflow"), did="started-many")


async def discard(visit: Visit) -> Response:
    if not visit.posted:
        return await _ask(visit, "discard")
    try:
        report = await visit.client.missed.discard(_previewed(visit), reason=visit.text("reason"))
        _require_all(report, "discarded")
    except MulliganError as error:
        return await _ask(visit, "discard", error)
    return go("/missed", did="discarded")


def _selection(visit: Visit) -> MissedFilter:
    only = MissedFilter(workflow=visit.text("workflow"))
    return only if visit.text("all") else replace(only, ids=tuple(visit.fields.getlist("id")))


def _previewed(visit: Visit) -> MissedFilter:
    """Just those that the preview stood for, as they then were, also those that are closed by now."""
    return MissedFilter(ids=visit.all_seen(), statuses=())


def _require_all(report: MissedReport, verb: str) -> None:
    """Otherwise the question is asked again, with what has happened and what is left."""
    reasons = [each["skipped"] for each in report["missed"] if each["skipped"]]
    if reasons or not report["firings"]:
        done = (
            f"{counted(report['firings'], 'missed run')} {verb}"
            if report["firings"]
            else f"Nothing was {verb}"
        )
        more = f", and {len(reasons) - _SAMPLE:,} more" if len(reasons) > _SAMPLE else ""
        why = "; ".join(reasons[:_SAMPLE]) + more
        raise RefusedError(f"{done}. {len(reasons):,} had been dealt with in the meantime: {why}.", "stale")


async def _ask(visit: Visit, verb: str, refusal: MulliganError | None = None) -> Response:
    only = _selection(visit)
    seen = await visit.projections.missed.seqs(only)
    groups = await visit.projections.attention.missed_groups(only)
    deployed = await visit.projections.workflows.deployed()
    sample = await visit.projections.missed.page(only, limit=_SAMPLE)
    return await visit.page(
        "missed_action.html",
        refusal,
        verb=verb,
        query={"workflow": only.workflow, **({"all": 1} if only.ids is None else {"id": only.ids})},
        sample=sample,
        seen=seen,
        firings=sum(group.firings for group in groups),
        inactive=sorted({w.name for w in deployed if not w.active} & {group.workflow for group in groups}),
        most=LONGEST_RANGE,
    )
