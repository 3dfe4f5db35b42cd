"""What the groups of operations have in common."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence

from ..core.errors import RefusedError
from ..projections.runs import Run as RunRow
from ..projections.workflows import Workflow as WorkflowRow
from .session import Session
from .store import Store, exists

Progress = Callable[[int, int], None]
"""Hears how many are done, and of how many."""


class Operations:
    def __init__(self, session: Session, actor: str) -> None:
        self._session = session
        self._actor = actor

    async def _existing_store(self) -> Store:
        """In the wrong folder, an audit of an empty log would pass, and an export be up to date."""
        if not exists(self._session.settings):
            home = self._session.settings.home
            raise RefusedError(f"There is no log in {home}. MULLIGAN_HOME says where it is.", "not-found")
        return await self._session.open()


def name_and_seen(name: str) -> tuple[str, int | None]:
    """`NAME@SEQ` is something as it was when its `seq` was that."""
    bare, at, seq = name.partition("@")
    if at and not re.fullmatch(r"[0-9]{1,18}", seq):
        raise RefusedError(
            f"In {name[:200]!r}, what follows the @ must be the `seq` that was seen.", "bad-input"
        )
    return bare, int(seq) if at else None


def seen_of(name: str, seq_now: int) -> int:
    """What an order is pinned to: what its sender saw, or else the state in which it is received."""
    seen = name_and_seen(name)[1]
    return seq_now if seen is None else min(seen, seq_now)


async def resolved(
    resolve: Callable[[str], Awaitable[str]], names: Sequence[str], noun: str
) -> dict[str, str]:
    """The names by the whole id of what each stands for."""
    if not names:
        raise RefusedError(f"No {noun} was named.")
    listed = [names] if isinstance(names, str) else names
    return {await resolve(name_and_seen(name)[0]): name for name in listed}


async def run_row(store: Store, name: str) -> RunRow:
    runs, prefix = store.projections.runs, name_and_seen(name)[0]
    row = await runs.get(prefix) or await runs.get(await runs.resolve(prefix))
    if row is None:
        raise RefusedError(f"There is no run {prefix}.", "not-found")
    return row


async def workflow_row(store: Store, name: str) -> WorkflowRow:
    row = await store.projections.workflows.get(name_and_seen(name)[0])
    if row is None:
        names = [each.name for each in await store.projections.workflows.deployed()]
        others = f" Deployed: {', '.join(names[:20])}{' and more' if names[20:] else ''}." if names else ""
        raise RefusedError(f"No workflow {name[:200]!r} is deployed.{others}", "not-found")
    return row


async def ended(store: Store, runs: Collection[str]) -> set[str]:
    statuses = await store.projections.runs.statuses(runs)
    return {run for run, status in statuses.items() if status not in ("queued", "running")}
