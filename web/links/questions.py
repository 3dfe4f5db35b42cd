"""What a link asks of whoever opens it."""

import asyncio
from dataclasses import dataclass

from ...core.attempts import Wait
from ...core.clock import Instant
from ...core.commands import SendSignal
from ...core.errors import UnreachableError
from ...core.run.signals import addressee
from ...core.run.state import Run
from ...log.clock import wall_clock
from ...projections.runs import Run as RunRow
from ...projections.signals import WaitFilter
from ...service.orders import new_id
from ...service.store import Store

ACTOR = "link"

_KEPT_RUNS = 8


@dataclass(frozen=True, slots=True)
class Question:
    """Until its step has begun, it has no `prompt` and no `due_at`."""

    choices: tuple[str, ...]
    prompt: str | None = None
    due_at: Instant | None = None


async def run_of(store: Store, wait: Wait) -> RunRow:
    if (row := await store.projections.runs.get(wait.run)) is None:
        raise UnreachableError(f"The projections do not have run {wait.run} yet.")
    return row


def order_for(wait: Wait, workflow: str) -> SendSignal:
    run, signal, bundle, seen = wait
    return SendSignal(
        id=new_id(), workflow=workflow, run=run, signal=signal, bundle=bundle, seen=seen, actor=ACTOR
    )


class Questions:
    """A loop may mail a thousand links, which a scanner opens at once. They share one fold of their run."""

    def __init__(self) -> None:
        self._folds: dict[str, tuple[int, asyncio.Task[Run]]] = {}  # by run, with its `seq`

    async def of(self, store: Store, wait: Wait) -> Question:
        """Refuses a link that is over, as its order would be."""
        row = await run_of(store, wait)
        run = await self._folded(store, row)
        _, step, nodes = addressee(run, order_for(wait, row.workflow), wall_clock())
        if step is not None:
            for each in (await store.projections.signals.page(WaitFilter(run=row.id, step=step.id)))["items"]:
                return Question(each.choices, each.prompt, each.due_at)
        shared = (choice for choice in nodes[0].choices if all(choice in node.choices for node in nodes))
        return Question(tuple(shared))

    async def _folded(self, store: Store, row: RunRow) -> Run:
        seq, fold = self._folds.pop(row.id, (0, None))
        if fold is None or seq < row.seq or (fold.done() and fold.exception()):
            seq, fold = row.seq, asyncio.create_task(store.histories().run(row.id))
        self._folds[row.id] = seq, fold
        if len(self._folds) > _KEPT_RUNS:
            del self._folds[next(iter(self._folds))]
        return await asyncio.shield(fold)
