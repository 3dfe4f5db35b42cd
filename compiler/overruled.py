"""Stored plans that take a statement for safe to repeat, where the `sql` node now knows better.

A plan never changes, and neither does the way that its histories fold. So each attempt of such an action is
recorded as one that runs once.
"""

import asyncio
from contextlib import suppress
from typing import get_args

from ..core.events import Phase
from ..core.plan import Plan

Place = tuple[str, Phase]

_PHASES: tuple[Phase, ...] = get_args(Phase)


async def review(overruled: dict[str, set[Place]], plan: Plan, source: str) -> None:
    """Note the plan's places in `overruled`, if it has any."""
    configs = {
        (node.id, phase): action.config
        for node in plan.nodes.values()
        for phase, action in zip(_PHASES, (node.action, node.undo, node.confirm), strict=True)
        if action is not None and action.slug == "sql" and action.repeatable
    }
    if configs and (places := await asyncio.to_thread(_overruled, configs, source)):
        overruled[plan.revision] = places


def _overruled(configs: dict[Place, str], source: str) -> set[Place]:
    """Only the source tells the node's judgement from an author's `repeatable: true`, which stands."""
    # They are slow to import, and most processes need none of them.
    from ..nodes.builtin.sql.query import sql
    from ..nodes.jsontext import decode
    from .document import read_document
    from .problems import DefinitionError, Report

    places = {place for place, config in configs.items() if not sql.repeats(decode(config))}
    with suppress(DefinitionError):  # a source that can no longer be read declares nothing
        for entry in read_document(source, Report("the stored revision"))["nodes"] if places else ():
            for phase in _PHASES:
                if (entry if phase == "main" else entry.get(phase) or {}).get("repeatable"):
                    places.discard((str(entry["id"]), phase))
    return places
