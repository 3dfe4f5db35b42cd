"""One incomplete execution: why it is parked, and the form that corrects and resumes it."""

from starlette.responses import Response

from ....operations.incomplete import IncompleteExecutions
from ....operations.incomplete.records import Incomplete, waits_for_its_run
from ..fixes import fix_of_record
from ..inspector import inspect
from ..payloads import Payload, edit_from, payload, payloads_of
from ..requests import PageRequest, action, go, page
from .runs import chosen_definition, has_newer_revision, may_move_to


@page("/incomplete/{subject}")
async def show(request: PageRequest) -> Response:
    client = request.client
    record = await client.incomplete.show(request.subject, whole=False)
    run = await client.runs.show(record["run"], whole=False)
    return await request.page(
        "record.html",
        record=record,
        before=_editable(record),
        inspection=await inspect(client, record["run"], record["step"]),
        resumes=[(each, payloads_of(each["edit"])) for each in record["resumes"]],
        waits=waits_for_its_run(record),
        newer=await has_newer_revision(client, run),
        movable=await may_move_to(client, run),
        fix=fix_of_record(record),
    )


@action("/incomplete/{subject}/resume", IncompleteExecutions.resume, form=show)
async def resume(request: PageRequest) -> Response:
    record = await request.client.incomplete.show(request.subject, whole=False)
    await request.client.incomplete.resume(
        [request.subject_as_seen],
        edit=edit_from(request.fields, _editable(record)),
        definition=await chosen_definition(request),
        same_revision=bool(request.text("sameRevision")),
        force=bool(request.text("force")),
        reason=request.text("reason"),
        detach=True,
    )
    return go(f"/runs/{record['run']}", step=record["step"], did="resumed")


def _editable(record: Incomplete) -> dict[str, Payload]:
    """An input that is the bundle's item follows an edit of the item, so it needs no editor of its own."""
    own = payload(record["input"])
    if record["phase"] != "main" or not record["bundle"]:
        return {"input": own}
    item = payload(record["item"])
    return {"item": item} if own == item else {"item": item, "input": own}
