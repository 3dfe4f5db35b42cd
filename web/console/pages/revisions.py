"""A workflow's deployments: the list, what each changed, and the way back to one."""

from starlette.responses import Response

from ....core.errors import RefusedError
from ....operations.definitions import Text
from ....operations.nouns import Operations
from ....operations.workflows import Workflows
from ....operations.workflows.answers import HistoryEntry
from ....operations.workflows.naming import Recorded
from ..changes import Version, changes_between, version_at
from ..requests import PageRequest, action, go, page

_ENTRIES = 50


async def history_of(client: Operations, workflow: str) -> list[HistoryEntry]:
    """Empty if it has never been deployed."""
    try:
        return await client.workflows.revisions(workflow)
    except RefusedError as error:
        if error.code != "not-found":
            raise
        return []


@page("/workflows/{subject}/revisions")
async def show_all(request: PageRequest) -> Response:
    history, before = await request.client.workflows.revisions(request.subject), request.number("cursor")
    entries = [each for each in history if before is None or each["seq"] < before]
    cursor = entries[_ENTRIES - 1]["seq"] if entries[_ENTRIES:] else None
    return await request.page(
        "revisions.html", name=request.subject, entries=entries[:_ENTRIES], cursor=cursor
    )


async def _chosen(request: PageRequest) -> tuple[list[HistoryEntry], HistoryEntry, Version]:
    """The history, the deployment in the address, and what that deployed."""
    name, seq = request.subject, request.http.path_params["seq"]
    history = await request.client.workflows.revisions(name)
    entry = next((each for each in history if str(each["seq"]) == seq and each["revision"]), None)
    version = entry and await version_at(request.client, name, history, entry["seq"])
    if not (entry and version):
        raise RefusedError(f"{name} has no deployment {seq[:40]!r}.", "not-found")
    return history, entry, version


async def _against_last(
    client: Operations, history: list[HistoryEntry], version: Version
) -> tuple[Version | None, bool]:
    """What was deployed last, and whether that is this version and still deployed."""
    last = await version_at(client, version.workflow, history, history[0]["seq"])
    return last, history[0]["current"] and last is not None and last.reads_as(version)


@page("/workflows/{subject}/revisions/{seq}")
async def show(request: PageRequest) -> Response:
    client, (history, entry, version) = request.client, await _chosen(request)
    deployments = [each for each in history if each["revision"]]
    before = await version_at(client, version.workflow, history, entry["seq"] - 1)
    _, is_deployed = await _against_last(client, history, version)
    return await request.page(
        "revision.html",
        name=version.workflow,
        entry=entry,
        version=version,
        before=before,
        changes=await changes_between(client, before, version),
        is_deployed=is_deployed,
        earlier=next((each for each in deployments if each["seq"] < entry["seq"]), None),
        later=next((each for each in reversed(deployments) if each["seq"] > entry["seq"]), None),
    )


async def _definition(client: Operations, version: Version) -> Text | Recorded:
    """Its text, with its comments; or its recorded plan, if an upgrade has changed what the text means."""
    text = Text(version.source, version.workflow)
    means_the_same = (await client.validate(text))["revision"] == version.revision
    return text if means_the_same else version.definition


async def _ask_go_back(request: PageRequest) -> Response:
    client, (history, entry, version) = request.client, await _chosen(request)
    last, is_deployed = await _against_last(client, history, version)
    effects = None
    if not is_deployed:
        try:
            [effects] = (await client.workflows.dry_run([version.definition], runs=0))["workflows"]
        except RefusedError as refusal:
            request.refusal = request.refusal or refusal
    return await request.page(
        "go_back.html",
        name=version.workflow,
        entry=entry,
        latest=history[0],
        last=last,
        is_deployed=is_deployed,
        changes=await changes_between(client, last, version),
        effects=effects,
    )


@action("/workflows/{subject}/revisions/{seq}/go-back", Workflows.deploy, form=_ask_go_back)
async def go_back(request: PageRequest) -> Response:
    client, (history, _, version) = request.client, await _chosen(request)
    if request.number("seen") is None:
        raise RefusedError("The form does not say what was deployed when it was made.", "bad-input")
    _, is_deployed = await _against_last(client, history, version)
    if not is_deployed:
        definition, reason = await _definition(client, version), request.text("reason")
        await client.workflows.deploy([definition], reason=reason, seen=[request.subject_as_seen])
    return go(f"/workflows/{version.workflow}", did="went-back")
