"""One incomplete execution: why it is parked, and the form that corrects and resumes it."""

from starlette.responses import Response

from ....client.operations import run_row
from ....core.errors import MulliganError
from ....projections.incomplete import Incomplete
from .. import payloads
from ..inspector import inspect
from ..payloads import Payload
from ..visit import Visit, go


async def show(visit: Visit, refusal: MulliganError | None = None) -> Response:
    record = await _record(visit)
    step = await visit.projections.steps.get(record.run, record.step)
    inspection = step and await inspect(visit, record.run, step)
    return await visit.page(
        "record.html",
        refusal,
        record=record,
        before=await _editable(visit, record),
        inspection=inspection,
        resumes=[
            (each, await payloads.load(visit.store.payloads, **each.edit))
            for each in await visit.projections.incomplete.resumptions(record)
        ],
        waits=record.phase == "main" and record.run_status in ("failed", "cancelled"),
        newer=await visit.newer_revision(await run_row(visit.store, record.run)),
    )


async def resume(visit: Visit) -> Response:
    if not visit.posted:
        return await show(visit)
    record = await _record(visit)
    try:
        await visit.client.incomplete.resume(
            [visit.as_seen(record.id)],
            edit=payloads.edit_from(visit.fields, await _editable(visit, record)),
            same_revision=bool(visit.text("sameRevision")),
            force=bool(visit.text("force")),
            reason=visit.text("reason"),
            detach=True,
        )
    except MulliganError as error:
        return await show(visit, error)
    return go(f"/runs/{record.run}", step=record.step, did="resumed")


async def _record(visit: Visit) -> Incomplete:
    queue = visit.projections.incomplete
    record = await queue.get(await queue.resolve(visit.subject))
    assert record is not None
    return record


async def _editable(visit: Visit, record: Incomplete) -> dict[str, Payload]:
    """An input that is the bundle's item follows an edit of the item, so it needs no editor of its own."""
    item = record.item if record.phase == "main" else None
    own_input = None if record.input == item else record.input
    return await payloads.load(visit.store.payloads, item=item, input=own_input)
