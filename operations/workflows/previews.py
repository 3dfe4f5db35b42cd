"""What a deployment would change. Nothing here writes anything, or makes a store where there is none."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typing_extensions import TypedDict

from ...core.connection import Connection
from ...core.errors import RefusedError
from ...core.events import ENDED
from ...core.workflow.texts import same_text
from ...projections.runs import RunFilter
from ...projections.workflows import Revision as RevisionRow
from ...service.session import Session
from ...service.store import Store
from ..declaration.operation import Noun, operation
from ..declaration.parameters import Key
from ..replay.trials import Assume, Trial, connections_for, trial_of
from .batch import compile_all
from .differences import ConnectionDiff, Differences, connection_diff, differences
from .naming import Deployables, resolve_revision
from .open_work import OpenWork, RecordEffect, open_work, record_effects
from .texts import as_last_deployed
from .topics import beginnings
from .trigger_effects import TriggerEffect, trigger_effects
from .webhook_secrets import check_secrets

if TYPE_CHECKING:
    from ...compiler.workflow import Compiled

RECENT_RUNS = 20
_MOST_RUNS = 200


def _check_runs(runs: int) -> None:
    if not 0 <= runs <= _MOST_RUNS:
        raise RefusedError(
            f"A dry run replays from 0 to {_MOST_RUNS} runs of each workflow, not {runs}.", "limit"
        )


_Runs = Annotated[int, Key("How many of each workflow's latest runs to replay.", check=_check_runs)]
_Against = Annotated[str | None, Key("A revision of the one workflow, in place of the deployed one.")]


class WorkflowDiff(Differences):
    """A revision against its `base`: the last one deployed, unless another was asked for.

    With no base, all is added. If it is the `same` revision, its text may still differ in comments or layout.
    `deployed` says whether the workflow is deployed now, and `seq` is what a deployment takes in `seen`.
    """

    name: str
    revision: str
    base: str | None
    same: bool
    sameText: bool
    deployed: bool
    seq: int


class Diff(TypedDict):
    """What differs in each workflow and each connection that was given."""

    workflows: list[WorkflowDiff]
    connections: list[ConnectionDiff]


class WorkflowDryRun(WorkflowDiff):
    """The diff, and what would follow from it. `active` is what the workflow would be afterwards.

    `records` tells of the newest open ones, and `replays` are of the latest runs that have ended.
    Both are empty if that very revision is deployed.
    """

    active: bool
    triggerEffects: list[TriggerEffect]
    uncheckedSecrets: list[str]
    open: OpenWork
    records: list[RecordEffect]
    replays: list[Trial]


class DryRun(TypedDict):
    """What a deployment would do to each workflow and each connection."""

    workflows: list[WorkflowDryRun]
    connections: list[ConnectionDiff]


class Previews(Noun):
    tag = "workflows"

    @operation("diff", "POST /workflows/diff", "viewer")
    async def diff(self, workflows: Deployables, *, against: _Against = None) -> Diff:
        """How each differs from what is deployed, with every default filled in on both sides."""
        by_name, connections = await compile_all(self._session, workflows)
        if against is not None and len(by_name) != 1:
            raise RefusedError(f"A revision is compared with one workflow, not {len(by_name)}.", "bad-input")
        store = await self._store()
        return {
            "workflows": [await _diff(store, each, against) for each in by_name.values()],
            "connections": await _connection_diffs(store, connections.values()),
        }

    @operation("dry_run_deployment", "POST /workflows/dry-run", "operator", heavy=True, reads_only=True)
    async def dry_run(
        self, workflows: Deployables, *, runs: _Runs = RECENT_RUNS, assume_same_answers: Assume = False
    ) -> DryRun:
        """What a deployment would do. It is refused where that would be, and changes nothing."""
        session = self._session
        by_name, connections = await compile_all(session, workflows)
        store, plans = await self._store(), [each.plan for each in by_name.values()]
        unchecked = await check_secrets(session, plans, may_write=False)
        await beginnings(session, plans, connections)
        found = []
        for name, each in by_name.items():
            found.append(one := await _dry_run(store, each, unchecked.get(name, [])))
            if not (one["same"] and one["deployed"]):
                one["records"] = await record_effects(session, each)
                one["replays"] = await _replays(
                    session, each, connections.values(), runs, assume_same_answers
                )
        return {"workflows": found, "connections": await _connection_diffs(store, connections.values())}


async def _diff(store: Store, new: "Compiled", against: str | None = None) -> WorkflowDiff:
    name, revision = new.plan.workflow, new.plan.revision
    row = await store.projections.workflows.get(name)
    base = row.revision if row else None
    if against is not None:
        base = await resolve_revision(store, name, against.removeprefix(f"{name}@"))
    old = await as_last_deployed(store, base, row.seq if row else 0) if base else None
    found = await asyncio.to_thread(_differences, old, new)
    return {
        "name": name,
        "revision": revision,
        "base": base,
        "same": base == revision,
        "sameText": old is not None and same_text(old.source, new.source),
        "deployed": row is not None and row.undeployment is None,
        "seq": row.seq if row else 0,
        **found,
    }


def _differences(old: RevisionRow | None, new: "Compiled") -> Differences:
    from .outline import NOTHING, outline_of  # slow to import

    if old and old.plan.revision == new.plan.revision:
        return differences(NOTHING, NOTHING)
    return differences(outline_of(old.plan, old.source) if old else NOTHING, outline_of(new.plan, new.source))


async def _connection_diffs(store: Store, connections: Iterable[Connection]) -> list[ConnectionDiff]:
    deployed = await store.projections.connections.deployed()
    return [connection_diff(deployed.get(each.name), each) for each in connections]


async def _dry_run(store: Store, new: "Compiled", unchecked_secrets: list[str]) -> WorkflowDryRun:
    diff = await _diff(store, new)
    row = await store.projections.workflows.get(diff["name"])
    firing = (await store.revision(diff["base"])).plan if diff["base"] and diff["deployed"] else None
    return {
        **diff,
        "active": row is None or row.active or not diff["deployed"],
        "triggerEffects": list(trigger_effects(firing, new.plan, diff["triggers"])),
        "uncheckedSecrets": unchecked_secrets,
        "open": await open_work(store, diff["name"]),
        "records": [],
        "replays": [],
    }


async def _replays(
    session: Session, new: "Compiled", beside: Iterable[Connection], runs: int, assuming: bool
) -> list[Trial]:
    if not runs:
        return []
    store = await session.open()
    latest = await store.projections.runs.page(
        RunFilter(workflow=new.plan.workflow, statuses=ENDED), limit=runs
    )
    connections = await connections_for(store, beside)
    readable = (run.id for run in latest["items"] if not run.erased)
    trials = [await trial_of(session, run, new.plan, connections, assuming) for run in readable]
    return [trial for trial in trials if trial]
