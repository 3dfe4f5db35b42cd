"""Deploying workflows, switching them on and off, and looking at them and their revisions."""

from functools import partial

from ...core import exact_json
from ...core.commands import SetActive
from ...service.orders import new_id
from ..answers.events import shown_part
from ..answers.rows import view
from ..arguments.keys import Number, Reason
from ..arguments.lookup import seen_of, workflow_row
from ..declaration.operation import operation
from .answers import (
    Deployment,
    HistoryEntry,
    Revision,
    Workflow,
    WorkflowDetail,
    WorkflowState,
    shown_workflow,
    workflow_state,
    workflow_view,
)
from .deploying import Deploying
from .naming import resolve_revision
from .previews import Previews
from .refusals import refusals_of
from .texts import WorkflowText, as_last_deployed, text_at
from .topics import topic_states
from .webhook_secrets import check_secrets

__all__ = ["Deployment", "Revision", "Workflow", "WorkflowDetail", "WorkflowState", "Workflows"]


class Workflows(Deploying, Previews):
    @operation("activate", "POST /workflows/{name}/activate", "operator", request="Order")
    async def activate(self, name: str, *, reason: Reason = None) -> Workflow:
        return await self._set_active(name, True, reason)

    @operation("deactivate", "POST /workflows/{name}/deactivate", "operator", request="Order")
    async def deactivate(self, name: str, *, reason: Reason = None) -> Workflow:
        """From now on its firings become missed runs. Runs in flight go on."""
        return await self._set_active(name, False, reason)

    async def _set_active(self, name: str, active: bool, reason: str | None) -> Workflow:
        store = await self._store()
        row = await workflow_row(store, name)
        seen = seen_of(name, row.seq)
        plans = [(await store.revision(row.revision)).plan] if active and not row.undeployment else []
        unchecked = await check_secrets(self._session, plans)
        order = partial(SetActive, actor=self._actor, reason=reason)
        await self._session.orders.give(order(id=new_id(), workflow=row.name, seen=seen, active=active))
        return await shown_workflow(store, await workflow_row(store, name), unchecked.get(row.name))

    @operation("show_workflow", "GET /workflows/{name}", "viewer")
    async def show(self, name: str) -> WorkflowDetail:
        """One that is deployed, or has been."""
        store = await self._store()
        row = await workflow_row(store, name)
        revision = await as_last_deployed(store, row.revision, row.seq)
        deployments = await store.projections.workflows.deployments(row.name)
        return {
            **await shown_workflow(store, row),
            "source": revision.source,
            "vars": exact_json.loads(revision.plan.vars),
            "revisions": [view(Deployment, each) for each in deployments if each.revision],
            "topics": [] if row.undeployment else await topic_states(store, revision.plan),
        }

    @operation("list_revisions", "GET /workflows/{name}/revisions", "viewer")
    async def revisions(self, name: str) -> list[HistoryEntry]:
        """Its deployments and undeployments, newest first. A revision comes as often as it was deployed."""
        store = await self._store()
        rows = await store.projections.workflows.deployments((await workflow_row(store, name)).name)
        return [view(HistoryEntry, row, current=row is rows[0] and bool(row.revision)) for row in rows]

    @operation("show_workflow_text", "GET /workflows/{name}/texts/{seq}", "viewer")
    async def text(self, name: str, seq: Number) -> WorkflowText:
        """The text of its last deployment at or before that `seq`."""
        store = await self._store()
        return await text_at(store, (await workflow_row(store, name)).name, seq)

    @operation("show_revision", "GET /revisions/{revision}", "viewer")
    async def revision(self, revision: str) -> Revision:
        """By its id or a unique prefix. As `NAME@REVISION`, it need be unique only in that workflow."""
        from ...triggers import summarized

        store, (name, at, prefix) = await self._store(), revision.partition("@")
        whole = (
            resolve_revision(store, name, prefix)
            if at
            else store.projections.workflows.resolve_revision(name)
        )
        found = await as_last_deployed(store, await whole)
        nodes = {name: shown_part(node) for name, node in found.plan.nodes.items()}
        return view(Revision, found.plan, source=found.source, nodes=nodes, triggers=summarized(found.plan))

    @operation("show_workflow_states", "GET /workflow-states", "viewer")
    async def states(self) -> dict[str, WorkflowState | None]:
        """By name, every workflow that has been deployed or run, with its state if it is deployed now.

        It is quick however many there are.
        """
        store = await self._store()
        workflows, refusals = store.projections.workflows, await refusals_of(store)
        names = dict.fromkeys(await workflows.names())
        return names | {
            row.name: workflow_state(row, refusals[row.name]) for row in await workflows.deployed()
        }

    @operation("list_workflows", "GET /workflows", "viewer")
    async def list(self) -> list[Workflow]:
        """The deployed workflows, by name."""
        store = await self._store()
        rows, refusals = await store.projections.workflows.deployed(), await refusals_of(store)
        return [await workflow_view(store, row, refusals[row.name]) for row in rows]
