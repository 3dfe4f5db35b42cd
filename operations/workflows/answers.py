"""How a workflow and its revisions are shown."""

from typing import Annotated, Any, NotRequired, cast

from typing_extensions import TypedDict

from ...core.clock import optional_rfc3339
from ...projections.workflows import Workflow as WorkflowRow
from ...service.store import Store
from ..answers.rows import Time, view
from .refusals import Refusal, refusals_of
from .topics import TopicState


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


class Undeployment(TypedDict):
    """The end of a workflow's triggers."""

    at: Time
    actor: str | None
    reason: str | None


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
    """A workflow. With an `undeployment` it has no triggers, and `revision` is the last that it had."""

    triggers: list[Trigger]
    undeployment: Undeployment | None
    uncheckedSecrets: NotRequired[list[str]]
    """After a deployment or an activation: its webhooks' secrets, if no server could be asked about them."""


class Deployment(TypedDict):
    """A revision becoming the workflow's own."""

    revision: str
    at: Time
    actor: str | None
    reason: str | None


class HistoryEntry(TypedDict):
    """A deployment or, with no `revision`, an undeployment. Only the latest deployment can be `current`."""

    revision: str | None
    current: bool
    at: Time
    actor: str | None
    reason: str | None
    seq: int


class WorkflowDetail(Workflow):
    """A workflow with its definition, and its deployments, newest first."""

    source: str
    vars: dict[str, Any]
    revisions: list[Deployment]
    topics: list[TopicState]


class Revision(TypedDict):
    """`nodes` are those of the compiled plan, by id and in topological order, with every default filled in.

    Each trigger also has the words that the console shows for it. `source` is the text that it was last
    deployed with, or else the one that it was first run from.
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


async def shown_workflow(
    store: Store, row: WorkflowRow, unchecked_secrets: list[str] | None = None
) -> Workflow:
    workflow = await workflow_view(store, row, (await refusals_of(store, row.name))[row.name])
    if unchecked_secrets:
        workflow["uncheckedSecrets"] = unchecked_secrets
    return workflow


async def workflow_view(store: Store, row: WorkflowRow, refusals: list[Refusal]) -> Workflow:
    from ...triggers import described

    ended = view(Undeployment, row.undeployment) if row.undeployment else None
    triggers = [] if ended else described((await store.revision(row.revision)).plan)
    return cast(Workflow, {**workflow_state(row, refusals), "triggers": triggers, "undeployment": ended})


def workflow_state(row: WorkflowRow, refusals: list[Refusal]) -> WorkflowState:
    stop = row.deactivation and view(Deactivation, row.deactivation, at=optional_rfc3339(row.deactivated_at))
    return view(WorkflowState, row, deactivation=stop, refusals=refusals)
