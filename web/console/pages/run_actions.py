"""Cancelling and retrying a run, and its audit report."""

from starlette.responses import HTMLResponse, Response

from ....client.operations import run_row
from ....core.errors import MulliganError
from ...api.audits import REPORT_POLICY
from ..rendering import HEADERS
from ..visit import Visit, go


async def cancel(visit: Visit) -> Response:
    run, refusal = await run_row(visit.store, visit.subject), None
    if visit.posted:
        try:
            rollback = bool(visit.text("rollback"))
            await visit.client.runs.cancel(
                visit.as_seen(run.id), rollback=rollback, reason=visit.text("reason"), detach=True
            )
            return go(f"/runs/{run.id}", did="cancelled")
        except MulliganError as error:
            refusal = error
    undoable = [node.id for node in (await visit.plan(run.revision)).nodes.values() if node.undo]
    return await visit.page("cancel.html", refusal, run=run, undoable=undoable)


async def retry(visit: Visit) -> Response:
    run, refusal = await run_row(visit.store, visit.subject), None
    if visit.posted:
        try:
            force = bool(visit.text("force"))
            new = await visit.client.runs.retry(
                visit.as_seen(run.id), force=force, reason=visit.text("reason")
            )
            return go(f"/runs/{new['id']}", did="retried")
        except MulliganError as error:
            refusal = error
    return await visit.page("retry.html", refusal, run=run)


async def report(visit: Visit) -> Response:
    page = await visit.client.audit.report(visit.subject)
    return HTMLResponse(page, headers=HEADERS | {"Content-Security-Policy": REPORT_POLICY})
