"""Deploying workflows, switching them on and off, and looking at their triggers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..core import exact_json
from ..core.clock import optional_rfc3339, rfc3339
from ..core.commands import Deploy, SetActive
from ..core.errors import RefusedError
from ..core.plan import Plan, Schedule
from ..core.schedule import next_firing
from ..log.clock import wall_clock
from ..projections.workflows import Workflow as WorkflowRow
from . import definitions, inputs
from .definitions import Definition
from .operations import Operations, seen_of, workflow_row
from .session import new_id
from .shapes import Deactivation, Trigger, Workflow, WorkflowDetail
from .store import Store
from .tasks import for_each
from .webhook_secrets import check_secrets

if TYPE_CHECKING:
    from ..nodes.compiler import Compiled

_NEXT_FIRINGS = 3
_DEPLOYS_AT_ONCE = 16


class Workflows(Operations):
    async def deploy(self, workflows: Sequence[Definition], *, reason: str | None = None) -> list[Workflow]:
        """Nothing is deployed if a definition has an error, or if the server lacks a webhook's secret.

        Only a first deployment activates.
        """
        session, reason = self._session, inputs.checked_reason(reason)
        by_name = await self._compile_all(workflows)
        store = await session.store(create=bool(by_name))
        unchecked = await check_secrets(session, [each.plan for each in by_name.values()])

        async def deploy(definition: "Compiled") -> None:
            plan = definition.plan
            row = await store.projections.workflows.get(plan.workflow)
            await definitions.record(session, definition, self._actor)
            await session.order(
                Deploy(
                    id=new_id(),
                    seen=row.seq if row else 0,
                    workflow=plan.workflow,
                    revision=plan.revision,
                    actor=self._actor,
                    reason=reason,
                )
            )

        await for_each(by_name.values(), deploy, _DEPLOYS_AT_ONCE)
        return [await _shown(store, await workflow_row(store, name), unchecked.get(name)) for name in by_name]

    async def _compile_all(self, workflows: Sequence[Definition]) -> dict[str, "Compiled"]:
        from ..nodes.compiler import DefinitionError, Problem

        by_name: dict[str, Compiled] = {}
        problems: list[Problem] = []
        for workflow in workflows:
            try:
                definition = await definitions.compiled(self._session, workflow)
            except DefinitionError as error:
                problems += error.problems
                continue
            name = definition.plan.workflow
            if by_name.setdefault(name, definition).plan.revision != definition.plan.revision:
                raise RefusedError(f"Two of the files define the workflow {name}. Deploy one of them.")
        if problems:
            raise DefinitionError(problems)
        return by_name

    async def activate(self, name: str, *, reason: str | None = None) -> Workflow:
        return await self._set_active(name, True, reason)

    async def deactivate(self, name: str, *, reason: str | None = None) -> Workflow:
        """From now on its firings become missed runs. Runs in flight go on."""
        return await self._set_active(name, False, reason)

    async def _set_active(self, name: str, active: bool, reason: str | None) -> Workflow:
        store, reason = await self._session.store(), inputs.checked_reason(reason)
        row = await workflow_row(store, name)
        seen = seen_of(name, row.seq)
        plans = [(await store.revision(row.revision)).plan] if active else []
        unchecked = await check_secrets(self._session, plans)
        await self._session.order(
            SetActive(
                id=new_id(), workflow=row.name, seen=seen, active=active, actor=self._actor, reason=reason
            )
        )
        return await _shown(store, await workflow_row(store, name), unchecked.get(row.name))

    async def show(self, name: str) -> WorkflowDetail:
        store = await self._session.store()
        row = await workflow_row(store, name)
        revision = await store.revision(row.revision)
        return {
            **_view(row, revision.plan),
            "source": revision.source,
            "vars": exact_json.loads(revision.plan.vars),
            "revisions": [
                {
                    "revision": each.revision,
                    "at": rfc3339(each.at),
                    "actor": each.actor,
                    "reason": each.reason,
                }
                for each in await store.projections.workflows.deployments(row.name)
            ],
        }

    async def list(self) -> list[Workflow]:
        """The deployed workflows, by name."""
        store = await self._session.store()
        return [await _shown(store, row) for row in await store.projections.workflows.deployed()]


async def _shown(store: Store, row: WorkflowRow, unchecked_secrets: list[str] | None = None) -> Workflow:
    view = _view(row, (await store.revision(row.revision)).plan)
    if unchecked_secrets:
        view["uncheckedSecrets"] = unchecked_secrets
    return view


def _view(row: WorkflowRow, plan: Plan) -> Workflow:
    deactivation: Deactivation | None = None
    if (stop := row.deactivation) and row.deactivated_at is not None:
        at = rfc3339(row.deactivated_at)
        deactivation = {"at": at, "actor": stop.actor, "reason": stop.reason, "lastRun": stop.last_run}
    return {
        "name": row.name,
        "revision": row.revision,
        "active": row.active,
        "consecutiveErrors": row.consecutive_errors,
        "deployedAt": rfc3339(row.deployed_at),
        "lastSucceededAt": optional_rfc3339(row.last_succeeded_at),
        "seq": row.seq,
        "deactivation": deactivation,
        "triggers": triggers_of(plan),
    }


def triggers_of(plan: Plan) -> list[Trigger]:
    triggers: list[Trigger] = [
        {
            "id": schedule.id,
            "type": "schedule",
            "cron": schedule.cron,
            "everySeconds": schedule.every_seconds,
            "timezone": schedule.timezone,
            "overlap": schedule.overlap,
            "catchUp": schedule.catch_up,
            "nextFirings": _next_firings(schedule),
        }
        for schedule in plan.schedules
    ]
    for hook in plan.webhooks:
        path = f"/hooks/{plan.workflow}/{hook.id}"
        triggers.append(
            {"id": hook.id, "type": "webhook", "path": path, "mode": hook.mode, "secret": hook.secret}
        )
    for alert in plan.alerts:
        workflows, statuses = list(alert.workflows), list(alert.statuses)
        triggers.append({"id": alert.id, "type": alert.on, "workflows": workflows, "statuses": statuses})
    return triggers


def _next_firings(schedule: Schedule) -> list[str]:
    instants = [wall_clock()]
    while len(instants) <= _NEXT_FIRINGS and (due := next_firing(schedule, instants[-1])) is not None:
        instants.append(due)
    return [rfc3339(instant) for instant in instants[1:]]
