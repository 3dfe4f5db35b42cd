"""A retry: a new run from an old one's payload, which must not unknowingly repeat what the old one did."""

from ..core.commands import Fire, StartRun
from ..core.errors import RefusedError
from ..core.events import UndoneKey
from ..core.run.guards import spent_nodes
from ..core.run.state import Run
from ..projections.paging import every
from ..projections.runs import RunFilter
from . import children
from .session import new_id
from .store import Store


async def retry_order(
    store: Store, run: str, *, force: bool, actor: str, reason: str | None
) -> Fire | StartRun:
    histories = store.histories()
    state = await histories.run(run)
    if not state.finished:
        raise RefusedError(
            f"Run {run} is {state.status}. Only a run that has ended can be retried.", "running"
        )
    own_retries = {run, *await _retries(store, run)}
    first = await _first_run(store, run)
    undone: set[UndoneKey] = set()
    for relative in (first, *await _retries(store, first)):
        other = state if relative == run else await histories.run(relative)
        undone |= other.undone_keys
        if relative in own_retries and not force:
            _refuse_repeats(other, run)
            if children.calls_workflows(other.plan):
                for step, refusal in (await children.spent_since(store, relative)).items():
                    if step not in other.steps or not other.steps[step].undone:
                        raise refusal
    start, new_run = state.start, new_id()
    keys = tuple(sorted(undone, key=lambda each: (each.node, each.phase, each.key)))
    if start.deployed:
        return Fire(
            id=new_run,
            workflow=state.workflow,
            run=new_run,
            payload=start.payload,
            vars=start.vars,
            trigger=start.trigger,
            scheduled_at=start.scheduled_at,
            late=True,
            retry_of=run,
            undone_keys=keys,
            alerting=start.alerting,
            provenance=state.provenance,
            actor=actor,
            reason=reason,
        )
    return StartRun(
        id=new_run,
        workflow=state.workflow,
        run=new_run,
        revision=state.plan.revision,
        payload=start.payload,
        vars=start.vars,
        retry_of=run,
        undone_keys=keys,
        actor=actor,
        reason=reason,
    )


def _refuse_repeats(other: Run, retried: str) -> None:
    where = f"run {retried}" if other.id == retried else f"{other.id}, an earlier retry of this run"
    cause = f"has run, or may have, in {where}" if spent_nodes(other) else f"may yet run in {where}"
    if nodes := children.once_only_work(other):
        raise RefusedError(
            f"A retry would repeat {', '.join(map(repr, nodes))}, which runs once and {cause}. "
            "Resume that run to go on from where it stopped, or use --force to retry all the same.",
            "needs-force",
        )


async def _first_run(store: Store, run: str) -> str:
    while (row := await store.projections.runs.get(run)) and row.retry_of:
        run = row.retry_of
    return run


async def _retries(store: Store, run: str) -> list[str]:
    """The retries of a run, and theirs."""
    family = [run]
    for member in family:
        family += [row.id async for row in every(store.projections.runs.page, RunFilter(retry_of=member))]
    return family[1:]
