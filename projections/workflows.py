"""Deployed workflows, their deployments, and recorded revisions."""

from dataclasses import dataclass

from ..core.clock import Instant
from ..core.events import RevisionRecorded, WorkflowDeactivated, WorkflowDeployed
from ..core.ids import revision_stream
from ..core.plan import Plan
from .database import Row, model
from .events import Events, body_of
from .queries import Queries, beginning_with


@dataclass(frozen=True, slots=True)
class Deployment:
    """With no `revision`, it is an undeployment."""

    workflow: str
    seq: int
    revision: str | None
    at: Instant
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class Workflow:
    """While it is not active, `deactivation` or `undeployment` says who or what stopped it."""

    name: str
    revision: str
    active: bool
    consecutive_errors: int
    last_succeeded_at: Instant | None
    deployed_at: Instant
    seq: int
    deactivated_at: Instant | None
    deactivation: WorkflowDeactivated | None
    undeployment: Deployment | None


@dataclass(frozen=True, slots=True)
class Revision:
    recorded_at: Instant
    source: str
    plan: Plan


@dataclass(frozen=True, slots=True)
class DeployedText:
    """With no `source`, it is the text that was recorded with the revision."""

    seq: int
    revision: str
    source: str | None


class Workflows(Queries):
    async def get(self, name: str) -> Workflow | None:
        """None unless it has ever been deployed."""
        rows = await self._rows("workflows", name=name)
        return _workflow(rows[0]) if rows else None

    async def deployed(self) -> list[Workflow]:
        return [each for each in await self.ever_deployed() if each.undeployment is None]

    async def ever_deployed(self) -> list[Workflow]:
        return [_workflow(row) for row in await self._rows("workflows")]

    async def names(self) -> list[str]:
        """Of every workflow that has ever been deployed, or has a run."""
        return await self._column("workflow_names")

    async def deployments(self, workflow: str | None = None) -> list[Deployment]:
        """Newest first in each workflow."""
        return [Deployment(*row) for row in await self._rows("deployments", workflow=workflow)]

    async def last_text(
        self, workflow: str, *, revision: str | None = None, through: int | None = None
    ) -> DeployedText | None:
        """Of its last deployment, or of the last that was of that revision, or had no higher `seq`."""
        events = await self._column("last_deployment", workflow=workflow, revision=revision, through=through)
        for event in events:
            return DeployedText(event.seq, event.revision, body_of(event, WorkflowDeployed).source)
        return None

    async def watchers(self) -> tuple[list[Deployment], dict[int, int]]:
        """The deployments of workflows that ever had an alert, and the checkpoints of that very moment."""
        rows = await self._rows("watchers")
        deployments = [model(Deployment, *row, None, None) for row in rows if row[0] is not None]
        return deployments, {partition: offset for name, partition, _, offset in rows if name is None}

    async def resolve_revision(self, prefix: str) -> str:
        return await self._complete_id("revision_ids", "revision", prefix)

    async def revisions_beginning(self, workflow: str, prefix: str, limit: int) -> list[str]:
        """Of those recorded for the workflow, deployed or not."""
        return await self._column("revision_ids", **beginning_with(prefix), workflow=workflow, limit=limit)

    async def revision(self, revision: str) -> Revision | None:
        """A revision never changes, so callers may keep it."""
        event = await Events(self._database, self._keys).first(revision_stream(revision))
        if event and isinstance(event.body, RevisionRecorded):
            return Revision(event.at, event.body.source, event.body.plan)
        return None


def _workflow(row: Row) -> Workflow:
    name, revision, active, *columns, data = row[:-4]
    seq, *rest = row[-4:]
    undeployment = model(Deployment, name, seq, None, *rest) if seq else None
    stopped = (data.at, body_of(data, WorkflowDeactivated)) if data else (None, None)
    return model(Workflow, name, revision, bool(active), *columns, *stopped, undeployment)
