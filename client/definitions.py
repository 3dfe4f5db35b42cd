"""From a workflow file to a revision that the log knows."""

import asyncio
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

from ..core.commands import RecordRevision
from ..core.ids import revision_stream
from .session import Session, new_id

if TYPE_CHECKING:
    from ..nodes.compiler import Compiled

Definition: TypeAlias = "PathLike[str] | Compiled"


async def compiled(session: Session, definition: Definition) -> "Compiled":
    if not isinstance(definition, PathLike):
        return definition
    from ..nodes.compiler import compile_file

    return await asyncio.to_thread(compile_file, definition, session.catalog())


async def record(session: Session, definition: "Compiled", actor: str) -> None:
    """Log the revision, unless that has been done."""
    plan, store = definition.plan, await session.open(create=True)
    if not await store.projections.events.last_seq(revision_stream(plan.revision)):
        await session.order(
            RecordRevision(
                id=new_id(), workflow=plan.workflow, actor=actor, source=definition.source, plan=plan
            )
        )
