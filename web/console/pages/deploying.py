"""Reviewing the editor's draft, and deploying it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

from ....client.filters import RunFilter
from ....core.errors import MulliganError, RefusedError
from ....operations.nouns import Operations
from ....operations.workflows import Workflows
from ....operations.workflows.answers import HistoryEntry
from ..changes import Version, changes_between, version_at
from ..dialog import Draft, draft_of, fragment, occasion_of
from ..offers import offers_for
from ..requests import PageRequest, call
from .revisions import history_of


@dataclass(frozen=True, slots=True)
class _Standing:
    """A draft beside the workflow of its name, whose `last` text is a deployment's, or else a run's."""

    draft: Draft
    history: list[HistoryEntry]
    last: Version | None

    @property
    def is_deployed(self) -> bool:
        return bool(self.history and self.history[0]["current"])

    @property
    def is_done(self) -> bool:
        return self.is_deployed and self.last is not None and self.last.reads_as(self.draft.version)

    @property
    def is_taken(self) -> bool:
        return self.last is not None and self.draft.origin != self.draft.name

    @property
    def is_stale(self) -> bool:
        if not (self.history and self.last):
            return False
        # After a restore from a backup, the editor's `seq` may be beyond the log's end.
        return self.history[0]["seq"] > self.draft.seq or self.last.revision != self.draft.base

    @property
    def pin(self) -> int:
        return self.history[0]["seq"] if self.history else 0


async def _standing(client: Operations, draft: Draft) -> _Standing:
    history = await history_of(client, draft.name)
    if history:
        return _Standing(draft, history, await version_at(client, draft.name, history, history[0]["seq"]))
    runs = (await client.runs.list(RunFilter(workflow=draft.name), limit=1, brief=True))["items"]
    return _Standing(draft, [], await _recorded(client, draft.name, runs[0]["revision"]) if runs else None)


async def _recorded(client: Operations, workflow: str, revision: str) -> Version | None:
    with suppress(RefusedError):
        found = await client.workflows.revision(f"{workflow}@{revision}")
        return Version(workflow, found["revision"], found["source"])
    return None


async def _base(client: Operations, draft: Draft) -> Version | None:
    """The text that the editor began with."""
    if not (draft.origin and draft.base):
        return None
    then = await version_at(client, draft.origin, await history_of(client, draft.origin), draft.seq)
    return then if then and then.revision == draft.base else await _recorded(client, draft.origin, draft.base)


@call("/editor/review", Workflows.diff)
async def review(request: PageRequest) -> Response:
    try:
        return await _review(request, await _standing(request.client, await draft_of(request)))
    except MulliganError as error:
        return _refused(request, error)


@call("/editor/deploy", Workflows.deploy)
async def deploy(request: PageRequest) -> Response:
    try:
        return await _deploy(request, await _standing(request.client, await draft_of(request)))
    except MulliganError as error:
        return _refused(request, error)


def _refused(request: PageRequest, error: MulliganError) -> Response:
    request.refusal = error
    return fragment(request, "dialog_review.html", draft=None)


async def _review(request: PageRequest, standing: _Standing) -> Response:
    client, draft = request.client, standing.draft
    if standing.is_done:
        return await _deployed(request, draft, standing.history[0], sent=False)
    if standing.is_taken or standing.is_stale:
        return await _conflict(request, standing)
    old = standing.last if standing.history else await _base(client, draft)
    effects = None
    if request.may("dry_run_deployment") and not request.refusal:
        try:
            [effects] = (await client.workflows.dry_run([draft.text], runs=0))["workflows"]
        except RefusedError as refusal:
            request.refusal = refusal
    return fragment(
        request,
        "dialog_review.html",
        draft=draft,
        standing=standing,
        old=old,
        changes=await changes_between(client, old, draft.version),
        effects=effects,
        left_behind=await _left_behind(client, draft),
    )


async def _left_behind(client: Operations, draft: Draft) -> str | None:
    """The workflow that a renamed draft began as, if that is deployed."""
    history = await history_of(client, draft.renamed_from) if draft.renamed_from else []
    return draft.renamed_from if history and history[0]["current"] else None


async def _conflict(request: PageRequest, standing: _Standing) -> Response:
    client, draft, last = request.client, standing.draft, standing.last
    assert last is not None
    found: dict[str, Any]
    if standing.is_taken:
        request.refusal = RefusedError(f"There is a workflow {draft.name} already.", "taken")
        found = {"changes": await changes_between(client, last, draft.version)}
    else:
        request.refusal = RefusedError(f"The workflow {draft.name} has changed since you began.", "stale")
        base = await _base(client, draft)
        found = {
            "news": [each for each in standing.history if each["seq"] > draft.seq] or standing.history[:1],
            "theirs": await changes_between(client, base, last),
            "yours": await changes_between(client, base, draft.version),
            "rebase": {"revision": last.revision, "seq": standing.pin, "source": last.source},
        }
    return fragment(request, "dialog_conflict.html", draft=draft, standing=standing, **found)


async def _deploy(request: PageRequest, before: _Standing) -> Response:
    client, draft = request.client, before.draft
    if before.is_done:
        return await _deployed(request, draft, before.history[0])
    if before.is_taken or before.is_stale:
        return await _conflict(request, before)
    try:
        pin = f"{draft.name}@{before.pin}"
        await client.workflows.deploy([draft.text], reason=request.text("reason"), seen=[pin])
    except RefusedError as refusal:
        after = await _standing(client, draft)
        if after.is_done:  # by the first click of two
            return await _deployed(request, draft, after.history[0])
        request.refusal = refusal
        return await _review(request, after)
    # Someone may have deployed again already, and the editor must not take that for its own.
    history = await history_of(client, draft.name)
    own = next((each for each in reversed(history) if each["seq"] > before.pin), history[0])
    return await _deployed(request, draft, own)


async def _deployed(
    request: PageRequest, draft: Draft, entry: HistoryEntry, *, sent: bool = True
) -> Response:
    """The editor must learn that it is deployed, even if nothing more can be found out."""
    client = request.client
    found: dict[str, Any] = {"draft": draft, "entry": entry, "sent": sent}
    try:
        if request.may("deploy"):
            found |= {
                "workflow": await client.workflows.show(draft.name),
                "left_behind": await _left_behind(client, draft),
                "offers": await offers_for(client, draft, await occasion_of(request, draft.name)),
            }
    except MulliganError as error:
        found["problem"] = error
    deployed = {"workflow": draft.name, "revision": entry["revision"], "seq": entry["seq"]}
    return fragment(request, "dialog_deployed.html", deployed=deployed, **found)
