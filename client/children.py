"""What child runs have done behind their parent's back.

A parent knows how its child ended, but is not told when a person resumes or retries that child. So before a
step is given a new child, the old one is looked at again.
"""

from ..consumers.kin import Kin, kin_of
from ..core.errors import RefusedError
from ..core.plan import Plan
from ..core.run.guards import spent_nodes
from ..core.run.state import Run
from ..projections.paging import every
from ..projections.runs import Run as RunRow
from ..projections.runs import RunFilter
from .store import Store


def calls_workflows(plan: Plan) -> bool:
    return any(node.action.slug == "run-workflow" for node in plan.nodes.values())


def once_only_work(run: Run) -> list[str]:
    """The nodes that run once, and have run, may have, or may yet."""
    if run.finished:
        return spent_nodes(run)
    return spent_nodes(run) or [node.id for node in run.plan.nodes.values() if not node.action.repeatable]


async def spent_since(store: Store, run: str) -> dict[int, RefusedError]:
    """By the parent's step: why its child, or a run below that, must not be done over."""
    refusals = {}
    family: list[tuple[str, int | None]] = [(run, None)]
    for member, top_step in family:
        below = [RunFilter(parent=member), *([RunFilter(retry_of=member)] if top_step else ())]
        for child in [child for only in below async for child in every(store.projections.runs.page, only)]:
            step = top_step or child.parent_step or 0
            family.append((child.id, step))
            untold = child.passes > 1 or child.retry_of
            if untold and (nodes := once_only_work(await store.histories().run(child.id))):
                how = f"retried as {child.id}" if child.retry_of else "resumed"
                refusals[step] = RefusedError(
                    f"Child run {child.retry_of or child.id} has been {how}, and its step {nodes[0]!r} runs "
                    "once. A new child would repeat it; use --force to do that all the same.",
                    "needs-force",
                )
    return refusals


async def spent_for_relatives(
    store: Store, run: str, plan: Plan, *, own: bool = False
) -> dict[str, RefusedError]:
    """The same by node, for the children of the run's relatives and perhaps its `own`."""
    if not calls_workflows(plan):
        return {}
    kin = (await kin_of(store.projections, [run])).get(run, Kin())
    by_node = {}
    for member in (run, *kin.relatives) if own else kin.relatives:
        if refusals := await spent_since(store, member):
            steps = (await store.histories().run(member)).steps
            for step, refusal in refusals.items():
                call = await store.projections.steps.get(member, step)
                if call and not (step in steps and steps[step].undone):
                    by_node[call.node] = refusal
    return by_node


async def refuse_retry(store: Store, run: RunRow) -> None:
    """A retry calls new children for all those that the run and its relatives have had."""
    plan = (await store.revision(run.revision)).plan
    for refusal in (await spent_for_relatives(store, run.id, plan, own=True)).values():
        raise refusal
