"""Deploying workflows, switching them on and off, and looking at their triggers."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, NotRequired, cast

from typing_extensions import TypedDict

from ...core import exact_json
from ...core.clock import optional_rfc3339
from ...core.commands import Deploy, SetActive
from ...core.errors import MulliganError
from ...projections.workflows import Workflow as WorkflowRow
from ...service.orders import new_id
from ...service.store import Store
from .. import definitions
from ..answers.events import shown_part
from ..answers.rows import Time, view
from ..answers.validation import ConnectionRevision, connection_revision
from ..arguments.keys import Reason
from ..arguments.lookup import seen_of, workflow_row
from ..declaration.operation import Noun, operation
from ..declaration.parameters import Key
from ..definitions import Definition
from .batch import compile_all
from .connections import deploy_connections
from .refusals import Refusal, refusals_of
from .topics import TopicState, beginnings, topic_states
from .webhook_secrets import check_secrets

_Definitions = Annotated[
    Sequence[Definition],
    Key(
        name="definitions",
        kind=list[Definition],
        write=lambda given: list(map(definitions.written, given)),
        take=lambda given: list(map(definitions.taken, given)),
        limits={"min_length": 1, "max_length": 1000},
    ),
]


class _KeysOfEveryKind:
    """Only a server needs them, and the kinds are slow to import."""

    def __get_pydantic_core_schema__(self, source: type, handler: Any) -> Any:
        from ...triggers import described_keys

        shape = cast(Any, TypedDict)("Trigger", described_keys(), total=False)
        shape.__doc__ = (
            "Each has an `id` and a `type`. The other keys are those of its type, as in the workflow file."
        )
        return handler.generate_schema(shape)


Trigger = Annotated[dict[str, Any], _KeysOfEveryKind()]


class Deactivation(TypedDict):
    """With no `actor`, `lastRun` was one failure in a row too many."""

    at: Time
    actor: str | None
    reason: str | None
    lastRun: str | None


class WorkflowState(TypedDict):
    """A deployed workflow, less what only its definition says."""

    name: str
    revision: str
    active: bool
    consecutiveErrors: int
    deployedAt: Time
    lastSucceededAt: Time | None
    seq: int
    deactivation: Deactivation | None
    refusals: list[Refusal]


class Workflow(WorkflowState):
    """A deployed workflow."""

    triggers: list[Trigger]
    uncheckedSecrets: NotRequired[list[str]]
    """After a deployment or an activation: its webhooks' secrets, if no server could be asked about them."""


class Deployment(TypedDict):
    """A revision becoming the workflow's own."""

    revision: str
    at: Time
    actor: str | None
    reason: str | None


class WorkflowDetail(Workflow):
    """A deployed workflow with its definition, and its deployments, newest first."""

    source: str
    vars: dict[str, Any]
    revisions: list[Deployment]
    topics: list[TopicState]


class Revision(TypedDict):
    """`nodes` are those of the compiled plan, by id and in topological order, with every default filled in.

    Each trigger also has the words that the console shows for it.
    """

    revision: str
    workflow: str
    source: str
    sequential: bool
    orderBy: str | None
    concurrency: int | None
    starts: list[str]
    nodes: dict[str, dict[str, Any]]
    triggers: list[dict[str, Any]]


class Workflows(Noun):
    tag = "workflows"

    @operation("deploy", "POST /workflows", "operator")
    async def deploy(
        self, workflows: _Definitions, *, reason: Reason = None
    ) -> list[Workflow | ConnectionRevision]:
        """Nothing is deployed if a definition has an error, or if the server lacks a webhook's secret.

        Only a first deployment activates. The answer has the workflows, and after them the connections.
        """
        session = self._session
        by_name, connections = await compile_all(session, workflows)
        await definitions.require_connections(session, by_name.values(), connections)
        store = await session.store(create=bool(by_name or connections))
        unchecked = await check_secrets(session, [each.plan for each in by_name.values()])
        marks = await beginnings(session, [each.plan for each in by_name.values()], connections)
        seen = {row.name: row.seq for row in await store.projections.workflows.deployed()}
        await deploy_connections(session, connections.values(), self._actor, reason)
        await definitions.record(session, by_name.values(), self._actor)
        deploy = partial(Deploy, actor=self._actor, reason=reason)
        orders = [
            deploy(
                id=new_id(),
                seen=seen.get(name, 0),
                workflow=name,
                revision=each.plan.revision,
                bookmarks=marks[name],
            )
            for name, each in by_name.items()
        ]
        await session.orders.give(*orders)
        if session.on_deploy:
            with suppress(MulliganError):
                await session.on_deploy()
        shown = [
            await _shown(store, await workflow_row(store, name), unchecked.get(name)) for name in by_name
        ]
        return [*shown, *map(connection_revision, connections.values())]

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
        plans = [(await store.revision(row.revision)).plan] if active else []
        unchecked = await check_secrets(self._session, plans)
        order = partial(SetActive, actor=self._actor, reason=reason)
        await self._session.orders.give(order(id=new_id(), workflow=row.name, seen=seen, active=active))
        return await _shown(store, await workflow_row(store, name), unchecked.get(row.name))

    @operation("show_workflow", "GET /workflows/{name}", "viewer")
    async def show(self, name: str) -> WorkflowDetail:
        store = await self._store()
        row = await workflow_row(store, name)
        revision = await store.revision(row.revision)
        deployments = await store.projections.workflows.deployments(row.name)
        return {
            **await _shown(store, row),
            "source": revision.source,
            "vars": exact_json.loads(revision.plan.vars),
            "revisions": [view(Deployment, each) for each in deployments],
            "topics": await topic_states(store, revision.plan),
        }

    @operation("show_revision", "GET /revisions/{revision}", "viewer")
    async def revision(self, revision: str) -> Revision:
        from ...triggers import summarized

        store = await self._store()
        found = await store.revision(await store.projections.workflows.resolve_revision(revision))
        nodes = {name: shown_part(node) for name, node in found.plan.nodes.items()}
        return view(Revision, found.plan, source=found.source, nodes=nodes, triggers=summarized(found.plan))

    @operation("show_workflow_states", "GET /workflow-states", "viewer")
    async def states(self) -> dict[str, WorkflowState | None]:
        """By name, every workflow that is deployed, or else has a run. It is quick however many there are."""
        store = await self._store()
        workflows, refusals = store.projections.workflows, await refusals_of(store)
        names = dict.fromkeys(await workflows.names())
        return names | {row.name: _state(row, refusals[row.name]) for row in await workflows.deployed()}

    @operation("list_workflows", "GET /workflows", "viewer")
    async def list(self) -> list[Workflow]:
        """The deployed workflows, by name."""
        store = await self._store()
        rows, refusals = await store.projections.workflows.deployed(), await refusals_of(store)
        return [await _view(store, row, refusals[row.name]) for row in rows]


async def _shown(store: Store, row: WorkflowRow, unchecked_secrets: list[str] | None = None) -> Workflow:
    workflow = await _view(store, row, (await refusals_of(store, row.name))[row.name])
    if unchecked_secrets:
        workflow["uncheckedSecrets"] = unchecked_secrets
    return workflow


async def _view(store: Store, row: WorkflowRow, refusals: list[Refusal]) -> Workflow:
    from ...triggers import described

    plan = (await store.revision(row.revision)).plan
    return cast(Workflow, {**_state(row, refusals), "triggers": described(plan)})


def _state(row: WorkflowRow, refusals: list[Refusal]) -> WorkflowState:
    stop = row.deactivation and view(Deactivation, row.deactivation, at=optional_rfc3339(row.deactivated_at))
    return view(WorkflowState, row, deactivation=stop, refusals=refusals)
