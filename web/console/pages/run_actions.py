"""What an operator can do with a run, and its audit report."""

from starlette.responses import HTMLResponse, Response

from ....client.operations import run_row
from ....core.errors import MulliganError
from ...api.audits import REPORT_POLICY
from .. import payloads
from ..rendering import HEADERS
from ..visit import Visit, go


async def cancel(visit: Visit) -> Response:
    run, refusal = await run_row(visit.store, visit.subject), None
    if visit.posted:
        try:
            rollback = bool(visit.text("rollback"))
            await visit.client.runs.cancel(run.id, rollback=rollback, reason=visit.text("reason"))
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
            new = await visit.client.runs.retry(run.id, force=force, reason=visit.text("reason"))
            return go(f"/runs/{new['id']}", did="retried")
        except MulliganError as error:
            refusal = error
    return await visit.page("retry.html", refusal, run=run)


async def resume(visit: Visit) -> Response:
    run, refusal = await run_row(visit.store, visit.subject), None
    cause = run.reason.first_cause if run.reason else None
    before = await payloads.load(visit.store.payloads, input=cause.input if cause else None)
    if visit.posted:
        try:
            await visit.client.runs.resume(
                run.id,
                edit=payloads.edit_from(visit.fields, before),
                from_node=visit.text("from"),
                same_revision=bool(visit.text("sameRevision")),
                force=bool(visit.text("force")),
                reason=visit.text("reason"),
            )
            return go(f"/runs/{run.id}", did="resumed")
        except MulliganError as error:
            refusal = error
    plan = await visit.plan(run.revision)
    reached = {count.node for count in await visit.projections.steps.node_counts(run.id)}
    node = plan.nodes.get(cause.node or "") if cause else None
    return await visit.page(
        "resume.html",
        refusal,
        run=run,
        cause=cause,
        before=before,
        in_loop=bool(node and node.loops),
        reached=[name for name in plan.nodes if name in reached],
        newer=await visit.newer_revision(run),
    )


async def report(visit: Visit) -> Response:
    page = await visit.client.audit.report(visit.subject)
    return HTMLResponse(page, headers=HEADERS | {"Content-Security-Policy": REPORT_POLICY})
