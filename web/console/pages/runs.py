"""The list of runs, whose filters are all in the address, and what other pages ask about runs."""

from collections.abc import Sequence

from starlette.responses import Response

from ....client.filters import RunFilter
from ....core.errors import RefusedError
from ....operations.answers.events import Event
from ....operations.answers.failures import Failure
from ....operations.arguments.filters import instant_of
from ....operations.definitions import Text
from ....operations.nouns import Operations
from ....operations.runs.lists import Run
from ....operations.workflows import WorkflowDetail
from ..requests import PageRequest, page


@page("/runs")
async def show(request: PageRequest) -> Response:
    status, since, until = request.text("status"), request.text("since"), request.text("until")
    ended_since = request.text("endedSince")
    only = RunFilter(
        search=request.text("q"),
        workflow=request.text("workflow"),
        statuses=(status,) if status else (),
        since=instant_of(since) if since else None,
        until=instant_of(until) if until else None,
        handled_errors=bool(request.text("handled")),
        held=bool(request.text("held")),
        parent=request.text("parent"),
        retry_of=request.text("retryOf"),
        cause=request.text("cause"),
        not_retried=bool(request.text("notRetried")),
        ended_since=instant_of(ended_since) if ended_since else None,
    )
    found = await request.client.runs.list(only, brief=True, cursor=request.text("cursor"))
    return await request.page(
        "runs.html",
        only=only,
        page=found,
        reasons=await reasons_of(request.client, found["items"]),
        statuses=("failed", "warning", "running", "queued", "succeeded", "cancelled"),
        names=list(await request.client.workflows.states()),
        filtered=only != RunFilter(),
    )


async def reasons_of(client: Operations, runs: Sequence[Run]) -> dict[str, Failure]:
    """Why each run failed; or for one that did not, a failure that it parked or handled."""
    reasons = {run["id"]: run["reason"] for run in runs if run["reason"]}
    others = [run["id"] for run in runs if not run["reason"] and (run["incomplete"] or run["handledErrors"])]
    return await client.runs.failures(others) | reasons


async def event_of(client: Operations, run: str, seq: int, *, brief: bool = True) -> Event:
    return (await client.runs.history(run, after=seq - 1, limit=1, brief=brief))["items"][0]


async def deployed(client: Operations, name: str) -> WorkflowDetail | None:
    try:
        return await client.workflows.show(name)
    except RefusedError as error:
        if error.code != "not-found":
            raise
        return None


async def may_move_to(client: Operations, run: Run) -> str | None:
    """The workflow of a run that was started from a file, if that has another revision deployed."""
    workflow = await deployed(client, run["workflow"]) if not run["deployed"] and run["finishedAt"] else None
    return workflow["name"] if workflow and workflow["revision"] != run["revision"] else None


async def chosen_definition(request: PageRequest) -> Text | None:
    """The deployed one, if the form of a resume asks for that."""
    if not (name := request.text("deployedRevision")):
        return None
    workflow = await request.client.workflows.show(name)
    if request.text("offeredOn") not in (None, workflow["revision"]):
        message = f"Another revision of {name} has been deployed since this was offered. Nothing is resumed."
        raise RefusedError(message, "stale")
    return Text(workflow["source"], name)


async def has_newer_revision(client: Operations, run: Run) -> bool:
    """Whether a resume would move the run to the deployed revision."""
    workflow = await deployed(client, run["workflow"]) if run["deployed"] and run["finishedAt"] else None
    return workflow is not None and workflow["revision"] != run["revision"]
